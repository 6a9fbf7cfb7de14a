/* The events that come from a cgroup's own files: throttling, pressure, and memory. */
#pragma once

#include "monitor/source.h"

extern const struct source cgroup_source;

/* Reads the memory in use, and the throttling of a cgroup that was never throttled, only in one of
 * that many intervals. Until then they are taken to be as they were. */
void cgroup_source_read_seldom(struct cgperf_monitor *monitor, unsigned intervals);

/* Leaves a cgroup's CPU files and its memory in use unread for up to 10 s, while it has run, or
 * waited, for less than `resolution` of one interval since they were read. Its times in those files
 * cannot have grown by more. They count in the interval in which they are read. */
void cgroup_source_skip_quiet(struct cgperf_monitor *monitor, double resolution);
