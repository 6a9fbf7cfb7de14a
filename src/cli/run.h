/* The span of a run: it ends with COMMAND, after a duration, or on SIGINT, SIGTERM or SIGHUP. */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/types.h>

#include "base/cpuset.h"

struct run {
    char **command;
    pid_t child; /* 0 without one, or once it is reaped */
    int signals, gate;
    uint64_t deadline;
    int status;          /* the exit status that COMMAND earned */
    struct rusage usage; /* COMMAND's */
    int signal;          /* the one that ended the run, or 0 */
    bool over;
};

/* First thing in main(): raises the limit on descriptors, and makes a closed pipe a write error.
 * COMMAND gets back what the user had. */
void run_prepare_process(void);

/* Keeps cgperf, but no COMMAND, off `cpus`, if that leaves it any. */
void run_avoid_cpus(const struct cpuset *cpus);

/* Blocks the signals and forks `command`, which may be NULL. The child waits to be started. */
int run_open(struct run *run, char **command);

/* Lets the child exec. If it cannot, this fails and `status` is 126 or 127. 0 ns: no deadline. */
int run_start(struct run *run, uint64_t duration_ns);

/* As poll() with at most 8 descriptors, but it also returns when the run is `over`. */
int run_wait(struct run *run, struct pollfd *fds, size_t count, int timeout_ms);

/* Ends a child that still runs. Returns COMMAND's exit status; 0 if it was ended here because the
 * run was over for another reason than a signal. Signals stay blocked, so clean-up can finish. */
int run_close(struct run *run);
