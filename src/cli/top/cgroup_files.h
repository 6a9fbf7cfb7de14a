/* Frames from the kernel's own accounting in the cgroup files, which anyone may read. */
#pragma once

#include "cli/targets.h"
#include "frame/frame.h"
#include "host/selection.h"

struct cgroup_files;

int cgroup_files_open(struct cgroup_files **files, const struct targets *targets,
                      struct notes *notes);
void cgroup_files_close(struct cgroup_files *files);

struct selection *cgroup_files_selection(const struct cgroup_files *files);

/* Ends the interval and begins the next. The frame lasts until the selection changes. A cgroup's
 * first interval has no counts. */
int cgroup_files_read(struct cgroup_files *files, const struct cgperf_frame **frame);
