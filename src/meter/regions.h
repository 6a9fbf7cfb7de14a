/* The regions from inside. Each thread adds up its own calls without a lock; the shared lock guards
 * the tree, and is taken when a thread first enters a region, when it ends, and for reports. */
#pragma once

#include "base/map.h"
#include "meter/meter.h"
#include "meter/region_sums.h"

enum { MAX_REGIONS = 10000, MAX_DEPTH = 64, MAX_REGION_NAME = 255 };

struct region {
    char *path;       /* "solve/sweep" */
    const char *name; /* its end */
    ARRAY(struct region *) children;
    struct map visits;        /* of the threads that still run, by address */
    struct region_sums *past; /* of the threads that have ended */
};

/* A region as one thread knows it. */
struct visit {
    struct region *region;
    struct map children;      /* by name */
    struct region_sums *sums; /* the thread's own */
    /* A copy for other threads. The sequence is odd while it changes. */
    _Atomic uint64_t sequence, *published;
};

struct cgperf_regions {
    struct cgperf_meter *model;
    pthread_key_t key; /* to a region_thread */
    struct region root;
    struct map paths; /* every region but the root */
    uint64_t lost_calls;
    char *lost_reason; /* of the first */
    char *note;        /* the last one that was handed out */
};

/* These need the shared lock. */
int region_child(struct cgperf_regions *regions, struct region *parent, const char *name,
                 struct region **child);
/* The sums of all threads so far, to free. NULL without memory. */
struct region_sums *region_collect(const struct cgperf_regions *regions,
                                   const struct region *region);
void region_threads_close(struct cgperf_regions *regions);

/* Fails for NULL, and in a child of the process that opened them. */
int regions_check(const struct cgperf_regions *regions);

void visit_publish(struct visit *visit, const struct plan *plan);
void region_thread_ended(void *thread);
