/* A thread's way through the regions. */
#include "base/clock.h"
#include "meter/forks.h"
#include "meter/regions.h"

struct level {
    struct visit *visit;
    struct cgperf_snapshot *begin; /* made when the thread first gets this deep */
};

struct region_thread {
    struct cgperf_regions *regions;
    pthread_t self;
    struct cgperf_meter *meter;
    ARRAY(struct visit *) visits;
    struct visit root;
    size_t depth;
    size_t unmeasured; /* open regions whose begin failed, and those within them */
    struct level levels[MAX_DEPTH + 1];
    struct cgperf_snapshot end;
};

/* Those of all regions, by address. A thread may end at the moment its regions are closed, and only
 * this tells it whether its data is still there. */
static struct map threads;

static void visit_free(struct visit *visit)
{
    map_clear(&visit->children);
    free(visit->sums);
    free(visit->published);
    free(visit);
}
DEFINE_CLEANUP(struct visit *, visit_free)

static void thread_free(struct region_thread *thread)
{
    for (size_t i = 0; i < thread->visits.count; i++)
        visit_free(thread->visits.at[i]);
    for (size_t i = 0; i <= MAX_DEPTH; i++)
        free(thread->levels[i].begin);
    free(thread->visits.at);
    map_clear(&thread->root.children);
    cgperf_meter_close(thread->meter);
    free(thread);
}
DEFINE_CLEANUP(struct region_thread *, thread_free)

static void thread_forget(struct region_thread *thread)
{
    map_remove(&threads, (uintptr_t)thread);
    if (!threads.count)
        map_clear(&threads);
    thread_free(thread);
}

void region_thread_ended(void *address)
{
    HOLD_SHARED_LOCK;
    struct region_thread *thread = map_get(&threads, (uintptr_t)address);

    if (!thread || !pthread_equal(thread->self, pthread_self()))
        return;
    for (size_t i = 0; i < thread->visits.count; i++) {
        struct visit *visit = thread->visits.at[i];

        region_sums_merge(visit->region->past, thread->meter->plan, visit->sums);
        map_remove(&visit->region->visits, (uintptr_t)visit);
    }
    thread_forget(thread);
}

void region_threads_close(struct cgperf_regions *regions)
{
    for (;;) {
        struct region_thread *found = NULL;

        MAP_FOREACH(slot, &threads)
            if (((struct region_thread *)slot->value)->regions == regions)
                found = slot->value;
        if (!found)
            return;
        thread_forget(found);
    }
}

static int thread_start(struct cgperf_regions *regions, struct region_thread **started)
{
    AUTO(thread_free) struct region_thread *thread = calloc(1, sizeof *thread);

    if (!thread)
        return fail_memory();
    thread->regions = regions;
    thread->self = pthread_self();
    thread->root.region = &regions->root;
    thread->levels[0].visit = &thread->root;
    TRY(meter_copy(regions->model, &thread->meter));

    HOLD_SHARED_LOCK;
    for (const char *note; (note = cgperf_meter_note(thread->meter));)
        notes_add(&regions->model->notes, "%s", note);
    TRY(map_put(&threads, (uintptr_t)thread, thread));
    if (pthread_setspecific(regions->key, thread)) {
        map_remove(&threads, (uintptr_t)thread);
        return fail_memory();
    }
    *started = TAKE(thread);
    return 0;
}

static int add_visit(struct region_thread *thread, const char *name, struct visit **added)
{
    const struct plan *plan = thread->meter->plan;
    struct visit *parent = thread->levels[thread->depth].visit;
    struct level *level = &thread->levels[thread->depth + 1];
    AUTO(visit_free) struct visit *visit = calloc(1, sizeof *visit);

    if (!level->begin)
        level->begin = malloc(sizeof *level->begin);
    if (!visit || !level->begin || !(visit->sums = region_sums_new(plan)) ||
        !(visit->published = malloc(region_sums_size(plan))))
        return fail_memory();
    visit_publish(visit, plan);
    TRY(ARRAY_RESERVE(thread->visits, thread->visits.count + 1));

    HOLD_SHARED_LOCK;
    TRY(region_child(thread->regions, parent->region, name, &visit->region));
    TRY(map_put(&visit->region->visits, (uintptr_t)visit, visit));
    *added = thread->visits.at[thread->visits.count++] = TAKE(visit);
    return map_put_text(&parent->children, (*added)->region->name, *added);
}

