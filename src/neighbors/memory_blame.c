#include "neighbors/memory_blame.h"

#include <limits.h>
#include <math.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"

#define FULL_SHARE 0.85  /* of a limit. It is below 1, as reclaim frees a batch at a time. */
#define TREND_SECONDS 20 /* for which what a cgroup brought in is remembered */
#define MIN_WAIT NS_PER_MS

/* A neighbour has pushed the victim out if it brought in this much of what the victim holds, and of
 * what the victim had to read again. Else it has if it holds this much of the limit. */
#define MIN_OF_VICTIMS_MEMORY 0.25
#define MIN_OF_VICTIMS_REFAULTS 0.1
#define MIN_OF_LIMIT 0.25
#define MIN_BLAME_SHARE 0.2

/* A set of pages is known once they have been read this many times on average. */
#define MIN_READS_OF_PAGE 2
/* Workloads change, so the pages are counted anew after this. */
#define REREAD_SECONDS 600

/* What a cgroup has read into the page cache, in the intervals in which that was mostly refaults.
 */
struct rereads {
    struct page_sketch pages;
    double bytes, seconds;
    double set_bytes; /* the last estimate of the set that it keeps reading back, or 0 */
};

/* An account without the accounts below it. Sizes are in bytes. */
struct memory_trend {
    const struct memory_account *account; /* valid only during its own frame */
    bool has_children;
    double usage, heap;

    /* In this interval. */
    double refaulted, cache_intake; /* the latter by the memory controller's counts */
    double read, cached_read, cached_written, sequential_read, disk_stall_ns;
    double intake;
    struct page_sketch cached_reads;
    struct memory_part part;

    double recent_refaults, recent_intake; /* fading sums */
    struct rereads rereads;
};

struct judgement {
    struct cgperf_frame *frame;
    struct memory_trend *trends, *end;
    struct map by_path;
};

static void judgement_clear(struct judgement *judgement)
{
    free(judgement->trends);
    map_clear(&judgement->by_path);
}

void memory_trends_clear(struct memory_trends *trends)
{
    free(TAKE(trends->at));
    map_clear(&trends->by_target);
}

/* The account at `start` or the nearest above it, which must be above it if `strictly`. Or NULL. */
static struct memory_trend *nearest_trend(const struct judgement *judgement, const char *start,
                                          bool strictly)
{
    struct memory_trend *trend = strictly ? NULL : map_get_text(&judgement->by_path, start);
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s", start);
    while (!trend && path_to_parent(path))
        trend = map_get_text(&judgement->by_path, path);
    return trend;
}

static void add_account(struct memory_trend *trend, const struct memory_account *account, int sign)
{
    trend->usage += sign * account->usage;
    trend->heap += sign * account->heap;
    trend->refaulted += sign * account->refaulted;
    trend->cache_intake += sign * (account->cache_growth + account->evicted);
}

/* The kernel's figures include what is below a cgroup, so they are taken out of the parent's. */
static int separate_accounts(struct judgement *judgement)
{
    const struct memory_facts *facts = &judgement->frame->memory;

    for (size_t i = 0; i < facts->accounts.count; i++) {
        judgement->trends[i].account = &facts->accounts.at[i];
        TRY(map_put_text(&judgement->by_path, facts->accounts.at[i].path, &judgement->trends[i]));
    }
    for (struct memory_trend *trend = judgement->trends; trend < judgement->end; trend++) {
        struct memory_trend *parent = nearest_trend(judgement, trend->account->path, true);

        add_account(trend, trend->account, 1);
        if (parent) {
            add_account(parent, trend->account, -1);
            parent->has_children = true;
        }
    }
    return 0;
}

static void add_disk_users(const struct judgement *judgement)
{
    const struct cgperf_frame *frame = judgement->frame;

    for (size_t i = 0; i < frame->disks.users.count; i++) {
        const struct disk_user *user = &frame->disks.users.at[i];
        struct memory_trend *trend = nearest_trend(judgement, user->path, false);

        if (!trend)
            continue;
        trend->read += user->sums.bytes[DISK_READ];
        trend->cached_read += user->sums.cached_bytes[DISK_READ];
        page_sketch_merge(&trend->cached_reads, &user->cached_reads);
        trend->cached_written += user->sums.cached_bytes[DISK_WRITE];
        trend->sequential_read += user->sums.sequential_bytes;
        trend->disk_stall_ns += disk_user_stall(user, frame->seconds);
    }
}

