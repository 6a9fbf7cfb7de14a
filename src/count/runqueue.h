/* What runqueue.bpf.c shares with user space. */
#pragma once

#include <linux/types.h>

enum {
    MAX_FOLLOWERS = 4, /* task targets that may have one thread */
    WAIT_ANCESTORS = 3,
};

enum wait_kind {
    WAIT_OF_CGROUP,   /* `id` is the cgroup that the task was in */
    WAIT_OF_FOLLOWER, /* `id` is a follower of the task */
};

struct wait_key {
    __u64 id;
    __u32 cpu, kind;
};

struct wait_total {
    __u64 ns;
    /* The parent first: a cgroup may be gone before user space has seen it. */
    __u64 ancestors[WAIT_ANCESTORS];
};

/* No cgroup has this id. */
#define HOLDER_QUOTA (~0ULL)

struct pair_key {
    __u64 waiter, holder;
};

/* A follower is a target's id, doubled, plus 1 if it follows the task's children too. */
struct followers {
    __u64 of[MAX_FOLLOWERS];
};
