#include <inttypes.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "base/clock.h"
#include "base/options.h"
#include "frame/timestamp.h"
#include "host/cpu_uevents.h"
#include "monitor/cgroup_source.h"
#include "monitor/disk_source.h"
#include "monitor/frame_rows.h"
#include "monitor/hotplug.h"
#include "monitor/memory_source.h"
#include "monitor/perf_source.h"
#include "monitor/request_source.h"
#include "monitor/resctrl_source.h"
#include "monitor/runqueue_source.h"
#include "monitor/targets.h"
#include "monitor/tool_source.h"

#define MAX_INTERVAL_MS (366ULL * 86400 * 1000)

enum {
    SCAN_COST_DIVISOR = 200, /* scans between frames take at most this fraction of the time */
    MANY_GONE = 1024, /* cgroups kept for late counts, before they are collected between frames */
};

static const struct source *const sources[] = {
    &cgroup_source, /* first, so that reading its files does not stretch perf's first interval */
    &perf_source,    &resctrl_source, &runqueue_source,
    &disk_source,   /* after the run queue, which tells for how long tasks were blocked */
    &memory_source, /* after the disks, whose facts tell whether anybody waits */
    &request_source, &tool_source,
};
_Static_assert(COUNT_OF(sources) <= MAX_SOURCES, "each source has a slot in every target");

static int open_descriptors(struct cgperf_monitor *monitor)
{
    monitor->poller = epoll_create1(EPOLL_CLOEXEC);
    monitor->interval_timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    monitor->housekeeping_timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (monitor->poller < 0 || monitor->interval_timer < 0 || monitor->housekeeping_timer < 0)
        return fail_errno("cannot make the monitor's timers");
    TRY(monitor_poll(monitor, monitor->interval_timer));
    TRY(monitor_poll(monitor, monitor->housekeeping_timer));
    /* Without announcements, each read still compares the online set. */
    monitor->hotplug = hotplug_open();
    return monitor->hotplug < 0 ? 0 : monitor_poll(monitor, monitor->hotplug);
}

static int take_options(struct cgperf_monitor *monitor, const struct cgperf_monitor_options *given)
{
    struct cgperf_monitor_options *options = &monitor->options;

    TRY(options_copy(options, sizeof *options, given));
    const char *cpus = TAKE(options->cpus);
    if ((unsigned)options->engine > CGPERF_ENGINE_KERNEL ||
        (unsigned)options->split > CGPERF_SPLIT_NODE || options->interval_ms > MAX_INTERVAL_MS)
        return fail(EINVAL, "the monitor's engine, split or interval is out of range");
    if (options->overhead != 0 && !(options->overhead >= MIN_OVERHEAD && options->overhead <= 100))
        return fail(EINVAL, "the overhead must be from %g to 100 percent", MIN_OVERHEAD);
    if (cpus && !(options->cpus = strdup(cpus)))
        return fail_memory();
    TRY(cpus ? cpus_parse_online(cpus, &monitor->cpus) : cpus_possible(&monitor->cpus));
    TRY(cpus_online(&monitor->online));
    cpuset_intersect(&monitor->online, &monitor->cpus);
    layout_init(&monitor->layout, options->split);
    return layout_add_cpus(&monitor->layout, &monitor->online);
}

int cgperf_monitor_open(struct cgperf_monitor **opened, const char *events,
                        const struct cgperf_monitor_options *options)
{
    return monitor_open(opened, events, options, NULL);
}

int monitor_open(struct cgperf_monitor **opened, const char *events,
                 const struct cgperf_monitor_options *options, const struct count_options *counting)
{
    AUTO(cgperf_monitor_close) struct cgperf_monitor *monitor = calloc(1, sizeof *monitor);

    if (!monitor)
        return fail_memory();
    monitor->poller = monitor->interval_timer = monitor->housekeeping_timer = monitor->hotplug = -1;
    memcpy(monitor->source_types, sources, sizeof sources);
    TRY(open_descriptors(monitor));
    TRY(take_options(monitor, options));
    TRY(plan_new(events, counting, &monitor->notes, &monitor->plan));
    for (size_t i = 0; i < monitor->plan->frame.columns.count; i++)
        TRY(frame_add_column(&monitor->frame, &monitor->plan->frame.columns.at[i]));
    for (size_t slot = 0; slot < COUNT_OF(sources); slot++)
        if (sources[slot]->classes & monitor->plan->classes)
            TRY(sources[slot]->open(monitor, slot, &monitor->sources[slot]));
    *opened = TAKE(monitor);
    return 0;
}