static int enter(struct region_thread *thread, const char *name)
{
    if (!name)
        return fail(EINVAL, "a region needs a name");
    if (thread->unmeasured)
        return fail(ECANCELED, "region '%s' is within one that could not begin", name);
    if (thread->depth == MAX_DEPTH)
        return fail(E2BIG, "cannot begin the region '%s': they nest at most %d deep", name,
                    MAX_DEPTH);

    struct level *level = &thread->levels[thread->depth + 1];
    struct visit *visit = map_get_text(&level[-1].visit->children, name);
    if (!visit) {
        /* The regions around this one are not to pay for its setting up. */
        TRY(cgperf_meter_read(thread->meter, &thread->end));
        TRY(add_visit(thread, name, &visit));
        TRY(meter_skip(thread->meter));
    }
    level->visit = visit;
    thread->depth++;
    int error = cgperf_meter_read(thread->meter, level->begin);
    if (error < 0)
        thread->depth--;
    return error;
}

/* Callers seldom check these calls, and the macro cannot. So the report tells of their failures. */
static int lose_call(struct cgperf_regions *regions, int error)
{
    HOLD_SHARED_LOCK;

    if (regions->lost_calls++ == 0)
        regions->lost_reason = strdup(cgperf_last_error());
    return error;
}

int cgperf_region_begin(struct cgperf_regions *regions, const char *name)
{
    if (!regions)
        return 0;
    TRY(regions_check(regions));
    struct region_thread *thread = pthread_getspecific(regions->key);
    int error = thread ? 0 : thread_start(regions, &thread);
    if (error < 0)
        return lose_call(regions, error);
    error = enter(thread, name);
    if (error == 0)
        return 0;
    thread->unmeasured++;
    return lose_call(regions, error);
}

__attribute__((noinline)) static void record(struct region_thread *thread,
                                             const struct level *level)
{
    const struct plan *plan = thread->meter->plan;
    struct cell cells[wall_clock_column(plan) + 1];
    uint64_t ns = thread->end.opaque[SNAPSHOT_TIME] - level->begin->opaque[SNAPSHOT_TIME];

    meter_span(thread->meter, level->begin, &thread->end, cells);
    cells[wall_clock_column(plan)] = (struct cell){ .value = (double)ns / NS_PER_MS };
    region_sums_add(level->visit->sums, plan, cells);
    visit_publish(level->visit, plan);
}

int cgperf_region_end(struct cgperf_regions *regions, const char *name)
{
    if (!regions)
        return 0;
    TRY(regions_check(regions));
    struct region_thread *thread = pthread_getspecific(regions->key);
    if (thread && thread->unmeasured) {
        thread->unmeasured--;
        return fail(ECANCELED, "the region was not measured, because it could not begin");
    }
    if (!thread || !thread->depth)
        return fail(EINVAL, "cannot end a region: this thread is in none");

    int error = cgperf_meter_read(thread->meter, &thread->end);
    const struct level *level = &thread->levels[thread->depth];
    if (name && strcmp(name, level->visit->region->name) != 0)
        return lose_call(regions, fail(EINVAL, "cannot end the region '%s': the innermost is '%s'",
                                       name, level->visit->region->path));
    thread->depth--;
    if (error < 0)
        return lose_call(regions, error);
    record(thread, level);
    /* The first record may fault in code and stack. */
    return level->visit->sums->calls == 1 ? meter_skip(thread->meter) : 0;
}
