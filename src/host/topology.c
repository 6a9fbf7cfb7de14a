#include "host/topology.h"

#include <stdio.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/file.h"

#define CPU_DIR "/sys/devices/system/cpu"

int cpus_online(struct cpuset *cpus)
{
    return cpuset_read(AT_FDCWD, CPU_DIR "/online", cpus);
}

int cpus_possible(struct cpuset *cpus)
{
    return cpuset_read(AT_FDCWD, CPU_DIR "/possible", cpus);
}

int cpus_parse_online(const char *text, struct cpuset *cpus)
{
    struct cpuset online, asked;
    char list[256];

    TRY(cpus_online(&online));
    TRY(cpuset_parse(text, &asked));
    cpuset_format(&online, list, sizeof list);
    if (!*text)
        return fail(EINVAL, "the CPU list is empty; online are %s", list);
    CPUSET_FOREACH(cpu, &asked)
        if (!cpuset_has(&online, cpu))
            return fail(EINVAL, "bad CPU list '%s': CPU %d is not online; online are %s", text, cpu,
                        list);
    *cpus = asked;
    return 0;
}

static int l3_of(int dir)
{
    char path[64];
    int64_t level, id;

    for (int index = 0;; index++) {
        snprintf(path, sizeof path, "cache/index%d/level", index);
        if (file_read_number(dir, path, &level) < 0)
            return -1;
        snprintf(path, sizeof path, "cache/index%d/id", index);
        if (level == 3)
            return file_read_number(dir, path, &id) < 0 ? -1 : id;
    }
}

int cpu_place(int cpu, struct cpu_place *place)
{
    char path[64];
    int64_t socket, core, die = 0;

    snprintf(path, sizeof path, CPU_DIR "/cpu%d", cpu);
    AUTO_CLOSE int dir = open(path, O_PATH | O_CLOEXEC);
    if (dir < 0 || file_read_number(dir, "topology/physical_package_id", &socket) < 0 ||
        file_read_number(dir, "topology/core_id", &core) < 0)
        return fail(ENODEV, "%s has no topology: is the CPU offline?", path);
    (void)file_read_number(dir, "topology/die_id", &die); /* only some architectures have dies */
    *place = (struct cpu_place){ socket < 0 ? 0 : socket, die < 0 ? 0 : die, core, l3_of(dir) };
    return 0;
}
