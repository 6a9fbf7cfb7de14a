/* What a meter's options select. */
#pragma once

#include <cgperf/meter.h>
#include <limits.h>

#include "base/cpuset.h"
#include "base/text.h"

struct scope {
    enum cgperf_scope kind;
    int cpu, socket; /* -1 for any; a CPU has its socket */
    char label[NUMBER_SIZE], socket_label[NUMBER_SIZE];
    char *cgroup; /* from the root */
    int cgroup_dir;
};

/* Call scope_clear() even after a failure. */
int scope_resolve(struct scope *scope, const struct cgperf_meter_options *options);
void scope_clear(struct scope *scope);

static inline bool scope_is_tasks(const struct scope *scope)
{
    return scope->kind == CGPERF_SCOPE_THREAD || scope->kind == CGPERF_SCOPE_PROCESS;
}

/* The online CPUs of the scope, or of all the sockets that it touches. */
int scope_cpus(const struct scope *scope, bool whole_sockets, struct cpuset *cpus);
