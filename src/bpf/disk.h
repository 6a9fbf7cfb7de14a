/* What disk.bpf.c shares with user space. */
#pragma once

#include "frame/disk_sums.h"
#include "frame/page_sketch.h"

enum {
    MAX_DISK_ACCOUNTS = 8192, /* both are powers of two */
    MAX_DISKS = 1024,
    KERNEL_DISK_NAME_SIZE = 32,
};

enum disk_key_flags {
    DISK_OF_BLKIO = 1, /* `cgroup` is one of v1's blkio hierarchy */

    /* With either of the next two, the account's cgroup may be only an ancestor of the true owners,
     * among whom monitor/disk_stack.c divides it. Such an account has only reads or DISK_WRITES. */
    DISK_BACKS_LOOP = 2,   /* a loop device's requests for its backing file */
    DISK_KERNEL_PAGES = 4, /* a kernel thread's writes from pages that belong to no file */
    DISK_WRITES = 8,

    /* These are no requests, but bytes queued for a device that writes copies of them. */
    DISK_TO_COPY = 16,
};

struct disk_key {
    __u64 cgroup; /* 0 in an unused account */
    __u32 device; /* major << 20 | minor, of the whole disk */
    __u32 flags;
};

/* Up to the sketch, which only reads into the page cache touch, it fills two cache lines. */
struct disk_account {
    struct disk_key key;
    __u64 next_sector;
    __u64 disk; /* the index of the disk's state */
    struct disk_sums sums;
    struct page_sketch cached_reads; /* user space empties it */
};

struct known_disk {
    __u32 index; /* of its state */
    char name[KERNEL_DISK_NAME_SIZE];
};
