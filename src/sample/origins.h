/* The cgroup that a sample came from, and whether the user asked for it. */
#pragma once

#include "host/selection.h"

struct origins {
    struct selection *selection; /* NULL on a host without cgroups */
    bool targeted;               /* else the cgroups only label the samples */
    bool probed, ids_wrong;      /* the kernel's samples do not tell the cgroup */
    struct map unknown, held;
    cgroup_list joined; /* held; for the caller to take */
    struct notes unsaid;
};

/* Without targets, every cgroup is its own origin. Call origins_close() even if this fails. */
int origins_open(struct origins *origins, bool targeted, struct notes *notes);
void origins_close(struct origins *origins);

int origins_created(struct origins *origins, uint64_t id, const char *path);

/* Call now and then. */
int origins_update(struct origins *origins);

/* The target that holds the cgroup `id`, or NULL. It lasts until origins_close(). */
int origins_find(struct origins *origins, uint64_t id, const struct cgroup **origin);

/* From /proc; 0 if the task is gone. */
uint64_t origins_id_of_task(const struct origins *origins, pid_t tid);

/* Both take NULL, and give "" for nothing. */
const char *origin_name(const struct cgroup *origin);
const char *origin_container(const struct cgroup *origin);
