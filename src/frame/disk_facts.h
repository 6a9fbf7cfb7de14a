/* What happened on the disks in a live frame's interval. monitor/disk_source.c records it, and
 * neighbors/disk_blame.c turns it into waits. Times are in nanoseconds. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "frame/disk_sums.h"
#include "frame/page_sketch.h"

enum { DISK_MINOR_BITS = 20, DISK_ID_NAME_SIZE = 32, MAX_LOWER_DISKS = 64 };

struct disk_id {
    uint32_t device; /* major << DISK_MINOR_BITS | minor; 0 for none */
    char name[DISK_ID_NAME_SIZE];
};

/* A device, and all the devices that it is stacked on. */
struct disk_set {
    uint32_t at[MAX_LOWER_DISKS];
    size_t count;
};

/* A target that made requests or slept uninterruptibly, without the targets below it. */
struct disk_user {
    uint64_t target;
    const char *path;
    struct disk_sums sums; /* on all disks, without the requests that back a loop device */
    uint64_t io_sleep;     /* the uninterruptible sleeps that the kernel calls iowait */
    uint64_t queue_sleep;  /* the part of `io_sleep` that was for room in a disk's queue */
    uint64_t other_sleep;  /* the other uninterruptible sleeps, as for the journal */
    bool throttled;        /* at the interval's end, an I/O limit held some of its bios */
    struct disk_id last_used, last_written; /* in this interval or an earlier one */
    double seconds_since_write;
    struct page_sketch cached_reads;
};

#define NO_DISK_USER SIZE_MAX

/* One user's requests on one disk. */
struct disk_use {
    size_t user; /* an index into `users`, or NO_DISK_USER for the cgroups that are in no target */
    struct disk_id disk;
    /* The dm-crypt or RAID device that wrote most of this for the user, and so the only one on
     * which a limit would hold it back. Or none. */
    struct disk_id through;
    bool backs_loop; /* a loop device made these requests, to serve the user's requests to it */
    struct disk_sums sums;
};

/* One line of io.max, or of v1's throttle files. */
struct disk_limit {
    const char *path;
    struct disk_id disk;
    struct disk_set covers;
    double bytes[DISK_DIRECTIONS], requests[DISK_DIRECTIONS]; /* a second; infinite for none */
};

struct disk_facts {
    bool has_requests; /* else the disks' programs did not load, and only the sleeps are known */
    ARRAY(struct disk_user) users;
    ARRAY(struct disk_use) uses;
    /* Of the users that sleep outside their requests or are asynchronous, and of their ancestors.
     */
    ARRAY(struct disk_limit) limits;
};

void disk_facts_clear(struct disk_facts *facts);

/* Adds `factor` times `part`, which may be -1 to subtract it. */
void disk_sums_add(struct disk_sums *sum, const struct disk_sums *part, double factor);

static inline uint64_t disk_sums_bytes(const struct disk_sums *sums)
{
    return sums->bytes[DISK_READ] + sums->bytes[DISK_WRITE];
}

bool disk_set_has(const struct disk_set *set, uint32_t device);
bool disk_is_loop(uint32_t device);

/* Whether its tasks do not sleep for their requests, as with io_uring or libaio. */
bool disk_user_is_asynchronous(const struct disk_user *user, double seconds);

/* For how long the disks held the user's tasks up. An asynchronous user counts as one task that
 * waits while any request is under way. */
double disk_user_stall(const struct disk_user *user, double seconds);
