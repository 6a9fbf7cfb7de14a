#include "count/runqueue_engine.h"

#include <bpf/bpf.h>

#include "base/clock.h"
#include "base/error.h"
#include "count/bpf_loader.h"
#include "runqueue.skel.h"

/* The maps are allocated in full, as the scheduler's hooks cannot wait for memory. */
enum {
    ENTRIES_A_CPU = 2048,
    MIN_ENTRIES = 16384,
    MAX_ENTRIES = 262144,
    BATCH = 1024,
};

struct runqueue_engine {
    struct runqueue_bpf *bpf;
    int hierarchy;
    struct runqueue_counts counts;
    uint64_t lost_waits, lost_pairs;
};

static int load(void *context)
{
    struct runqueue_engine *engine = context;
    int cpus = TRY(libbpf_num_possible_cpus());
    unsigned entries = MIN(MAX(cpus * ENTRIES_A_CPU, MIN_ENTRIES), MAX_ENTRIES);
    struct runqueue_bpf *bpf = engine->bpf = runqueue_bpf__open();

    if (!bpf)
        return -errno;
    bpf->rodata->hierarchy = engine->hierarchy;
    TRY(bpf_map__set_max_entries(bpf->maps.pasts, cpus));
    TRY(bpf_map__set_max_entries(bpf->maps.waiters, entries));
    TRY(bpf_map__set_max_entries(bpf->maps.totals, entries));
    TRY(bpf_map__set_max_entries(bpf->maps.pairs, entries));
    TRY(bpf_map__set_max_entries(bpf->maps.followed, MIN_ENTRIES));
    TRY(runqueue_bpf__load(bpf));

    /* The switch first: a wait that began unseen is only missed, but one whose end went unseen
     * would run on through the task's next sleep. */
    bpf->links.on_switch = bpf_program__attach(bpf->progs.on_switch);
    return bpf->links.on_switch ? runqueue_bpf__attach(bpf) : -errno;
}

int runqueue_engine_open(int hierarchy, struct runqueue_engine **opened)
{
    AUTO(runqueue_engine_close) struct runqueue_engine *engine = calloc(1, sizeof *engine);

    if (!engine)
        return fail_memory();
    engine->hierarchy = hierarchy;
    TRY(bpf_load_quietly("the BPF programs that time the run queue", load, engine));
    *opened = TAKE(engine);
    return 0;
}

void runqueue_engine_close(struct runqueue_engine *engine)
{
    if (!engine)
        return;
    runqueue_bpf__destroy(engine->bpf);
    free(engine->counts.keys.at);
    free(engine->counts.totals.at);
    free(engine->counts.pairs.at);
    free(engine->counts.pair_ns.at);
    free(engine);
}

void runqueue_engine_note_holders(struct runqueue_engine *engine, const struct cpuset *cpus)
{
    _Static_assert(sizeof engine->bpf->bss->noted_cpus == sizeof cpus->words, "a bit for each CPU");
    memcpy(engine->bpf->bss->noted_cpus, cpus->words, sizeof cpus->words);
    engine->bpf->bss->note_holders = true;
}

int runqueue_engine_follow(struct runqueue_engine *engine, pid_t tid, uint64_t follower,
                           bool children)
{
    int map = bpf_map__fd(engine->bpf->maps.followed);
    struct followers followers = { 0 };
    __u64 *slot = NULL;

    engine->bpf->bss->follow_tasks = true;
    if (bpf_map_lookup_elem(map, &tid, &followers) && errno != ENOENT)
        return fail_errno("cannot look up thread %d", tid);
    for (__u64 *at = followers.of; at < followers.of + MAX_FOLLOWERS; at++) {
        if (*at / 2 == follower)
            return 0;
        slot = slot || *at ? slot : at;
    }
    if (!slot)
        return fail(E2BIG, "thread %d is in more than %d targets", tid, MAX_FOLLOWERS);
    *slot = 2 * follower + children;
    if (!bpf_map_update_elem(map, &tid, &followers, BPF_ANY))
        return 0;
    return errno == E2BIG ? fail(E2BIG, "the targets have more than %d threads", MIN_ENTRIES)
                          : fail_errno("cannot follow thread %d", tid);
}

void runqueue_engine_unfollow(struct runqueue_engine *engine, pid_t tid, uint64_t follower)
{
    int map = bpf_map__fd(engine->bpf->maps.followed);
    struct followers followers;
    __u64 left = 0, found = 0;

    if (bpf_map_lookup_elem(map, &tid, &followers))
        return;
    for (__u64 *at = followers.of; at < followers.of + MAX_FOLLOWERS; at++) {
        if (*at / 2 == follower)
            found = TAKE_(*at, 0);
        left |= *at;
    }
    if (!left)
        bpf_map_delete_elem(map, &tid);
    else if (found)
        bpf_map_update_elem(map, &tid, &followers, BPF_EXIST);
}

void runqueue_engine_unfollow_all(struct runqueue_engine *engine, uint64_t follower)
{
    int map = bpf_map__fd(engine->bpf->maps.followed), next;
    bool more = !bpf_map_get_next_key(map, NULL, &next);

    /* A key that vanishes makes the walk begin again, so it needs a bound. */
    for (int steps = 0; more && steps < 2 * MIN_ENTRIES; steps++) {
        int tid = next;

        more = !bpf_map_get_next_key(map, &tid, &next);
        runqueue_engine_unfollow(engine, tid, follower);
    }
}

/* Moves a map's entries into two arrays, which both end up with the same count. */
#define DRAIN(map, keys, values)                                                \
    ({                                                                          \
        __u64 cursor_ = 0;                                                      \
        int more_ = 1;                                                          \
        for ((keys).count = 0; more_; (values).count = (keys).count) {          \
            TRY(ARRAY_RESERVE(keys, (keys).count + BATCH));                     \
            TRY(ARRAY_RESERVE(values, (keys).count + BATCH));                   \
            more_ = TRY(take_batch(map, &cursor_, (keys).at + (keys).count,     \
                                   (values).at + (keys).count, &(keys).count)); \
        }                                                                       \
    })

/* Returns whether there is more. A hash map's cursor is the number of a bucket, from 0. */
static int take_batch(const struct bpf_map *map, __u64 *cursor, void *keys, void *values,
                      size_t *total)
{
    __u32 count = BATCH;
    int error = bpf_map_lookup_and_delete_batch(bpf_map__fd(map), cursor, cursor, keys, values,
                                                &count, NULL);

    if (error && errno != ENOENT)
        return fail_errno("cannot read the run queue's waits");
    *total += count;
    return !error;
}

static bool has_grown(uint64_t now, uint64_t *before)
{
    return now != TAKE_(*before, now);
}

int runqueue_engine_drain(struct runqueue_engine *engine, const struct runqueue_counts **drained)
{
    struct runqueue_counts *counts = &engine->counts;
    const struct runqueue_bpf *bpf = engine->bpf;

    DRAIN(bpf->maps.totals, counts->keys, counts->totals);
    if (bpf->bss->note_holders)
        DRAIN(bpf->maps.pairs, counts->pairs, counts->pair_ns);
    counts->lost_waits = has_grown(bpf->bss->lost_waits, &engine->lost_waits);
    counts->lost_pairs = has_grown(bpf->bss->lost_pairs, &engine->lost_pairs);
    counts->lost_tasks = bpf->bss->lost_tasks;
    *drained = counts;
    return 0;
}

int runqueue_engine_restart(struct runqueue_engine *engine)
{
    const struct runqueue_counts *discarded;

    engine->bpf->bss->started = now_ns();
    return runqueue_engine_drain(engine, &discarded);
}
