/* A frame: rows (targets) by columns (events) for one interval. See cgperf_frame(3). */
#ifndef CGPERF_FRAME_H
#define CGPERF_FRAME_H

#include <cgperf/base.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct cgperf_frame;

/* Set `size` to sizeof the struct before the call. Texts are "" where they do not apply. */
struct cgperf_reading {
    size_t size;
    uint64_t target;    /* the same in every frame, and never used for another target */
    const char *scope;  /* "CPU3", "S0", "comm-tid" */
    const char *cgroup; /* as it was named, else from the root */
    const char *container;
    const char *event; /* as it was named */
    const char *unit;
    double value;    /* NaN unless the status is CGPERF_OK */
    double coverage; /* the share of the time that it held a counter, 0 to 1 */
    enum cgperf_status status;
    int last; /* the target is gone, and this is its last frame */
};

CGPERF_API size_t cgperf_frame_rows(const struct cgperf_frame *frame);
CGPERF_API size_t cgperf_frame_columns(const struct cgperf_frame *frame);

/* Seconds from the start to the end of the interval, and the interval's measured length. */
CGPERF_API double cgperf_frame_time(const struct cgperf_frame *frame);
CGPERF_API double cgperf_frame_seconds(const struct cgperf_frame *frame);

/* -ERANGE outside the frame; -ENOENT where the event does not belong to that row. */
CGPERF_API int cgperf_frame_get(const struct cgperf_frame *frame, size_t row, size_t column,
                                struct cgperf_reading *reading);

#ifdef __cplusplus
}
#endif

#endif
