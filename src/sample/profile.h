/* Samples, added up as they arrive: memory grows with the distinct stacks, not with time. */
#pragma once

#include "host/cgroup_tree.h"
#include "sample/names.h"
#include "sample/space.h"
#include "sample/trigger.h"

enum { MAX_FRAMES = 256, MAX_STACKS = 1000000, CACHE_LINE = 64 };

/* Compared as bytes, so it has no padding. Texts are the profile's kept names, or NULL. */
struct stack_key {
    struct trigger *trigger;
    const struct cgroup *origin;
    const char *process, *detail, *level;
    struct place *function; /* that a tracepoint names */
    struct place *data;
    size_t cache_line;
    size_t depth;
    struct place *frames[]; /* the sampled instruction, then its callers */
};

struct stack {
    struct stack *next; /* of those with the same hash */
    uint64_t samples, events;
    uint64_t timed, latency; /* samples that had one, and their sum */
    struct stack_key key;
};

struct profile {
    struct names names;
    struct map by_hash;
    ARRAY(struct stack *) stacks;
    size_t limit;       /* past so many stacks, new ones lose their callers and addresses */
    uint64_t shortened; /* samples to which that happened */
};

int profile_add(struct profile *profile, struct spaces *spaces, struct process *process,
                struct trigger *trigger, const struct cgroup *origin, const struct sample *sample);
void profile_clear(struct profile *profile);
