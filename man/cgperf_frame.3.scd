cgperf_frame(3)

# NAME

cgperf_frame_rows, cgperf_frame_columns, cgperf_frame_time,
cgperf_frame_seconds, cgperf_frame_get - read the values of a monitor's interval

# SYNOPSIS

*\#include <cgperf/frame.h>*

size_t *cgperf_frame_rows*(const struct cgperf_frame \*frame);

size_t *cgperf_frame_columns*(const struct cgperf_frame \*frame);

double *cgperf_frame_time*(const struct cgperf_frame \*frame);

double *cgperf_frame_seconds*(const struct cgperf_frame \*frame);

int *cgperf_frame_get*(const struct cgperf_frame \*frame, size_t row, size_t
column, struct cgperf_reading \*reading);

Compile and link with *pkg-config --cflags --libs cgperf*.

# DESCRIPTION

A frame comes from *cgperf_monitor_read*(3). It has *cgperf_frame_rows*() rows,
one for each target or part of a split target, and *cgperf_frame_columns*()
columns, one for each event in the order of the list. Rows come and go from frame
to frame.

*cgperf_frame_time*() returns the seconds from the monitor's start to the end of
the interval, and *cgperf_frame_seconds*() the interval's measured length.

*cgperf_frame_get*() fills in a reading. Its texts last as long as the frame, and
are "" where they do not apply. Names of cgroups, containers and threads may hold
any bytes.

```
struct cgperf_reading {
    size_t size;        /* set it to sizeof this struct */
    uint64_t target;    /* never used for another target */
    const char *scope;  /* "CPU3", "S0", "comm-tid" */
    const char *cgroup; /* as it was named, else from the root */
    const char *container;
    const char *event;  /* as it was named */
    const char *unit;
    double value;       /* NaN unless the status is CGPERF_OK */
    double coverage;    /* 0 to 1 */
    enum cgperf_status status;
    int last;           /* this is the target's last frame */
};
```

A count covers this interval alone. If the event held a counter for only a part
of the time, the count is already scaled, and _coverage_ is that part.
*libcgperf*(3) lists the statuses.

# RETURN VALUE

*cgperf_frame_get*() returns 0, or:

*-ERANGE*
	The row or column is outside the frame.

*-ENOENT*
	The event does not belong to that row, as a socket-wide one does not belong to
	a cgroup.

*-EINVAL*
	The reading's _size_ is not set.

# SEE ALSO

*libcgperf*(3), *cgperf_monitor*(3)
