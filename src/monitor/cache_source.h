/* Cache occupancy and memory bandwidth, from resctrl. */
#pragma once

#include "monitor/source.h"

extern const struct source cache_source;

/* Holds at most this share (0 to 1) of the host's RMIDs, for the busiest cgroups; the others are
 * unavailable. Does nothing if the monitor has no such events. */
void cache_source_limit(struct cgperf_monitor *monitor, double share);
