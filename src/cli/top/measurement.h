/* What top measures: a monitor on its targets, and the neighbours among them. */
#pragma once

#include "cli/feed.h"
#include "cli/top/table.h"
#include "frame/view.h"

struct measurement {
    struct feed feed;
    struct cgperf_frame sums; /* the monitor's frame, with each target's L3 domains added up */
    struct notes notes;       /* of OOM kills and restarts, and of the history's gaps */
    uint64_t interval_ms;
    bool topdown;     /* it counts the top-down events, in place of the caches' */
    bool on_screen;   /* its figures are only drawn, and so need few digits */
    bool files_only;  /* it may not count, and has only the events of the cgroup files */
    bool all_cgroups; /* measurement_set_all_cgroups() has added them */

    /* In a replay, which has no monitor: see replay.h. */
    struct recorded_names names;
    struct frame_view view;
};

/* Opens and starts. 0 ms picks an interval. Close it whether or not this fails. */
int measurement_open(struct measurement *measurement, const struct targets *targets,
                     uint64_t interval_ms, bool topdown, bool on_screen);
/* Says what went wrong if `error` is negative, and returns the exit status. */
int measurement_close(struct measurement *measurement, int error);

/* Changes to or from the top-down events. Returns 1 if that worked, and the targets have new ids.
 * Returns 0 and sets the last error if it goes on as before. */
int measurement_toggle_topdown(struct measurement *measurement);

/* Adds every cgroup to the targets, or takes them away again. */
int measurement_set_all_cgroups(struct measurement *measurement, bool all_cgroups);

/* One turn of feed_next(); `input` may be NULL. Returns 1 with a frame, and then updates `table`
 * unless that is NULL. */
int measurement_next(struct measurement *measurement, struct pollfd *input, struct table *table);

/* The oldest unread remark, or NULL. */
const char *measurement_note(struct measurement *measurement);

/* "bpf engine", "cgroup files" */
const char *measurement_source(const struct measurement *measurement);

#define FILES_ONLY_NOTE "reading the cgroup files: root or CAP_PERFMON would show more"