/* Random reads of a set find only 1 - exp(-read / set) of it. A scan finds all of it sooner, so for
 * a scan this is up to a quarter too high. */
static double size_of_set(double read, double different)
{
    double set = different;

    for (int step = 0; step < 8; step++)
        set = different / (1 - exp(-read / set));
    return set;
}

static void update_rereads(const struct cgperf_frame *frame, struct memory_trend *trend)
{
    struct rereads *rereads = &trend->rereads;

    if ((rereads->seconds += frame->seconds) > REREAD_SECONDS)
        *rereads = (struct rereads){ .set_bytes = rereads->bytes ? rereads->set_bytes : 0 };
    /* Other reads are of new pages, and other refaults are from swap. */
    if (!(trend->cached_read < 2 * trend->refaulted && trend->refaulted < 2 * trend->cached_read))
        return;
    page_sketch_merge(&rereads->pages, &trend->cached_reads);
    rereads->bytes += trend->cached_read;
    double different = page_sketch_bytes(&rereads->pages);
    if (rereads->bytes >= MIN_READS_OF_PAGE * different)
        rereads->set_bytes = size_of_set(rereads->bytes, different);
    else if (different > rereads->set_bytes)
        rereads->set_bytes = 0;
}

/* A cgroup that reads its own pages back at random has lost them, and is not the one that pushes.
 * A scan does push others out, though it too reads the same pages again and again. */
static void update_trend(const struct cgperf_frame *frame, struct memory_trend *trend,
                         const struct memory_trend *before)
{
    double fade = exp(-frame->seconds / TREND_SECONDS);

    trend->refaulted = fmax(trend->refaulted, 0);
    if (before)
        trend->rereads = before->rereads;
    if (frame->disks.has_requests)
        update_rereads(frame, trend);
    else
        trend->read = trend->cached_read = fmax(trend->refaulted, trend->cache_intake);
    if (!trend->account->has_changes)
        return;
    double random_share = trend->read > 0 ? 1 - trend->sequential_read / trend->read : 0;
    trend->intake = fmax(trend->cached_read - trend->refaulted * random_share, 0) +
                    trend->cached_written + (before ? trend->heap - before->heap : 0);
    trend->recent_intake = fmax((before ? before->recent_intake * fade : 0) + trend->intake, 0);
    trend->recent_refaults = (before ? before->recent_refaults * fade : 0) + trend->refaulted;
}

/* The nearest limit at or above the cgroup that is used up, or else the host's memory if that is.
 * Its path is NULL if there is neither. */
static struct memory_limit find_full_limit(const struct memory_facts *facts, const char *path)
{
    struct memory_limit nearest = { .path = facts->host_reclaims ? "/" : NULL,
                                    .bytes = facts->host_bytes };

    for (size_t i = 0; i < facts->limits.count; i++) {
        const struct memory_limit *limit = &facts->limits.at[i];

        if (limit->usage >= FULL_SHARE * limit->bytes && path_within(path, limit->path) &&
            (!nearest.path || path_within(limit->path, nearest.path)))
            nearest = *limit;
    }
    return nearest;
}

typedef double weight_fn(const struct memory_trend *victim, const struct memory_trend *other,
                         double limit);

static double weight_by_intake(const struct memory_trend *victim, const struct memory_trend *other,
                               double limit)
{
    bool holds_some = other->usage >= MIN_OF_VICTIMS_MEMORY * fmin(victim->usage, limit / 2);

    return holds_some && other->recent_intake >= MIN_OF_VICTIMS_MEMORY * victim->usage &&
                   other->recent_intake >= MIN_OF_VICTIMS_REFAULTS * victim->recent_refaults
               ? other->recent_intake
               : 0;
}

/* Anonymous memory cannot be reclaimed without swap, so a large heap is to blame by its size. A
 * larger cache than the victim's is to blame only if its owner also reads much more again. */
static double weight_by_size(const struct memory_trend *victim, const struct memory_trend *other,
                             double limit)
{
    if (other->heap >= MIN_OF_LIMIT * limit)
        return other->heap;
    return other->usage >= MIN_OF_LIMIT * limit && other->usage > victim->usage &&
                   other->recent_refaults > 2 * victim->recent_refaults
               ? other->usage
               : 0;
}

static double weigh(const struct memory_trend *victim, const struct memory_trend *other,
                    const struct memory_limit *limit, weight_fn *weight)
{
    return other != victim && path_within(other->account->path, limit->path)
               ? weight(victim, other, limit->bytes)
               : 0;
}

