/* Measures a piece of code from inside. See cgperf_meter(3).
 * One thread at a time may read a meter; any may work out values from its snapshots. */
#ifndef CGPERF_METER_H
#define CGPERF_METER_H

#include <cgperf/frame.h>

#ifdef __cplusplus
extern "C" {
#endif

struct cgperf_meter;

/* The counters at one moment. It holds no resource, and may be copied. */
struct cgperf_snapshot {
    uint64_t opaque[512];
};

enum cgperf_scope {
    CGPERF_SCOPE_THREAD,  /* the thread that opens the meter */
    CGPERF_SCOPE_PROCESS, /* all its threads, later ones too; not its child processes */
    CGPERF_SCOPE_CGROUP,
    CGPERF_SCOPE_CPU,
    CGPERF_SCOPE_SOCKET,
    CGPERF_SCOPE_SYSTEM,
};

enum {
    CGPERF_SUBTRACT_OVERHEAD = 1, /* values leave out the meter's own cost; for a thread only */
    CGPERF_NO_RDPMC = 2,          /* always ask the kernel */
};

/* Zero is every field's default. */
struct cgperf_meter_options {
    size_t size; /* sizeof this struct */
    enum cgperf_scope scope;
    int id;             /* of the CPU or socket */
    const char *cgroup; /* its path; NULL for the caller's own */
    uint64_t flags;
};

/* `events` is a list as `cgperf stat -e` takes it. With NULL it is $CGPERF_EVENTS, or else a set
 * that suits the host. An event that the host lacks is no failure: see cgperf_meter_note(). */
CGPERF_API int cgperf_meter_open(struct cgperf_meter **meter, const char *events,
                                 const struct cgperf_meter_options *options);
CGPERF_API void cgperf_meter_close(struct cgperf_meter *meter);

/* Takes no lock and allocates nothing. -ESTALE in a child of fork(), which must open its own. */
CGPERF_API int cgperf_meter_read(struct cgperf_meter *meter, struct cgperf_snapshot *snapshot);

/* An event or metric between two snapshots. -ENODATA unless its status is CGPERF_OK. */
CGPERF_API int cgperf_meter_value(const struct cgperf_meter *meter,
                                  const struct cgperf_snapshot *before,
                                  const struct cgperf_snapshot *after, const char *event,
                                  double *value);

/* The same with its status, unit, coverage and scope. It succeeds whatever the status. */
CGPERF_API int cgperf_meter_get(const struct cgperf_meter *meter,
                                const struct cgperf_snapshot *before,
                                const struct cgperf_snapshot *after, const char *event,
                                struct cgperf_reading *reading);

/* What one read adds to an event of a thread's meter, as calibrated when it was opened. */
CGPERF_API int cgperf_meter_overhead(const struct cgperf_meter *meter, const char *event,
                                     double *value);

/* The events' names, from index 0; NULL after the last. */
CGPERF_API const char *cgperf_meter_event(const struct cgperf_meter *meter, size_t index);

/* The next remark for the user (what is missing, and why), or NULL. */
CGPERF_API const char *cgperf_meter_note(struct cgperf_meter *meter);

#ifdef __cplusplus
}
#endif

#endif
