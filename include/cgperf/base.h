/* What every part of libcgperf shares. Calls return 0 or a negative errno. */
#ifndef CGPERF_BASE_H
#define CGPERF_BASE_H

#ifdef __cplusplus
extern "C" {
#endif

#define CGPERF_API __attribute__((visibility("default")))

/* A value means something only when its status is CGPERF_OK. */
enum cgperf_status {
    CGPERF_OK,
    CGPERF_NOT_COUNTED,   /* enabled, but it never got a counter */
    CGPERF_NOT_SUPPORTED, /* this host cannot measure it, for this target */
    CGPERF_UNAVAILABLE,   /* no RMID left, the hardware said so, or a ratio of nothing */
};

enum cgperf_format { CGPERF_FORMAT_TABLE, CGPERF_FORMAT_CSV, CGPERF_FORMAT_JSON };

/* "ok", "not-counted", "not-supported" or "unavailable". */
CGPERF_API const char *cgperf_status_name(enum cgperf_status status);

/* Why the calling thread's last failed call failed, in one line. Valid until its next call. */
CGPERF_API const char *cgperf_last_error(void);

CGPERF_API const char *cgperf_version(void);

#ifdef __cplusplus
}
#endif

#endif
