/* The checks of `cgperf doctor`. Each finds out by trying, and leaves the host as it was. */
#pragma once

#include <cgperf/monitor.h>
#include <stdbool.h>

#include "base/array.h"
#include "base/error.h"
#include "frame/frame.h"

enum verdict { VERDICT_OK, VERDICT_WARNING, VERDICT_MISSING };

struct diagnosis {
    const char *area, *check;
    enum verdict verdict;
    char detail[1024];
    char fix[1024]; /* "" where all is well, or nothing helps */
};

struct checkup {
    const char *area; /* of the diagnoses that are added next */
    ARRAY(struct diagnosis) list;
};

/* `fix` may be NULL. */
void diagnose(struct checkup *checkup, const char *check, enum verdict verdict, const char *fix,
              const char *detail, ...) PRINTF(5, 6);

void check_permissions(struct checkup *checkup);
void check_counters(struct checkup *checkup);
void check_bpf(struct checkup *checkup);
void check_cgroups(struct checkup *checkup);

/* One short measurement of doctor's own work, through the monitor that every command uses. */
struct trial {
    const char *events;
    enum cgperf_target kind; /* this thread, its cgroup, or all CPUs */
    enum cgperf_engine engine;
    void (*work)(void); /* or NULL */

    struct cell result; /* of the first event */
    bool denied;
    char reason[1024]; /* why there is no result */
};

/* Whether the first event was counted. */
bool trial_run(struct trial *trial);

/* The command that gives cgperf the rights to count and to load BPF. */
const char *rights_fix(void);
