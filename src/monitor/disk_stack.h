/* Gives the requests that a stacked device makes to the cgroups that it makes them for.
 *
 * A loop device, dm-crypt and RAID 4 to 6 submit from kernel threads, so the requests below them
 * name no owner, or only an ancestor of it. They are divided among the cgroups that have sent bytes
 * to the upper device, by how many of those bytes have not yet been seen below. This file reads
 * nothing from the host. */
#pragma once

#include "bpf/disk.h"
#include "frame/disk_facts.h"

/* An account's sums in one drain. */
struct owned_sums {
    uint64_t cgroup;
    const char *path;
    uint32_t device;
    uint32_t flags;   /* of a disk_key; after the division, only DISK_BACKS_LOOP is left */
    uint32_t through; /* after the division, the copying device that wrote it, or 0 */
    struct disk_sums sums;
    const struct page_sketch *cached_reads; /* or NULL */
};

typedef ARRAY(struct owned_sums) owned_sums_list;

struct copying_disk {
    struct disk_set devices; /* the first is the top one */
    /* Else it is taken to copy a cgroup's writes only if they do not come out below as its own. */
    bool is_certain;
};

/* It starts out zeroed. */
struct disk_stack {
    ARRAY(struct copying_disk) copying; /* the caller's to fill */
    ARRAY(struct upper_user) users;
};

void disk_stack_clear(struct disk_stack *stack);

/* Replaces `divided` by `counts` with their true owners. Its paths last until the next call.
 * `seconds` have passed since the last call. */
int disk_stack_divide(struct disk_stack *stack, const owned_sums_list *counts, double seconds,
                      owned_sums_list *divided);
