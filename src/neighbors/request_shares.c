#include "neighbors/request_shares.h"

#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "neighbors/breakdown.h"
#include "neighbors/judge.h"
#include "neighbors/thresholds.h"

/* Later ones lose their culprit or peer. */
enum { MAX_SHARES = 512, MAX_CALLEES = 128, MAX_TIERS = 256 };

struct scope {
    struct request_shares *shares;
    const char *path;
    const struct workloads *workloads;
};

static bool is_inside(struct scope scope, uint64_t target)
{
    const struct workload *workload = workloads_find(scope.workloads, target);

    return workload && path_within(workload->name.path, scope.path);
}

/* A proxy's requests contain those of the server behind it, which must not count again. */
static bool is_entry(struct scope scope, uint64_t server)
{
    return is_inside(scope, server) && !map_get(&scope.shares->inner_tiers, server);
}

static struct workload_name name_of(struct scope scope, uint64_t target)
{
    const struct workload *workload = workloads_find(scope.workloads, target);

    return workload ? workload->owner->name : (struct workload_name){ 0 };
}

static bool same_name(const struct workload_name *a, const struct workload_name *b)
{
    return !strcmp(or_empty(a->path), or_empty(b->path));
}

static bool same_share(const struct request_share *a, const struct request_share *b)
{
    return a->cause == b->cause && same_name(&a->at, &b->at) && same_name(&a->other, &b->other) &&
           !memcmp(&a->address, &b->address, sizeof a->address);
}

struct request_share request_share_of_part(const struct workloads *workloads,
                                           const struct request_part *part)
{
    const struct scope scope = { .workloads = workloads };
    const struct workload *at = workloads_find(scope.workloads, part->at),
                          *other = workloads_find(scope.workloads, part->other);
    struct request_share share = { .at = name_of(scope, at ? part->at : part->server),
                                   .caller = name_of(scope, part->caller),
                                   .cause = at ? part->cause : CAUSE_UNEXPLAINED,
                                   .address = part->address };

    if (!at || !other)
        return share;
    if (part->cause < RESOURCES && other->owner == at->owner)
        share.cause = cause_behind_itself(part->cause);
    else if ((part->cause != RESOURCE_CPU && part->cause != RESOURCE_SOFTIRQ) ||
             !works_with(at->owner, other->owner))
        share.other = other->owner->name;
    return share;
}

static int add_share(struct request_shares *shares, struct request_share share, size_t bucket,
                     double ms)
{
    size_t i = 0;

    while (i < shares->list.count && !same_share(&shares->list.at[i].share, &share))
        i++;
    if (i == shares->list.count && i >= MAX_SHARES && (share.other.path || share.address.port))
        return add_share(
            shares,
            (struct request_share){ .at = share.at, .caller = share.caller, .cause = share.cause },
            bucket, ms);
    if (i == shares->list.count) {
        TRY(workload_name_keep(&shares->texts, &share.at));
        TRY(workload_name_keep(&shares->texts, &share.caller));
        TRY(workload_name_keep(&shares->texts, &share.other));
        TRY(ARRAY_PUSH(shares->list, (struct bucketed_share){ .share = share }));
    }
    shares->list.at[i].ms[MIN(bucket, LATENCY_BUCKETS - 1)] += ms;
    return 0;
}

static int add_call(struct scope scope, const struct call_sum *call)
{
    struct callee_share added = { .callee = name_of(scope, call->callee),
                                  .address = call->address };
    __auto_type callees = &scope.shares->callees;
    size_t i = 0;

    while (i < callees->count &&
           (!same_name(&callees->at[i].callee, &added.callee) ||
            memcmp(&callees->at[i].address, &added.address, sizeof added.address) != 0))
        i++;
    if (i == MAX_CALLEES)
        return 0;
    if (i == callees->count) {
        TRY(workload_name_keep(&scope.shares->texts, &added.callee));
        TRY(ARRAY_PUSH(*callees, added));
    }
    callees->at[i].count += call->count;
    callees->at[i].ms += call->ms;
    for (; i && callees->at[i].ms > callees->at[i - 1].ms; i--)
        callees->at[i] = EXCHANGE(callees->at[i - 1], callees->at[i]);
    return 0;
}

static size_t find_tier(const struct request_shares *shares, const struct workload_name *tier)
{
    size_t i = 0;

    while (i < shares->tiers.count && !same_name(&shares->tiers.at[i].tier, tier))
        i++;
    return i;
}

struct tier_facts request_shares_facts(const struct request_shares *shares,
                                       const struct workload_name *tier)
{
    size_t i = find_tier(shares, tier);

    return i < shares->tiers.count ? shares->tiers.at[i] : (struct tier_facts){ 0 };
}

static int add_facts(struct scope scope, uint64_t target, struct tier_facts more)
{
    struct tier_facts added = { .tier = name_of(scope, target) };
    __auto_type tiers = &scope.shares->tiers;

    if (!added.tier.path ||
        !(more.listen_overflows > 0 || more.quota_cpus > 0 || more.limit.impact > 0))
        return 0;
    size_t i = find_tier(scope.shares, &added.tier);
    if (i == MAX_TIERS)
        return 0;
    if (i == tiers->count) {
        TRY(workload_name_keep(&scope.shares->texts, &added.tier));
        TRY(ARRAY_PUSH(*tiers, added));
    }
    tiers->at[i].listen_overflows += more.listen_overflows;
    tiers->at[i].throttled_ms += more.throttled_ms;
    tiers->at[i].quota_cpus = more.quota_cpus > 0 ? more.quota_cpus : tiers->at[i].quota_cpus;
    if (more.limit.impact > 0)
        tiers->at[i].limit = more.limit;
    return 0;
}

