/* The fields of the block layer and of the page cache that disk.bpf.c reads. */
#pragma once

#include "bpf/kernel_types.bpf.h"

#define MAX_ANCESTORS 32

#define LOOP_MAJOR 7
#define GFP_IO 0x40
#define REQ_OP_MASK 0xff /* of bi_opf: 0 reads, 1 writes */
#define S_IFMT 0170000
#define S_IFREG 0100000
#define PF_MEMALLOC_NOIO 0x00080000
#define PF_LOCAL_THROTTLE 0x00100000
#define PG_LOCKED_BIT 0
#define PAGE_IS_TAIL 1      /* in the second word of a struct page */
#define PAGE_MAPPING_ANON 1 /* in its mapping */
#define THROTL_TG_PENDING 1
#define BLKCG_MAX_POLS 5 /* from Linux 5.14 it is 6 */

enum pageflags { PG_writeback };
enum cgroup_subsys_id { io_cgrp_id };

struct inode {
    unsigned short i_mode;
} KERNEL_TYPE;

struct address_space {
    struct inode *host;
    unsigned gfp_mask;
} KERNEL_TYPE;

struct page {
    struct address_space *mapping;
} KERNEL_TYPE;

struct folio { /* from Linux 5.16 */
    struct address_space *mapping;
} KERNEL_TYPE;

struct gendisk {
    int major, first_minor;
    char disk_name[32];
} KERNEL_TYPE;

struct block_device {
    struct gendisk *bd_disk;
} KERNEL_TYPE;

struct hlist_node {
    struct hlist_node *next;
} KERNEL_TYPE;

struct hlist_head {
    struct hlist_node *first;
} KERNEL_TYPE;

struct blkcg {
    struct cgroup_subsys_state css;
    struct hlist_head blkg_list;
} KERNEL_TYPE;

struct throtl_data {
    unsigned nr_queued[2];
} KERNEL_TYPE;

struct request_queue {
    struct throtl_data *td; /* with CONFIG_BLK_DEV_THROTTLING */
} KERNEL_TYPE;

struct blkcg_gq {
    struct request_queue *q;
    struct hlist_node blkcg_node;
    struct blkcg *blkcg;
    struct blkcg_gq *parent;
    struct blkg_policy_data *pd[1];
} KERNEL_TYPE;

struct throtl_grp {
    struct throtl_data *td;
    unsigned flags;
} KERNEL_TYPE;

struct bio_vec {
    struct page *bv_page;
} KERNEL_TYPE;

struct bvec_iter {
    unsigned bi_size, bi_idx;
} KERNEL_TYPE;

struct bio {
    struct block_device *bi_bdev; /* from Linux 5.12 */
    struct gendisk *bi_disk;
    unsigned bi_opf;
    struct bio_vec *bi_io_vec;
    struct bvec_iter bi_iter;
    struct blkcg_gq *bi_blkg;
    struct bio *bi_next;
} KERNEL_TYPE;

struct request {
    struct bio *bio;
    __u64 __sector;
    __u64 start_time_ns; /* 0 if the queue keeps no times */
} KERNEL_TYPE;

/* Up to Linux 5.10, where the tracepoints of a bio have the queue as their first argument. */
struct trace_event_raw_block_get_rq {
    int unused;
} KERNEL_TYPE;
