/* The library's first example, as C and as C++. It prints what an empty region
 * reads, the program's very first, while other threads fault pages as fast as they can. */
#include <cgperf/meter.h>
#include <cgperf/region.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK = 64 << 20, NEIGHBOURS = 2 };

static pthread_barrier_t started;

static void *churn(void *unused)
{
    pthread_barrier_wait(&started);
    for (int round = 0; round < 3; round++) {
        volatile char *block = (volatile char *)malloc(BLOCK);
        for (size_t i = 0; block && i < BLOCK; i += 4096)
            block[i] = 1;
        free((void *)block);
    }
    return unused;
}

static void work(void)
{
}

static int measure(void)
{
    struct cgperf_meter *meter;
    struct cgperf_snapshot before, after;
    double ipc, faults = -1;

    cgperf_meter_open(&meter, "ipc,llc-miss-ratio,page-faults", NULL);
    cgperf_meter_read(meter, &before);
    work();
    cgperf_meter_read(meter, &after);
    int error = cgperf_meter_value(meter, &before, &after, "ipc", &ipc);
    cgperf_meter_value(meter, &before, &after, "page-faults", &faults);
    cgperf_meter_close(meter);
    printf("%g\n", faults);
    return error != 0 && error != -ENODATA;
}

static void leave_early(struct cgperf_regions *regions)
{
    CGPERF_REGION(regions, "left");
#ifdef __cplusplus
    throw 1;
#endif
}

static int measure_regions(void)
{
    struct cgperf_regions *regions;
    struct cgperf_region_summary summary;

    summary.size = sizeof summary;
    cgperf_regions_open(&regions, "page-faults", NULL);
    {
        CGPERF_REGION(regions, "empty");
    }
#ifdef __cplusplus
    try {
        leave_early(regions);
    } catch (int) {
    }
#else
    leave_early(regions);
#endif
    int error = cgperf_region_get(regions, "left", "page-faults", &summary) ||
                cgperf_region_get(regions, "empty", "page-faults", &summary);
    if (!error)
        printf("%g\n", summary.total);
    cgperf_regions_close(regions);
    return error;
}

int main(void)
{
    pthread_t threads[NEIGHBOURS];

    pthread_barrier_init(&started, NULL, NEIGHBOURS + 1);
    for (int i = 0; i < NEIGHBOURS; i++)
        pthread_create(&threads[i], NULL, churn, NULL);
    pthread_barrier_wait(&started);
    int error = measure() || measure_regions();
    for (int i = 0; i < NEIGHBOURS; i++)
        pthread_join(threads[i], NULL);
    return error;
}