void cgperf_monitor_close(struct cgperf_monitor *monitor)
{
    if (!monitor)
        return;
    while (monitor->targets.count)
        target_free(monitor, monitor->targets.at[--monitor->targets.count]);
    for (size_t slot = 0; slot < COUNT_OF(sources); slot++)
        if (monitor->sources[slot])
            sources[slot]->close(monitor->sources[slot]);
    selection_close(monitor->selection);
    frame_clear(&monitor->frame);
    plan_free(monitor->plan);
    layout_clear(&monitor->layout);
    notes_clear(&monitor->notes);
    close_cleanup(&monitor->poller);
    close_cleanup(&monitor->interval_timer);
    close_cleanup(&monitor->housekeeping_timer);
    close_cleanup(&monitor->hotplug);
    free(monitor->targets.at);
    free((char *)monitor->options.cpus);
    free(monitor);
}

static bool cgroups_need_housekeeping(const struct cgperf_monitor *monitor)
{
    return monitor->selection &&
           (!monitor->has_cgroup_events || selection_awaits_names(monitor->selection));
}

/* Where a scan can wait, one that takes longer than this is not made in every interval. */
#define QUICK_SCAN (15 * NS_PER_MS)
enum { PATIENT_SCAN_COST_DIVISOR = 400 };

static int update_cgroups(struct cgperf_monitor *monitor, bool now)
{
    uint64_t began = now_ns();

    if (!monitor->selection)
        return 0;
    /* The files of a cgroup that is found late still hold all that it did. */
    bool can_wait = monitor->plan->classes == EVENT_CGROUP && monitor->options.interval_ms;
    bool due = began >= monitor->next_scan;
    if (!monitor->has_cgroup_events && (can_wait ? now && due : now || due)) {
        TRY(cgroup_tree_scan(&monitor->selection->tree));
        uint64_t cost = now_ns() - began;
        monitor->next_scan = began + cost * (!can_wait           ? SCAN_COST_DIVISOR
                                             : cost > QUICK_SCAN ? PATIENT_SCAN_COST_DIVISOR
                                                                 : 0);
    }
    return selection_update(monitor->selection);
}

int cgperf_monitor_start(struct cgperf_monitor *monitor)
{
    if (monitor->started)
        return fail(EALREADY, "the monitor has been started already");
    TRY(targets_add_sockets(monitor));
    EACH_SOURCE(monitor, prepare);
    EACH_SOURCE(monitor, start);
    monitor->started = true;
    monitor->start_time = monitor->read_time = now_ns();
    /* Targets that went before the start would otherwise wake nobody. */
    EACH_SOURCE(monitor, process);
    TRY(monitor_set_housekeeping(monitor, targets_check_tasks(monitor) ||
                                              cgroups_need_housekeeping(monitor) ||
                                              targets_all_gone(monitor)));
    return timer_start(monitor->interval_timer, monitor->start_time,
                       monitor->options.interval_ms * NS_PER_MS);
}

int cgperf_monitor_fd(const struct cgperf_monitor *monitor)
{
    return monitor->poller;
}

static bool expired(int timer)
{
    uint64_t ticks;

    return read(timer, &ticks, sizeof ticks) == sizeof ticks;
}

