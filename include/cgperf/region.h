/* Named regions of code, nested, summed over calls and threads. See cgperf_region(3). */
#ifndef CGPERF_REGION_H
#define CGPERF_REGION_H

#include <cgperf/meter.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

struct cgperf_regions;

/* Set `size` to sizeof the struct before the call. The numbers are NaN unless the status is ok. */
struct cgperf_region_summary {
    size_t size;
    uint64_t calls, threads;
    double total;          /* for a metric, worked out from the totals of its events */
    double mean, min, max; /* of one call */
    double coverage;
    const char *unit;
    enum cgperf_status status;
};

/* $CGPERF_EVENTS, if it is set, takes the place of `events`. The scope must be the thread. */
CGPERF_API int cgperf_regions_open(struct cgperf_regions **regions, const char *events,
                                   const struct cgperf_meter_options *options);
/* No thread may use the regions during or after this call. */
CGPERF_API void cgperf_regions_close(struct cgperf_regions *regions);

/* From any thread. Every begin needs its end, even if it failed. The end's `name` is checked
 * against the innermost open region, unless it is NULL. With NULL `regions`, both do nothing. */
CGPERF_API int cgperf_region_begin(struct cgperf_regions *regions, const char *name);
CGPERF_API int cgperf_region_end(struct cgperf_regions *regions, const char *name);

/* Both cover the calls that have ended, and work while other threads go on. `path` is the names
 * from the outermost region on, "solve/sweep". Every region has the event "wall-clock". */
CGPERF_API int cgperf_region_get(struct cgperf_regions *regions, const char *path,
                                 const char *event, struct cgperf_region_summary *summary);
CGPERF_API int cgperf_regions_report(struct cgperf_regions *regions, FILE *file,
                                     enum cgperf_format format);

/* The next remark for the user (what is missing, and why), or NULL. */
CGPERF_API const char *cgperf_regions_note(struct cgperf_regions *regions);

/* A region from here to the end of the block, however the block is left. */
#define CGPERF_REGION(regions, name) CGPERF_REGION_(regions, name, __COUNTER__)
#define CGPERF_REGION_(regions, name, n) CGPERF_REGION_AS_(regions, name, n)
#define CGPERF_REGION_AS_(regions, name, n)                            \
    __attribute__((cleanup(cgperf_region_leave_),                      \
                   unused)) struct cgperf_regions *cgperf_region_##n = \
        cgperf_region_enter_(regions, name)

static inline struct cgperf_regions *cgperf_region_enter_(struct cgperf_regions *regions,
                                                          const char *name)
{
    cgperf_region_begin(regions, name);
    return regions;
}

static inline void cgperf_region_leave_(struct cgperf_regions **regions)
{
    cgperf_region_end(*regions, NULL);
}

#ifdef __cplusplus
}
#endif

#endif
