/* A per-container agent, as an orchestrator would have one: an event loop that prints the counts of
 * its targets at each interval, and takes orders on standard input until that ends.
 *
 *   cc -O2 agent.c $(pkg-config --cflags --libs cgperf) -o agent
 *   sudo ./agent [EVENTS [MILLISECONDS]]
 *
 *   +web         watch a container           -web         stop watching it
 *   +/some/path  watch a cgroup              +*           watch all containers, later ones too
 */
#include <cgperf/monitor.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(int result)
{
    if (result < 0) {
        fprintf(stderr, "agent: %s\n", cgperf_last_error());
        exit(1);
    }
}

/* Whoever starts a container chooses its name, so keep that from steering the terminal. */
static void put_name(const char *name)
{
    for (; *name; name++)
        putchar(*name > ' ' && *name <= '~' ? *name : '?');
}

static void print_frame(struct cgperf_monitor *monitor)
{
    const struct cgperf_frame *frame;
    struct cgperf_reading reading = { .size = sizeof reading };

    check(cgperf_monitor_read(monitor, &frame));
    for (size_t row = 0; row < cgperf_frame_rows(frame); row++) {
        for (size_t column = 0; column < cgperf_frame_columns(frame); column++) {
            if (cgperf_frame_get(frame, row, column, &reading) < 0)
                continue; /* the event does not belong to this row */
            printf("%.3f ", cgperf_frame_time(frame));
            put_name(*reading.container ? reading.container
                     : *reading.cgroup  ? reading.cgroup
                                        : reading.scope);
            if (reading.status == CGPERF_OK)
                printf(" %s %.3f", reading.event, reading.value);
            else
                printf(" %s %s", reading.event, cgperf_status_name(reading.status));
            puts(reading.last ? " last" : "");
        }
    }
}

/* Returns 0 at the end of the input. A bad order is no reason to stop watching. */
static int take_order(struct cgperf_monitor *monitor)
{
    char line[4200] = "";
    const char *name = line + 1;

    if (!fgets(line, sizeof line, stdin))
        return 0;
    line[strcspn(line, "\r\n")] = '\0';
    enum cgperf_target kind = *name == '*'   ? CGPERF_TARGET_ALL_CONTAINERS
                              : *name == '/' ? CGPERF_TARGET_CGROUP
                                             : CGPERF_TARGET_CONTAINER;
    if (kind == CGPERF_TARGET_ALL_CONTAINERS)
        name = NULL;

    if (*line != '+' && *line != '-')
        puts("error: an order is +NAME or -NAME");
    else if ((*line == '+' ? cgperf_monitor_add : cgperf_monitor_remove)(monitor, kind, name) < 0)
        printf("error: %s\n", cgperf_last_error());
    else
        puts("ok");
    return 1;
}

int main(int argc, char **argv)
{
    struct cgperf_monitor_options options = {
        .size = sizeof options,
        .interval_ms = argc > 2 ? strtoul(argv[2], NULL, 10) : 1000,
    };
    struct cgperf_monitor *monitor;

    setvbuf(stdin, NULL, _IONBF, 0); /* poll() cannot see into a buffer */
    check(cgperf_monitor_open(&monitor, argc > 1 ? argv[1] : "cpus-used,ipc,llc-mpki", &options));
    check(cgperf_monitor_start(monitor));

    struct pollfd ready[] = { { .fd = cgperf_monitor_fd(monitor), .events = POLLIN },
                              { .fd = 0, .events = POLLIN } };
    while (poll(ready, 2, -1) > 0 && (!ready[1].revents || take_order(monitor))) {
        int flags = cgperf_monitor_process(monitor);

        check(flags);
        if (flags & CGPERF_MONITOR_DUE)
            print_frame(monitor);
        for (const char *note; (note = cgperf_monitor_note(monitor));)
            fprintf(stderr, "agent: %s\n", note);
        fflush(stdout);
    }
    print_frame(monitor);
    cgperf_monitor_close(monitor);
    return 0;
}