int cgperf_monitor_process(struct cgperf_monitor *monitor)
{
    struct epoll_event ready[16];
    int count = epoll_wait(monitor->poller, ready, COUNT_OF(ready), 0), flags = 0;

    for (int i = 0; i < count; i++) {
        int fd = ready[i].data.fd;

        if (fd == monitor->interval_timer && expired(fd)) {
            flags |= CGPERF_MONITOR_DUE;
        } else if (fd == monitor->hotplug) {
            TRY(hotplug_check(monitor));
        } else if (fd == monitor->housekeeping_timer && expired(fd)) {
            TRY(update_cgroups(monitor, false));
            TRY(monitor_set_housekeeping(monitor, targets_check_tasks(monitor) ||
                                                      cgroups_need_housekeeping(monitor)));
        }
    }
    EACH_SOURCE(monitor, process);
    if (monitor->selection && monitor->selection->tree.gone.count >= MANY_GONE) {
        EACH_SOURCE(monitor, collect);
        cgroup_tree_sweep(&monitor->selection->tree);
    }
    if (monitor->started && cgroups_need_housekeeping(monitor))
        TRY(monitor_set_housekeeping(monitor, true));
    return flags | (targets_all_gone(monitor) ? CGPERF_MONITOR_GONE : 0);
}

int cgperf_monitor_read(struct cgperf_monitor *monitor, const struct cgperf_frame **frame)
{
    if (!monitor->started)
        return fail(EINVAL, "the monitor has not been started");
    targets_retire(monitor);
    TRY(hotplug_check(monitor));
    TRY(update_cgroups(monitor, true));

    uint64_t now = now_ns();
    monitor->frame.timestamp = timestamp_now();
    EACH_SOURCE(monitor, finish);
    monitor->frame.time = (double)(now - monitor->start_time) / NS_PER_SECOND;
    monitor->frame.seconds = (double)(now - monitor->read_time) / NS_PER_SECOND;
    monitor->read_time = now;
    TRY(rows_lay_out(monitor));
    EACH_SOURCE(monitor, read, &monitor->frame);
    EACH_SOURCE(monitor, read_last, &monitor->frame);
    rows_forget_busy_parts(monitor);
    frame_compute_metrics(&monitor->frame);

    if (monitor->selection)
        cgroup_tree_sweep(&monitor->selection->tree);
    if (monitor->dropped_targets)
        notes_add(&monitor->notes,
                  "dropped the rows of %" PRIu64
                  " cgroups, which still count in their parents: the limit is %d an interval",
                  monitor->dropped_targets, MAX_TARGETS);
    monitor->dropped_targets = 0;
    *frame = &monitor->frame;
    return cgroups_need_housekeeping(monitor) ? monitor_set_housekeeping(monitor, true) : 0;
}

const char *cgperf_monitor_note(struct cgperf_monitor *monitor)
{
    return notes_next(&monitor->notes);
}

enum cgperf_engine cgperf_monitor_engine(const struct cgperf_monitor *monitor)
{
    return monitor->engine;
}

void monitor_follow_restarts(struct cgperf_monitor *monitor)
{
    if (monitor->selection)
        monitor->selection->follows_restarts = true;
}

void monitor_record_waits(struct cgperf_monitor *monitor)
{
    runqueue_source_record_waits(monitor);
    if (!frame_has_waits(&monitor->frame, RESOURCE_CPU))
        return;
    disk_source_record_facts(monitor);
    memory_source_record_facts(monitor);
}

bool monitor_records_waits(const struct cgperf_monitor *monitor)
{
    return frame_has_waits(&monitor->frame, RESOURCE_CPU);
}

void monitor_expect_summing(struct cgperf_monitor *monitor)
{
    monitor->parts_are_summed = true;
}

bool monitor_counts_hardware(const struct cgperf_monitor *monitor)
{
    for (size_t i = 0; i < monitor->plan->groups.count; i++)
        if (monitor->plan->groups.at[i].class == EVENT_CORE)
            return true;
    return false;
}

bool monitor_is_user_only(const struct cgperf_monitor *monitor)
{
    return monitor->plan->user_only;
}

bool monitor_lacks_rights(const struct cgperf_monitor *monitor)
{
    return monitor->plan->lacks_rights;
}

size_t monitor_cgroup_count(const struct cgperf_monitor *monitor)
{
    return monitor->selection ? monitor->selection->count : 0;
}

bool host_can_count(const char *event)
{
    CLEAR(notes_clear) struct notes notes = { 0 };
    AUTO(plan_free) struct plan *plan = NULL;

    return plan_new(event, NULL, &notes, &plan) == 0 && plan->counters.count;
}
