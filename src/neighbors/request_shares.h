/* Where the time of one container's requests went over several frames: in which tier, on what, and
 * behind whom. It reads frame->requests, the quotas of its waits, and the names of its cgroups. */
#pragma once

#include "neighbors/workload.h"

enum request_set { ALL_REQUESTS, SLOW_REQUESTS };

/* The paths of its names are NULL for none. */
struct request_share {
    struct workload_name at, caller;
    enum resource cause;
    struct workload_name other; /* the culprit of a resource; else the peer */
    struct address address;     /* a peer that is not on this host */
    double ms;                  /* for each request of the set */
};

/* Names a part of the frame that `workloads` took last. Its `ms` is 0. */
struct request_share request_share_of_part(const struct workloads *workloads,
                                           const struct request_part *part);

struct bucketed_share {
    struct request_share share;
    double ms[LATENCY_BUCKETS];
};

struct callee_share {
    struct workload_name callee;
    struct address address;
    double count, ms;
};

/* What else is known of why a tier is slow. */
struct tier_facts {
    struct workload_name tier;
    double listen_overflows;
    double quota_cpus;    /* of the last CPU quota that throttled it, or 0 */
    double throttled_ms;  /* of all its tasks */
    struct finding limit; /* the last of its own limit on a disk or on memory, without names */
};

/* Zeroed, it is empty. */
struct request_shares {
    double seconds;       /* for which requests were watched; the caller's to add up */
    double frame_seconds; /* of the frames, in which its tiers' facts came */
    bool lacks_unix;
    struct latencies latencies;
    struct server_counts counts;
    ARRAY(struct bucketed_share) list;
    ARRAY(struct callee_share) callees; /* the longest first */
    ARRAY(struct tier_facts) tiers;
    struct map inner_tiers;    /* servers inside it that its other servers call */
    struct cgperf_frame texts; /* only to own the names */
};

/* Adds the requests of the cgroup at `path` and those below it. `workloads` took the frame last. */
int request_shares_add(struct request_shares *shares, const char *path,
                       const struct workloads *workloads, const struct cgperf_frame *frame);
/* Notes the tiers' limits, from the same frame's neighbors_own_limits(). */
int request_shares_add_limits(struct request_shares *shares, const struct workloads *workloads,
                              struct findings findings);
void request_shares_clear(struct request_shares *shares);

/* All zero for a tier of which nothing is known. */
struct tier_facts request_shares_facts(const struct request_shares *shares,
                                       const struct workload_name *tier);

/* Whether it has requests whose latency can be given. */
bool request_shares_are_known(const struct request_shares *shares);

struct ranked_shares {
    double count, mean_ms; /* of the set's requests */
    /* The largest first; they add up to the mean. A culprit is named only if it costs enough to act
     * on. The names are the request_shares'. */
    ARRAY(struct request_share) list;
};

int request_shares_rank(const struct request_shares *shares, enum request_set set,
                        struct ranked_shares *ranked);
void ranked_shares_clear(struct ranked_shares *ranked);

static inline bool share_has_culprit(const struct request_share *share)
{
    return share->cause < RESOURCES && share->other.path;
}
