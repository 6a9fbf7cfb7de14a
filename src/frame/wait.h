/* Who waited behind whom during a frame's interval, and how long single waits were. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "frame/resource.h"

/* In a recording, the events of the waits for a CPU. The first is followed by the holder's cgroup;
 * every interval has the second, if only as 0. */
#define WAIT_BEHIND_EVENT "runqueue-wait-behind:"
#define WAIT_QUOTA_EVENT "runqueue-wait-for-quota"

/* The `where` of a wait for a CPU whose holder had ksoftirqd work for it. */
#define WHERE_KSOFTIRQD "its packets, in ksoftirqd"

/* What a wait for a CPU was behind. All but the first have no holder, so nobody is blamed. */
enum cpu_wait_kind {
    CPU_WAIT_BEHIND_HOLDER,
    CPU_WAIT_BEHIND_OWN_THREADS,
    CPU_WAIT_BEHIND_CLIENT,
    CPU_WAIT_FOR_IDLE_CPU,
    CPU_WAIT_KINDS
};

struct wait_details {
    enum cpu_wait_kind cpu_kind;
    uint64_t client; /* the target that woke the waiter, and then held the CPU only briefly */
    uint32_t device; /* major << 20 | minor */
    double waiter_bytes, holder_bytes; /* moved on the disk, or brought into memory */
    double holder_memory, memory_limit;
    double reread_set; /* the size of the pages that the waiter keeps reading back; 0 if unknown */
    double limit_bytes, limit_requests; /* a second, of its limit on the disk; 0 for none */
    double quota_cpus; /* of the CPU quota that throttled it, or 0 if that is unknown */
    bool inferred;     /* from what both did meanwhile, not from the waits themselves */
};

/* Both are targets of the frame: the nearest that contains the task. A pair may come many times.
 * A wait for the waiter's own limit, or one that nobody is to blame for, has no holder. */
struct wait {
    uint64_t waiter, holder;
    double ms;
    enum resource cause;
    /* The disk's name, the cgroup of the limit, both, a process of the root cgroup, or NULL. */
    const char *where;
    struct wait_details details;
    bool several; /* it was behind several small holders, and `holder` is their nearest common
                     parent */
};

/* Bucket N has the waits below 2^N microseconds that no earlier one has; the last has the rest. */
enum { WAIT_BUCKETS = 24 };

struct wait_histogram {
    uint64_t counts[WAIT_BUCKETS], ns[WAIT_BUCKETS], max_ns;
};

struct target_histogram {
    uint64_t target; /* with all that is below it */
    struct wait_histogram histogram;
    enum resource resource;
};

struct waits {
    resource_set measured; /* for these, a lack of waits means that there were none */
    ARRAY(struct wait) list;
    ARRAY(struct target_histogram) histograms; /* of the targets that waited */
};

void histogram_merge(struct wait_histogram *sum, const struct wait_histogram *part);

/* In milliseconds; 0 without waits. */
double histogram_p99(const struct wait_histogram *histogram);
