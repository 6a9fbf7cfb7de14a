#include "cli/top/measurement.h"

#include "frame/sum.h"
#include "monitor/cgroup_source.h"
#include "monitor/monitor.h"
#include "neighbors/judge.h"

#define COUNTER_EVENTS                                                                      \
    "task-clock,context-switches,cpu-migrations,page-faults,ipc,llc-misses,llc-miss-ratio," \
    "llc-occupancy,mbm-local,mbm-remote"
#define TOPDOWN_EVENTS "task-clock,ipc,TopdownL1"

/* top is left running, and other tools must still find RMIDs. */
#define RMID_FRACTION 0.5

/* A smaller share of a CPU is drawn as 0.0%. */
#define SCREEN_RESOLUTION 0.0005

/* Without the BPF engine's word on new cgroups, each interval takes a scan of them all. */
enum { INTERVAL_MS = 1000, FILES_ONLY_INTERVAL_MS = 3000, FILES_ONLY_FIRST_MS = 500 };

enum { EVENTS_SIZE = 1024 };

/* The cgroup files know nothing of single tasks or CPUs. */
static bool has_files(const struct targets *targets)
{
    for (size_t i = 0; i < targets->requests.count; i++)
        if (!selects_cgroups(targets->requests.at[i].kind))
            return false;
    return targets->requests.count && !targets->cpus;
}

/* Appends the events from cgroup files that have a column, and returns the new end. */
static char *add_file_events(char *end)
{
    for (const struct quantity_type *type = quantities; type < quantities + QUANTITIES; type++)
        if (type->source == EVENT_CGROUP && type->top.key)
            end = stpcpy(stpcpy(end, ","), type->events[0]);
    return end;
}

/* Top-down takes so many counters that the other events would have to take turns with it. */
static struct watch_options counting_options(const struct targets *targets, uint64_t interval_ms,
                                             bool topdown, char events[EVENTS_SIZE])
{
    bool cgroups = targets_have_cgroups(targets);
    char *end = stpcpy(events, topdown ? TOPDOWN_EVENTS : COUNTER_EVENTS);

    if (cgroups && !topdown)
        stpcpy(end, ",mbm-total,requests,request-time,request-p99");
    if (cgroups)
        resource_add_events(events, EVENTS_SIZE / 2, resources_with_waits());
    end += strlen(end);
    if (!topdown && has_files(targets))
        end = add_file_events(end);
    if (!topdown && !host_can_count("llc-misses"))
        (void)!stpcpy(end, ",l2-mpki");
    return (struct watch_options){ .events = events,
                                   .split = cgroups ? FEED_SPLIT : CGPERF_SPLIT_NONE,
                                   .interval_ms = interval_ms,
                                   .quiet = true };
}

static int open_files_only(struct measurement *measurement, uint64_t interval_ms)
{
    char events[EVENTS_SIZE];

    add_file_events(stpcpy(events, "cpu-usage,memory-faults"));
    measurement->files_only = true;
    measurement->interval_ms = interval_ms ?: FILES_ONLY_INTERVAL_MS;
    TRY(watch_replace_monitor(
        &measurement->feed.watch,
        (struct watch_options){ .events = events, .interval_ms = measurement->interval_ms }));
    if (!interval_ms)
        watch_read_early(&measurement->feed.watch, FILES_ONLY_FIRST_MS);
    return 0;
}

static int configure_counting(struct measurement *measurement)
{
    struct cgperf_monitor *monitor = measurement->feed.watch.monitor;

    monitor_limit_rmids(monitor, RMID_FRACTION);
    monitor_expect_summing(monitor);
    monitor_sample_requests(monitor, true);
    if (measurement->on_screen)
        cgroup_source_skip_quiet(monitor, SCREEN_RESOLUTION);
    if (!targets_have_cgroups(measurement->feed.watch.targets))
        return 0;
    return feed_judge(&measurement->feed, NULL);
}

