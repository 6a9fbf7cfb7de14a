/* The mean and spread of repeated runs. */
#pragma once

#include "frame/totals.h"

/* Zeroed, it is empty. */
struct repeats {
    struct totals sums;
    struct map targets;            /* by name: each run numbers its targets anew */
    ARRAY(struct moments) moments; /* one a cell */
    unsigned runs;
};

/* `frame` is one run's totals. All runs have the same columns. */
int repeats_add(struct repeats *repeats, const struct cgperf_frame *frame);

/* Call once, after the last run. A cell's mean is over the runs in which it was ok. */
const struct cgperf_frame *repeats_mean(struct repeats *repeats);
void repeats_clear(struct repeats *repeats);
