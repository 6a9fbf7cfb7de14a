#include "host/container.h"

#include <stdlib.h>

struct container_index {
    int unused;
};

int container_index_new(struct container_index **index)
{
    *index = calloc(1, sizeof **index);
    return *index ? 0 : fail_memory();
}

void container_index_free(struct container_index *index)
{
    free(index);
}

void container_free(struct container *container)
{
    free(container);
}

int container_identify(struct container_index *index, struct cgroup *cgroup)
{
    (void)index, (void)cgroup;
    return 0;
}

int container_find(struct container_index *index, struct cgroup_tree *tree, const char *name,
                   cgroup_list *found)
{
    (void)index, (void)tree, (void)found;
    return fail(ENOENT, "no runtime is known that could have container '%s'", name);
}
