/* A profile as rows with names, the largest first. */
#pragma once

#include "sample/profile.h"
#include "sample/resolve.h"

/* What tells rows apart. Each includes those before it, but an address is not split by line. */
enum grain { BY_CONTAINER, BY_PROCESS, BY_FUNCTION, BY_LINE, BY_ADDRESS };

enum row_text {
    ROW_CGROUP,
    ROW_CONTAINER,
    ROW_PROCESS,
    ROW_SYMBOL,
    ROW_MODULE,
    ROW_SOURCE,
    ROW_DETAIL,
    ROW_CALLERS, /* the nearest first, with " < " between them */
    ROW_MAPPING,
    ROW_VARIABLE,
    ROW_LEVEL,
    ROW_TEXTS,
};

struct row {
    const struct trigger *trigger;
    const char *texts[ROW_TEXTS]; /* NULL or "" where there is none */
    uint64_t cache_line;
    bool has_cache_line;
    uint64_t samples, events, timed, latency;
    size_t first, count; /* its stacks in `members` */
};

struct rows {
    ARRAY(struct row) list; /* by event, then by share */
    const struct stack **members;
};

/* Tells rows apart by at most `callers` callers. */
int rows_build(struct rows *rows, const struct profile *profile, struct resolver *resolver,
               enum grain grain, size_t callers);
void rows_clear(struct rows *rows);

/* Gives a function's row the line that has most of its events. Reading DWARF is slow, so this is
 * left until the row is shown. */
int row_find_source(const struct rows *rows, struct row *row, struct resolver *resolver);

/* What the tracepoint was about, or NULL. */
int stack_detail(const struct stack *stack, struct resolver *resolver, const char **detail);