int request_shares_add_limits(struct request_shares *shares, const struct workloads *workloads,
                              struct findings findings)
{
    const struct scope scope = { .shares = shares, .workloads = workloads };

    for (size_t i = 0; i < findings.count; i++) {
        const struct finding *found = &findings.at[i];

        if (judge_of(found->resource)->add_remedy && !found->sentence)
            TRY(add_facts(scope, found->victim.target,
                          (struct tier_facts){ .limit = { .resource = found->resource,
                                                          .impact = found->impact,
                                                          .evidence = found->evidence } }));
    }
    return 0;
}

static int find_inner_tiers(struct scope scope, const struct requests *requests)
{
    for (size_t i = 0; i < requests->parts.count; i++) {
        const struct request_part *part = &requests->parts.at[i];

        if (part->at != part->server && is_entry(scope, part->server) && is_entry(scope, part->at))
            TRY(map_put(&scope.shares->inner_tiers, part->at, scope.shares));
    }
    return 0;
}

int request_shares_add(struct request_shares *shares, const char *path,
                       const struct workloads *workloads, const struct cgperf_frame *frame)
{
    const struct scope scope = { shares, path, workloads };
    const struct requests *requests = &frame->requests;

    shares->frame_seconds += frame->seconds;
    shares->lacks_unix |= requests->lacks_unix;
    TRY(find_inner_tiers(scope, requests));
    for (size_t i = 0; i < requests->counts.count; i++)
        if (is_entry(scope, requests->counts.at[i].server))
            latencies_add(&shares->latencies, &requests->counts.at[i]);
    for (size_t i = 0; i < requests->servers.count; i++) {
        const struct server_counts *counts = &requests->servers.at[i];

        if (is_entry(scope, counts->server))
            server_counts_add(&shares->counts, counts);
        TRY(add_facts(scope, counts->server,
                      (struct tier_facts){ .listen_overflows = counts->listen_overflows }));
    }
    for (size_t i = 0; i < frame->waits.list.count; i++) {
        const struct wait *wait = &frame->waits.list.at[i];

        if (wait->cause == RESOURCE_OWN_QUOTA)
            TRY(add_facts(scope, wait->waiter,
                          (struct tier_facts){ .quota_cpus = wait->details.quota_cpus,
                                               .throttled_ms = wait->ms }));
    }
    for (size_t i = 0; i < requests->parts.count; i++) {
        const struct request_part *part = &requests->parts.at[i];

        if (is_entry(scope, part->server))
            TRY(add_share(shares, request_share_of_part(workloads, part), part->bucket, part->ms));
    }
    for (size_t i = 0; i < requests->calls.count; i++) {
        const struct call_sum *call = &requests->calls.at[i];

        if (is_inside(scope, call->caller) && !is_inside(scope, call->callee))
            TRY(add_call(scope, call));
    }
    return 0;
}

void request_shares_clear(struct request_shares *shares)
{
    free(shares->list.at);
    free(shares->callees.at);
    free(shares->tiers.at);
    map_clear(&shares->inner_tiers);
    frame_clear(&shares->texts);
}

bool request_shares_are_known(const struct request_shares *shares)
{
    return shares->seconds > 0 && shares->latencies.ms > 0 &&
           latencies_are_trusted(&shares->latencies, &shares->counts);
}

static int add_ranked(struct ranked_shares *ranked, const struct request_share *share)
{
    for (size_t i = 0; i < ranked->list.count; i++) {
        if (same_share(&ranked->list.at[i], share)) {
            ranked->list.at[i].ms += share->ms;
            return 0;
        }
    }
    return ARRAY_PUSH(ranked->list, *share);
}

static int largest_first(const void *a, const void *b)
{
    const struct request_share *one = a, *other = b;

    return (one->ms < other->ms) - (one->ms > other->ms);
}

int request_shares_rank(const struct request_shares *shares, enum request_set set,
                        struct ranked_shares *ranked)
{
    double fractions[LATENCY_BUCKETS];

    if (!request_shares_are_known(shares))
        return 0;
    latencies_slow_fractions(&shares->latencies, fractions);
    for (int i = 0; i < LATENCY_BUCKETS; i++) {
        fractions[i] = set == SLOW_REQUESTS ? fractions[i] : 1;
        ranked->count += fractions[i] * shares->latencies.buckets[i].count;
        ranked->mean_ms += fractions[i] * shares->latencies.buckets[i].ms;
    }
    ranked->mean_ms /= ranked->count;

    for (size_t i = 0; i < shares->list.count; i++) {
        struct request_share share = shares->list.at[i].share;

        for (int bucket = 0; bucket < LATENCY_BUCKETS; bucket++)
            share.ms += fractions[bucket] * shares->list.at[i].ms[bucket] / ranked->count;
        bool matters = set == SLOW_REQUESTS
                           ? share.ms >= MIN_SLOW_DELAY_MS
                           : delay_matters(share.ms, ranked->count / shares->seconds);
        if (share_has_culprit(&share) &&
            !(matters && share.ms >= MIN_WAIT_IMPACT * ranked->mean_ms))
            share.other = (struct workload_name){ 0 };
        if (share.ms > 0)
            TRY(add_ranked(ranked, &share));
    }
    if (ranked->list.count)
        qsort(ranked->list.at, ranked->list.count, sizeof *ranked->list.at, largest_first);
    return 0;
}

void ranked_shares_clear(struct ranked_shares *ranked)
{
    free(ranked->list.at);
}
