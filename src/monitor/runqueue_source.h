/* The `runqueue-wait` event, and who waited behind whom. */
#pragma once

#include "frame/wait.h"
#include "monitor/source.h"

extern const struct source runqueue_source;

/* From now on, each wait is also charged to the cgroups that held the CPU meanwhile. Does nothing
 * unless the monitor counts `runqueue-wait`. */
void runqueue_note_holders(struct cgperf_monitor *monitor);

/* Those of the frame that was read last, or NULL where they are not measured. */
const struct waits *runqueue_waits(const struct cgperf_monitor *monitor);
