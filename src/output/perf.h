/* perf stat's own machine layouts, -x and -j, as Linux 6.12 writes them. */
#pragma once

#include <cgperf/monitor.h>

#include "frame/frame.h"

struct perf_layout {
    const char *separator; /* NULL for JSON */
    enum cgperf_split split;
    bool intervals; /* so totals are marked as a summary */
    bool cgroups;   /* every line has a cgroup field */
    bool user_only; /* perf adds :u to the names of events that it could count in user space only */
};

int perf_write(FILE *file, const struct perf_layout *layout, const struct cgperf_frame *frame,
               size_t row, size_t column);
