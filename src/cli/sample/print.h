/* A finished profile, in each of its forms. */
#pragma once

#include "cli/sink.h"
#include "sample/rows.h"
#include "sample/sampler.h"

struct view {
    enum grain grain;
    bool grain_given, callers, data;
    uint64_t limit; /* rows for each event; 0 for all */
    bool limit_given;
};

int print_rows(struct sampler *sampler, struct resolver *resolver, const struct view *view,
               struct sink *sink);

/* `folded` and `page` may each be NULL. */
int print_stacks(struct sampler *sampler, struct resolver *resolver, FILE *folded, FILE *page);
