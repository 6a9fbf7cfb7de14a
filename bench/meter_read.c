/* Times cgperf_meter_read() beside a bare read() of the same group and PAPI_read(). The contenders
 * take turns, so that a busy machine slows them alike. */
#include <cgperf/region.h>
#include <err.h>
#include <linux/perf_event.h>
#include <papi.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { ROUNDS = 101, MAX_EVENTS = 3 };

struct group {
    const char *events;
    uint32_t type;
    int count;
    uint64_t configs[MAX_EVENTS];
    const char *papi[MAX_EVENTS];
};

static const struct group groups[] = {
    { "page-faults",
      PERF_TYPE_SOFTWARE,
      1,
      { PERF_COUNT_SW_PAGE_FAULTS },
      { "perf::PAGE-FAULTS" } },
    { "task-clock,page-faults,minor-faults",
      PERF_TYPE_SOFTWARE,
      3,
      { PERF_COUNT_SW_TASK_CLOCK, PERF_COUNT_SW_PAGE_FAULTS, PERF_COUNT_SW_PAGE_FAULTS_MIN },
      { "perf::TASK-CLOCK", "perf::PAGE-FAULTS", "perf::MINOR-FAULTS" } },
    { "cycles,instructions",
      PERF_TYPE_HARDWARE,
      2,
      { PERF_COUNT_HW_CPU_CYCLES, PERF_COUNT_HW_INSTRUCTIONS },
      { "perf::CYCLES", "perf::INSTRUCTIONS" } },
};

static long reads = 5000;

static double now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

/* Nanoseconds for one `call`. The contenders give that, or 0 where they cannot run. */
#define TIME(call)                           \
    ({                                       \
        double start = now_ns();             \
        for (long n = 0; n < reads; n++)     \
            if ((call) < 0)                  \
                errx(1, "%s failed", #call); \
        (now_ns() - start) / reads;          \
    })

static double time_bare(const struct group *group)
{
    int fds[MAX_EVENTS] = { -1 }, opened = 0;
    uint64_t values[3 + MAX_EVENTS];
    double ns = 0;

    for (; opened < group->count; opened++) {
        struct perf_event_attr attr = {
            .size = sizeof attr,
            .type = group->type,
            .config = group->configs[opened],
            .disabled = !opened,
            .exclude_kernel = 1,
            .read_format =
                PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
        };
        fds[opened] = syscall(SYS_perf_event_open, &attr, 0, -1, fds[0], 0);
        if (fds[opened] < 0)
            break;
    }
    if (opened == group->count && !ioctl(fds[0], PERF_EVENT_IOC_ENABLE, 0))
        ns = TIME(read(fds[0], values, sizeof values));
    while (opened > 0)
        close(fds[--opened]);
    return ns;
}

static double time_meter(const struct group *group)
{
    struct cgperf_meter *meter;
    struct cgperf_snapshot snapshot;

    if (cgperf_meter_open(&meter, group->events, NULL) < 0)
        errx(1, "%s", cgperf_last_error());
    double ns = TIME(cgperf_meter_read(meter, &snapshot));
    cgperf_meter_close(meter);
    return ns;
}

static double time_region(const struct group *group)
{
    struct cgperf_regions *regions;

    if (cgperf_regions_open(&regions, group->events, NULL) < 0)
        errx(1, "%s", cgperf_last_error());
    cgperf_region_begin(regions, "empty");
    cgperf_region_end(regions, "empty");
    double ns = TIME(cgperf_region_begin(regions, "empty") ?: cgperf_region_end(regions, "empty"));
    cgperf_regions_close(regions);
    return ns;
}

static double time_papi(const struct group *group)
{
    int set = PAPI_NULL;
    long long values[MAX_EVENTS];
    bool works = PAPI_create_eventset(&set) == PAPI_OK;
    double ns = 0;

    for (int i = 0; i < group->count && works; i++)
        works = PAPI_add_named_event(set, group->papi[i]) == PAPI_OK;
    if (works && PAPI_start(set) == PAPI_OK) {
        ns = TIME(PAPI_read(set, values));
        PAPI_stop(set, values);
    }
    PAPI_cleanup_eventset(set);
    PAPI_destroy_eventset(&set);
    return ns;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *values)
{
    qsort(values, ROUNDS, sizeof *values, ascending);
    return values[ROUNDS / 2];
}

static void compare(const struct group *group)
{
    static const struct {
        const char *name;
        double (*time)(const struct group *group);
    } contenders[] = { { "bare read()", time_bare },
                       { "cgperf_meter_read", time_meter },
                       { "PAPI_read", time_papi },
                       { "region, begin and end", time_region } };
    enum { CONTENDERS = sizeof contenders / sizeof *contenders };
    double ns[CONTENDERS][ROUNDS], ratios[CONTENDERS][ROUNDS];

    printf("%s\n", group->events);
    if (time_bare(group) == 0) {
        puts("  this host cannot count them");
        return;
    }
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < CONTENDERS; i++) {
            ns[i][round] = contenders[i].time(group);
            ratios[i][round] = ns[i][round] / ns[0][round];
        }
    }
    for (int i = 0; i < CONTENDERS; i++)
        if (median(ns[i]) > 0)
            printf("  %-22s %8.1f ns %6.2f x\n", contenders[i].name, median(ns[i]),
                   median(ratios[i]));
        else
            printf("  %-22s does not run here\n", contenders[i].name);
}

int main(int argc, char **argv)
{
    reads = argc > 1 ? strtol(argv[1], NULL, 10) : reads;
    if (reads < 1)
        errx(2, "usage: meter-read [READS_A_ROUND]");
    if (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT)
        warnx("PAPI does not start");
    else if (PAPI_num_cmp_hwctrs(0) <= 0)
        warnx("PAPI: %s", PAPI_get_component_info(0)->disabled_reason);
    for (size_t i = 0; i < sizeof groups / sizeof *groups; i++)
        compare(&groups[i]);
    return 0;
}
