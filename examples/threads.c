/* Four threads fill and sort arrays in named regions, and a report sums them up.
 *
 *   cc -O2 -pthread threads.c $(pkg-config --cflags --libs cgperf) -o threads
 *   ./threads
 *   CGPERF_EVENTS=branch-miss-ratio,context-switches ./threads csv >regions.csv
 *   cgperf report regions.csv
 */
#include <cgperf/region.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { THREADS = 4, BATCHES = 5, NUMBERS = 50000 };

static struct cgperf_regions *regions;

static int compare(const void *a, const void *b)
{
    unsigned left = *(const unsigned *)a, right = *(const unsigned *)b;

    return (left > right) - (left < right);
}

static void fill(unsigned *numbers, unsigned seed)
{
    CGPERF_REGION(regions, "fill");

    for (size_t i = 0; i < NUMBERS; i++)
        numbers[i] = seed = seed * 1664525 + 1013904223;
}

static void *work(void *numbers)
{
    for (unsigned batch = 0; batch < BATCHES; batch++) {
        CGPERF_REGION(regions, "batch");

        fill(numbers, batch);
        cgperf_region_begin(regions, "sort");
        qsort(numbers, NUMBERS, sizeof(unsigned), compare);
        cgperf_region_end(regions, "sort");
    }
    return NULL;
}

int main(int argc, char **argv)
{
    static unsigned numbers[THREADS][NUMBERS];
    const char *name = argc > 1 ? argv[1] : "table";
    enum cgperf_format format = !strcmp(name, "csv")    ? CGPERF_FORMAT_CSV
                                : !strcmp(name, "json") ? CGPERF_FORMAT_JSON
                                                        : CGPERF_FORMAT_TABLE;
    pthread_t threads[THREADS];

    if (cgperf_regions_open(&regions, "task-clock,page-faults,ipc", NULL) < 0) {
        fprintf(stderr, "threads: %s\n", cgperf_last_error());
        return 1;
    }
    for (int i = 0; i < THREADS; i++)
        if (pthread_create(&threads[i], NULL, work, numbers[i]))
            return 1;
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);

    for (const char *note; (note = cgperf_regions_note(regions));)
        fprintf(stderr, "threads: %s\n", note);
    int error = cgperf_regions_report(regions, stdout, format);
    if (error < 0)
        fprintf(stderr, "threads: %s\n", cgperf_last_error());
    cgperf_regions_close(regions);
    return error < 0;
}
