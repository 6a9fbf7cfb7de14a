/* What the container runtimes keep on disk. Reading it needs no daemon to be well. */
#pragma once

#include "host/container.h"

enum runtime {
    RUNTIME_DOCKER = 1,
    RUNTIME_PODMAN = 2,
    RUNTIME_CONTAINERD = 4,
    RUNTIME_CRIO = 8,
};

struct container_key {
    const char *id;
    unsigned runtimes; /* those that it may belong to */
    uid_t user;        /* whose rootless runtime; 0 for the system's */
};

/* Replaces the texts and sets `named` if one of the runtimes knows the container. That none does is
 * no failure, but state that could not be read is. */
int container_read_state(struct container_index *index, struct container_key key,
                         struct container *container);

/* Whether containerd runs a task at "/NAMESPACE/ID", where the ID is any name that its user chose.
 */
bool containerd_has_task(const char *path);
