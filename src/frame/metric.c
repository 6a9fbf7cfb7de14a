#include "frame/metric.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#define MIB 1048576.0
/* What a load from memory typically costs, in cycles. */
#define MISS_PENALTY 180

const struct metric metrics[] = {
    { "cpus-used", "", Q_CPU_TIME, Q_ELAPSED, 1e-3, 0, 3, "CPUs kept busy" },
    { "ghz", "GHz", Q_CYCLES, Q_CPU_TIME, 1e-6, 0, 3, "clock rate while running" },
    { "ipc", "", Q_INSTRUCTIONS, Q_CYCLES, 1, 0, 2, "instructions per cycle" },
    { "cpi", "", Q_CYCLES, Q_INSTRUCTIONS, 1, 0, 2, "cycles per instruction" },
    { "llc-miss-ratio", "", Q_LLC_MISSES, Q_LLC_REFERENCES, 1, 0, 3,
      "share of last-level cache references that miss" },
    { "llc-miss-ratio", "", Q_LLC_LOAD_MISSES, Q_LLC_LOADS, 1, 0, 3,
      "share of last-level cache loads that miss" },
    { "llc-hit-ratio", "", Q_LLC_MISSES, Q_LLC_REFERENCES, -1, 1, 3,
      "share of last-level cache references that hit" },
    { "llc-hit-ratio", "", Q_LLC_LOAD_MISSES, Q_LLC_LOADS, -1, 1, 3,
      "share of last-level cache loads that hit" },
    { "llc-mpki", "", Q_LLC_MISSES, Q_INSTRUCTIONS, 1000, 0, 3,
      "last-level cache misses per thousand instructions" },
    { "llc-mpki", "", Q_LLC_LOAD_MISSES, Q_INSTRUCTIONS, 1000, 0, 3,
      "last-level cache load misses per thousand instructions" },
    { "llc-stall-ratio", "", Q_LLC_STALLS, Q_CYCLES, 1, 0, 3,
      "share of cycles lost to last-level cache misses" },
    { "llc-stall-ratio", "estimated", Q_LLC_MISSES, Q_CYCLES, MISS_PENALTY, 0, 3,
      "share of cycles lost to last-level cache misses, estimated at 180 cycles a miss", true },
    { "branch-miss-ratio", "", Q_BRANCH_MISSES, Q_BRANCHES, 1, 0, 4,
      "share of branches that are mispredicted" },
    { "l1d-miss-ratio", "", Q_L1D_MISSES, Q_L1D_LOADS, 1, 0, 4,
      "share of first-level data loads that miss" },
    { "dtlb-miss-ratio", "", Q_DTLB_MISSES, Q_DTLB_LOADS, 1, 0, 4,
      "share of data TLB lookups that miss" },
    { "frontend-stall-ratio", "", Q_FRONTEND_STALLS, Q_CYCLES, 1, 0, 3,
      "share of cycles with no instruction to run" },
    { "backend-stall-ratio", "", Q_BACKEND_STALLS, Q_CYCLES, 1, 0, 3,
      "share of cycles waiting for data or an execution unit" },
    { "memory-read-bytes", "bytes", Q_MEMORY_READ, Q_NONE, MIB, 0, 0,
      "read through the memory controllers, by everything on the socket" },
    { "memory-write-bytes", "bytes", Q_MEMORY_WRITE, Q_NONE, MIB, 0, 0,
      "written through the memory controllers, by everything on the socket" },
    { 0 },
};

const struct metric *metric_find(const char *name)
{
    for (const struct metric *metric = metrics; metric->name; metric++)
        if (!strcasecmp(metric->name, name))
            return metric;
    return NULL;
}

const struct metric *metric_alternative(const struct metric *metric)
{
    return metric[1].name && !strcmp(metric[1].name, metric->name) ? metric + 1 : NULL;
}

bool metric_compute(const struct metric *metric, double numerator, double denominator,
                    double *value)
{
    if (metric->denominator == Q_NONE)
        denominator = 1;
    if (!(denominator > 0))
        return false;
    *value = metric->offset + metric->factor * numerator / denominator;
    if (metric->estimate)
        *value = fmin(*value, 1);
    return true;
}
