/* The tree of regions that all threads share. */
#include "meter/regions.h"

#include <sched.h>

#include "meter/forks.h"

int cgperf_regions_open(struct cgperf_regions **opened, const char *events,
                        const struct cgperf_meter_options *options)
{
    AUTO_FREE struct cgperf_regions *regions = calloc(1, sizeof *regions);
    AUTO(cgperf_meter_close) struct cgperf_meter *model = NULL;

    *opened = NULL;
    if (!regions)
        return fail_memory();
    TRY(meter_open_model(&model, events_from_environment() ?: events, options));
    errno = pthread_key_create(&regions->key, region_thread_ended);
    if (errno)
        return fail_errno("cannot keep data for each thread");
    regions->model = TAKE(model);
    *opened = TAKE(regions);
    return 0;
}

static void region_free(struct region *region)
{
    free(region->path);
    free(region->children.at);
    map_clear(&region->visits);
    free(region->past);
    free(region);
}
DEFINE_CLEANUP(struct region *, region_free)

void cgperf_regions_close(struct cgperf_regions *regions)
{
    if (!regions)
        return;
    HOLD_SHARED_LOCK;
    pthread_key_delete(regions->key);
    region_threads_close(regions);
    MAP_FOREACH(slot, &regions->paths)
        region_free(slot->value);
    map_clear(&regions->paths);
    free(regions->root.children.at);
    cgperf_meter_close(regions->model);
    free(regions->lost_reason);
    free(regions->note);
    free(regions);
}

int regions_check(const struct cgperf_regions *regions)
{
    if (!regions)
        return fail(EINVAL, "the regions are not open");
    return regions->model->state->live ? 0 : fail_forked();
}

int region_child(struct cgperf_regions *regions, struct region *parent, const char *name,
                 struct region **child)
{
    AUTO_FREE char *path = NULL;

    if (!*name || strnlen(name, MAX_REGION_NAME + 1) > MAX_REGION_NAME || strchr(name, '/'))
        return fail(EINVAL, "bad region name '%.40s': it takes 1 to %d bytes, and no '/'", name,
                    MAX_REGION_NAME);
    if (asprintf(&path, "%s%s%s", or_empty(parent->path), parent->path ? "/" : "", name) < 0) {
        path = NULL;
        return fail_memory();
    }
    *child = map_get_text(&regions->paths, path);
    if (*child)
        return 0;
    if (regions->paths.count == MAX_REGIONS)
        return fail(E2BIG, "cannot add the region '%s': the limit is %d regions", name,
                    MAX_REGIONS);

    AUTO(region_free) struct region *region = calloc(1, sizeof *region);
    if (!region || !(region->past = region_sums_new(regions->model->plan)))
        return fail_memory();
    region->name = path + strlen(path) - strlen(name);
    region->path = TAKE(path);
    TRY(ARRAY_RESERVE(parent->children, parent->children.count + 1));
    TRY(map_put_text(&regions->paths, region->path, region));
    *child = parent->children.at[parent->children.count++] = TAKE(region);
    return 0;
}

/* A sequence lock. A reader that acquires any word of a change also sees the odd sequence that was
 * stored before it, or a later one, and tries again. */
void visit_publish(struct visit *visit, const struct plan *plan)
{
    uint64_t sequence = atomic_load_explicit(&visit->sequence, memory_order_relaxed), word;

    atomic_store_explicit(&visit->sequence, sequence + 1, memory_order_relaxed);
    for (size_t i = 0, count = region_sums_size(plan) / sizeof word; i < count; i++) {
        memcpy(&word, (const char *)visit->sums + i * sizeof word, sizeof word);
        atomic_store_explicit(&visit->published[i], word, memory_order_release);
    }
    atomic_store_explicit(&visit->sequence, sequence + 2, memory_order_release);
}

static void visit_copy(const struct visit *visit, const struct plan *plan, struct region_sums *copy)
{
    for (;; sched_yield()) {
        uint64_t sequence = atomic_load_explicit(&visit->sequence, memory_order_acquire), word;

        for (size_t i = 0, count = region_sums_size(plan) / sizeof word; i < count; i++) {
            word = atomic_load_explicit(&visit->published[i], memory_order_acquire);
            memcpy((char *)copy + i * sizeof word, &word, sizeof word);
        }
        if (sequence % 2 == 0 && sequence == visit->sequence)
            return;
    }
}

struct region_sums *region_collect(const struct cgperf_regions *regions,
                                   const struct region *region)
{
    const struct plan *plan = regions->model->plan;
    AUTO_FREE struct region_sums *sums = region_sums_new(plan);
    AUTO_FREE struct region_sums *copy = region_sums_new(plan);

    if (!sums || !copy)
        return NULL;
    region_sums_merge(sums, plan, region->past);
    MAP_FOREACH(slot, &region->visits) {
        visit_copy(slot->value, plan, copy);
        region_sums_merge(sums, plan, copy);
    }
    return TAKE(sums);
}

const char *cgperf_regions_note(struct cgperf_regions *regions)
{
    if (!regions)
        return NULL;
    HOLD_SHARED_LOCK;
    const char *note = cgperf_meter_note(regions->model);

    /* A copy, because a thread that starts may add a note and push this one out. */
    free(regions->note);
    return regions->note = note ? strdup(note) : NULL;
}
