/* Follows CPUs that go offline and come back. The kernel stops their counters for good. */
#include <linux/netlink.h>
#include <sys/socket.h>

#include "base/text.h"
#include "monitor/internal.h"

enum { KERNEL_UEVENTS = 1 };

int hotplug_open(void)
{
    const struct sockaddr_nl address = { .nl_family = AF_NETLINK, .nl_groups = KERNEL_UEVENTS };
    AUTO_CLOSE int fd =
        socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_KOBJECT_UEVENT);

    return fd < 0 || bind(fd, (const struct sockaddr *)&address, sizeof address) ? -1 : TAKE_FD(fd);
}

void hotplug_announced(int fd, struct cpuset *changed)
{
    static const char device[] = "line@/devices/system/cpu/cpu";
    char message[128];
    ssize_t length;

    while (fd >= 0 &&
           ((length = recv(fd, message, sizeof message - 1, 0)) > 0 || errno == ENOBUFS)) {
        message[MAX(length, 0)] = '\0';
        const char *found = strstr(message, device);
        long cpu = found ? strtol(found + strlen(device), NULL, 10) : -1;
        if (cpu >= 0 && cpu < MAX_CPUS)
            cpuset_add(changed, cpu);
    }
}

int hotplug_check(struct cgperf_monitor *monitor)
{
    struct cpuset changed = { 0 }, online;

    hotplug_announced(monitor->hotplug, &changed);
    TRY(cpus_online(&online));
    cpuset_intersect(&online, &monitor->cpus);
    for (size_t i = 0; i < COUNT_OF(changed.words); i++)
        changed.words[i] = (changed.words[i] | (online.words[i] ^ monitor->online.words[i])) &
                           monitor->cpus.words[i];
    if (cpuset_next(&changed, -1) < 0)
        return 0;
    /* A CPU that is on its way up has no topology yet; its announcement will follow. */
    int error = layout_add_cpus(&monitor->layout, &online);
    if (error < 0)
        return error == -ENODEV ? 0 : error;
    monitor->online = online;
    pmus_refresh(&monitor->plan->pmus);
    CPUSET_FOREACH(cpu, &changed)
        EACH_SOURCE(monitor, cpu_changed, cpu);
    return 0;
}