int measurement_open(struct measurement *measurement, const struct targets *targets,
                     uint64_t interval_ms, bool topdown, bool on_screen)
{
    char events[EVENTS_SIZE];

    *measurement = (struct measurement){ .interval_ms = interval_ms ?: INTERVAL_MS,
                                         .topdown = topdown,
                                         .on_screen = on_screen };
    int error =
        feed_open_host(&measurement->feed, targets,
                       counting_options(targets, measurement->interval_ms, topdown, events));

    /* Whoever names an engine, or top-down, wants that. */
    if ((error == -EACCES || error == -ENOSYS) && has_files(targets) && !topdown &&
        targets->engine == CGPERF_ENGINE_AUTO)
        TRY(open_files_only(measurement, interval_ms));
    else
        TRY(error ?: configure_counting(measurement));
    return watch_start(&measurement->feed.watch);
}

int measurement_toggle_topdown(struct measurement *measurement)
{
    struct watch *watch = &measurement->feed.watch;
    char events[EVENTS_SIZE];

    if (watch_replace_monitor(watch, counting_options(watch->targets, measurement->interval_ms,
                                                      !measurement->topdown, events)) < 0)
        return 0;
    measurement->topdown ^= true;
    measurement->files_only = measurement->all_cgroups = false;
    frame_clear(&measurement->sums);
    TRY(configure_counting(measurement));
    TRY(cgperf_monitor_start(watch->monitor));
    return 1;
}

int measurement_close(struct measurement *measurement, int error)
{
    frame_clear(&measurement->sums);
    recorded_names_clear(&measurement->names);
    frame_view_clear(&measurement->view);
    notes_clear(&measurement->notes);
    return feed_close(&measurement->feed, error);
}

int measurement_set_all_cgroups(struct measurement *measurement, bool all_cgroups)
{
    if (all_cgroups == measurement->all_cgroups || measurement->feed.history)
        return 0;
    measurement->all_cgroups = all_cgroups;
    return (all_cgroups ? cgperf_monitor_add : cgperf_monitor_remove)(
        measurement->feed.watch.monitor, CGPERF_TARGET_ALL_CGROUPS, NULL);
}

/* A mark is an accusation, so mere suspicions get none. */
static int mark_neighbors(struct table *table, struct findings findings)
{
    char sentence[SENTENCE_SIZE];

    for (size_t i = 0; i < findings.count; i++) {
        const struct finding *finding = &findings.at[i];

        if (finding->confidence == CONFIDENCE_SUSPECTED)
            continue;
        finding_sentence(finding, sentence);
        TRY(table_mark(table, finding->victim.target, ROLE_VICTIM, sentence));
        if (!resources[finding->resource].own_limit && !finding->several)
            TRY(table_mark(table, finding->culprit.target, ROLE_CULPRIT, sentence));
    }
    return 0;
}

static bool is_named(void *names, const struct row *row)
{
    return recorded_names_match(names, row->path, row->container);
}

static int show(struct measurement *measurement, const struct cgperf_frame *frame,
                struct table *table)
{
    if (measurement->feed.neighbors) { /* which split the targets */
        TRY(frame_sum_parts(&measurement->sums, frame));
        frame = &measurement->sums;
    }
    if (measurement->names.names.count) {
        TRY(frame_view_select(&measurement->view, frame, is_named, &measurement->names));
        frame = &measurement->view.frame;
    }
    TRY(table_update(table, frame));
    return measurement->feed.neighbors
               ? mark_neighbors(table, neighbors_findings(measurement->feed.neighbors))
               : 0;
}

int measurement_next(struct measurement *measurement, struct pollfd *input, struct table *table)
{
    int more = TRY(feed_next(&measurement->feed, input, input != NULL));
    const struct life_event *event;
    char text[SENTENCE_SIZE];

    for (size_t i = 0;
         measurement->feed.judged && (event = neighbors_life_event(measurement->feed.neighbors, i));
         i++)
        notes_add(&measurement->notes, "%s", life_event_sentence(event, text));
    if (more && table)
        TRY(show(measurement, measurement->feed.frame, table));
    return more;
}

const char *measurement_note(struct measurement *measurement)
{
    struct cgperf_monitor *monitor = measurement->feed.watch.monitor;

    return (monitor ? cgperf_monitor_note(monitor) : NULL) ?: notes_next(&measurement->notes);
}

const char *measurement_source(const struct measurement *measurement)
{
    static const char *const engines[] = { "perf events", "bpf engine", "kernel engine" };

    if (measurement->feed.history)
        return "history";
    return measurement->files_only
               ? "cgroup files"
               : engines[cgperf_monitor_engine(measurement->feed.watch.monitor)];
}
