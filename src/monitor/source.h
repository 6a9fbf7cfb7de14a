/* The monitor as its sources see it. It keeps the targets and lays out the frame; each source
 * fills the cells of its own class of events. */
#pragma once

#include "host/process.h"
#include "host/selection.h"
#include "monitor/monitor.h"
#include "monitor/row_layout.h"
#include "perf/plan.h"

enum { MAX_TARGETS = 65536, MAX_SOURCES = 10 };

enum target_kind {
    TARGET_CGROUP,
    TARGET_TASKS,
    TARGET_CPUS,
    TARGET_SOCKETS, /* holds the socket-wide events, where no CPU target does */
};

/* Uninterruptible sleeps in this interval, in nanoseconds. */
struct blocked_time {
    uint64_t on_io, otherwise;
    uint64_t on_queue; /* the part of `on_io` that is for room in a disk's queue */
};

struct target {
    uint64_t id;
    enum target_kind kind;
    bool gone; /* the next frame has its last rows */

    struct cgroup *cgroup; /* held; its `owner` is this target, until its last frame is done with */
    char *label;           /* the cgroup as it was typed */

    pid_list pids;
    bool processes; /* all the threads of `pids`, else just those threads */
    bool on_exec;
    char *scope; /* "comm-tid" */

    struct cpuset *cpus;

    enum cgperf_target added_as;
    char *added_name;

    struct blocked_time blocked; /* of its own tasks, from the run queue for the disks */

    /* In the frame being filled: a row for each of the layout's parts, or one for tasks. Where idle
     * parts are left out, the first row is part 0's, and `busy_parts` are those of the others. */
    size_t first_row, rows;
    ARRAY(uint16_t) busy_parts;
    void *source_data[MAX_SOURCES]; /* a source's own, at its slot */
};

struct cgperf_monitor {
    struct cgperf_monitor_options options;
    struct plan *plan;
    struct notes notes;
    struct cpuset cpus;   /* those to count on: the options', else all that are possible */
    struct cpuset online; /* of those */
    struct row_layout layout;
    struct selection *selection; /* NULL until a cgroup is asked for */
    bool has_cgroup_events;      /* a source reports each mkdir and rmdir, so no scans are needed */
    enum cgperf_engine engine;
    struct scheduler_hooks *scheduler_hooks; /* shared by the sources that use them, or NULL */
    ARRAY(struct target *) targets;
    struct cgperf_frame frame;
    bool started;
    bool parts_are_summed; /* see monitor_expect_summing() */
    bool in_add;           /* a cgroup that joins outside cgperf_monitor_add() has just been made */

    /* Not for the sources. */
    const struct source *source_types[MAX_SOURCES];
    void *sources[MAX_SOURCES]; /* NULL where that type is not open */
    int poller, interval_timer, housekeeping_timer, hotplug;
    bool housekeeping_on;
    int cgroups_error;
    uint64_t last_id, start_time, read_time, next_scan, dropped_targets;
};

/* Every call but `open`, `read` and `close` may be NULL. */
struct source {
    unsigned classes; /* it is opened if the plan has events of these */
    int (*open)(struct cgperf_monitor *monitor, size_t slot, void **self);
    void (*close)(void *self);

    /* Once, when there is a selection but before it has read any cgroup. */
    int (*expect_cgroups)(void *self);
    /* Before or after `start`. A target that is not for this source is no failure. */
    int (*add)(void *self, struct target *target);
    /* After the target's last frame, at the monitor's close, or when some source's `add` failed. */
    void (*remove)(void *self, struct target *target);
    /* What may take long, before any source starts. */
    int (*prepare)(void *self);
    /* Forgets what was counted so far. */
    int (*start)(void *self);
    /* A descriptor given to monitor_poll() may be readable. */
    int (*process)(void *self);
    /* The CPU went or came; `online` says which, and the layout has its part. */
    int (*cpu_changed)(void *self, int cpu);
    /* Takes in what was counted for cgroups that are gone: the tree is about to forget them. Comes
     * only between frames, where many have gone; `read` must do the same. */
    int (*collect)(void *self);
    /* Ends the interval. It may add targets, so it runs before the rows are laid out. */
    int (*finish)(void *self);
    /* Fills its cells, which start out as not-supported. */
    int (*read)(void *self, struct cgperf_frame *frame);
    /* The same after every source's `read`, for cells that depend on the others'. */
    int (*read_last)(void *self, struct cgperf_frame *frame);
};

/* What the source's `open` gave, or NULL if the monitor has none of its events. */
void *monitor_source(const struct cgperf_monitor *monitor, const struct source *source);

/* Makes the monitor's descriptor readable whenever `fd` is. */
int monitor_poll(struct cgperf_monitor *monitor, int fd);

/* Calls a function of every open source that has it, and returns from the caller on a failure. */
#define EACH_SOURCE(monitor, call, ...)                                        \
    for (size_t slot_ = 0; slot_ < MAX_SOURCES; slot_++)                       \
        if ((monitor)->sources[slot_] && (monitor)->source_types[slot_]->call) \
    TRY((monitor)->source_types[slot_]->call((monitor)->sources[slot_], ##__VA_ARGS__))

/* A timerfd's ticks lie on a grid from `start`, so they do not drift. A period of 0 stops it. */
int timer_start(int timer, uint64_t start, uint64_t period);

/* Wakes the monitor's caller regularly, as long as there is something to look after. */
int monitor_set_housekeeping(struct cgperf_monitor *monitor, bool wanted);

/* Whether it has a row for each of the layout's parts. */
static inline bool target_is_split(const struct cgperf_monitor *monitor,
                                   const struct target *target)
{
    return target->kind != TARGET_TASKS &&
           (target->kind != TARGET_SOCKETS || !monitor->options.cpus);
}

/* Whether it is all the CPUs of the host. */
static inline bool target_is_host(const struct cgperf_monitor *monitor, const struct target *target)
{
    return target->kind == TARGET_CPUS && !target->added_name && !monitor->options.cpus;
}
