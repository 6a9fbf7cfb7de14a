/* The one table of derived metrics. */
#pragma once

#include <stdbool.h>

#include "frame/quantity.h"

/* value = offset + factor × numerator ÷ denominator. Several rows may share a name: the first
 * whose operands are to be had is used. */
struct metric {
    const char *name, *unit;
    enum quantity numerator, denominator; /* the denominator may be Q_NONE or Q_ELAPSED */
    double factor, offset;
    int decimals; /* for people */
    const char *meaning;
    bool estimate; /* it is capped at 1, and its unit says that it is an estimate */
};

/* Ends with a row that has no name. */
extern const struct metric metrics[];

/* The first row of that name, or NULL. */
const struct metric *metric_find(const char *name);
/* The next row of the same name, or NULL. */
const struct metric *metric_alternative(const struct metric *metric);

/* False where the denominator is 0. */
bool metric_compute(const struct metric *metric, double numerator, double denominator,
                    double *value);