static int divide_wait(const struct judgement *judgement, const struct memory_trend *victim,
                       const struct memory_limit *limit, double ns)
{
    static weight_fn *const weights[] = { weight_by_intake, weight_by_size };
    struct waits *waits = &judgement->frame->waits;
    struct wait rest = { .waiter = victim->account->target,
                         .ms = ns / NS_PER_MS,
                         .cause = RESOURCE_OWN_MEMORY_LIMIT,
                         .where = limit->path,
                         .details = { .waiter_bytes = victim->refaulted,
                                      .memory_limit = limit->bytes,
                                      .reread_set = victim->rereads.set_bytes } };
    const struct memory_trend *other;
    double total = 0;

    for (size_t w = 0; w < COUNT_OF(weights) && !total; w++) {
        for (other = judgement->trends; other < judgement->end; other++)
            total += weigh(victim, other, limit, weights[w]);
        if (total)
            rest.cause = RESOURCE_MEMORY;
        for (other = judgement->trends; total && other < judgement->end; other++) {
            double share = weigh(victim, other, limit, weights[w]) / total;
            struct wait wait = rest;

            if (share < MIN_BLAME_SHARE)
                continue;
            wait.holder = other->account->target;
            wait.ms = share * ns / NS_PER_MS;
            wait.details.holder_bytes = fmax(other->intake, 0);
            wait.details.holder_memory = other->usage;
            wait.details.inferred = true;
            rest.ms -= wait.ms;
            TRY(ARRAY_PUSH(waits->list, wait));
        }
    }
    return rest.ms * NS_PER_MS >= MIN_WAIT ? ARRAY_PUSH(waits->list, rest) : 0;
}

static int blame_account(const struct judgement *judgement, struct memory_trend *trend)
{
    const struct memory_account *account = trend->account;
    double moved = trend->read + trend->cached_written;
    double share = moved > 0 ? fmin(fmin(trend->refaulted, trend->read) / moved, 1) : 0;
    double on_disks = share * trend->disk_stall_ns;
    /* A parent's pressure includes its children's, and cannot be separated from it. */
    double ns = fmax(on_disks, trend->has_children ? 0 : account->pressure_ns);

    /* Until a second reading tells, all that it read through the cache may have been refaults. */
    if (!account->has_changes && trend->read)
        trend->part.refault_share = trend->cached_read / trend->read;
    if (ns < MIN_WAIT || !strcmp(account->path, "/"))
        return 0;
    struct memory_limit limit = find_full_limit(&judgement->frame->memory, account->path);
    if (!limit.path)
        return 0;
    trend->part = (struct memory_part){ .refault_share = share, .other_sleep = ns - on_disks };
    return divide_wait(judgement, trend, &limit, ns);
}

static int keep_trends(struct judgement *judgement, struct memory_trends *trends)
{
    memory_trends_clear(trends);
    trends->at = TAKE(judgement->trends);
    for (struct memory_trend *trend = trends->at; trend < judgement->end; trend++)
        TRY(map_put(&trends->by_target, TAKE(trend->account)->target, trend));
    return 0;
}

int memory_blame(struct cgperf_frame *frame, struct memory_trends *trends,
                 struct memory_part *parts)
{
    CLEAR(judgement_clear) struct judgement judgement = { .frame = frame };
    size_t count = frame->memory.accounts.count;
    struct memory_trend *trend;

    if (!count) {
        memory_trends_clear(trends);
        return 0;
    }
    if (!(judgement.trends = calloc(count, sizeof *judgement.trends)))
        return fail_memory();
    judgement.end = judgement.trends + count;
    TRY(separate_accounts(&judgement));
    add_disk_users(&judgement);
    for (trend = judgement.trends; trend < judgement.end; trend++)
        update_trend(frame, trend, map_get(&trends->by_target, trend->account->target));
    for (trend = judgement.trends; trend < judgement.end; trend++)
        TRY(blame_account(&judgement, trend));
    for (size_t i = 0; i < frame->disks.users.count; i++) {
        const struct disk_user *user = &frame->disks.users.at[i];

        if (!(trend = nearest_trend(&judgement, user->path, false)))
            continue;
        parts[i].refault_share = trend->part.refault_share;
        parts[i].other_sleep = trend->account->target == user->target ? trend->part.other_sleep : 0;
    }
    return keep_trends(&judgement, trends);
}
