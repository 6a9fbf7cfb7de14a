/* Frames of the processes in a cgroup and below it, from /proc. */
#pragma once

#include <limits.h>

#include "base/map.h"
#include "frame/frame.h"

/* Zeroed, it is closed. */
struct processes {
    char folder[2 * PATH_MAX];
    struct map last; /* by the rows' targets */
    uint64_t read_time;
    struct cgperf_frame frame;
};

int processes_open(struct processes *processes, const char *cgroup);
void processes_close(struct processes *processes);

/* Fills `frame`. A process has no counts in its first interval. A cgroup that is gone has no rows.
 */
int processes_read(struct processes *processes);
