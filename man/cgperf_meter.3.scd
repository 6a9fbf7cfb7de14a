cgperf_meter(3)

# NAME

cgperf_meter_open, cgperf_meter_close, cgperf_meter_read, cgperf_meter_value,
cgperf_meter_get, cgperf_meter_overhead, cgperf_meter_event, cgperf_meter_note -
measure a piece of code from inside

# SYNOPSIS

*\#include <cgperf/meter.h>*

int *cgperf_meter_open*(struct cgperf_meter \*\*meter, const char \*events,
const struct cgperf_meter_options \*options);

void *cgperf_meter_close*(struct cgperf_meter \*meter);

int *cgperf_meter_read*(struct cgperf_meter \*meter, struct cgperf_snapshot
\*snapshot);

int *cgperf_meter_value*(const struct cgperf_meter \*meter, const struct
cgperf_snapshot \*before, const struct cgperf_snapshot \*after, const char
\*event, double \*value);

int *cgperf_meter_get*(const struct cgperf_meter \*meter, const struct
cgperf_snapshot \*before, const struct cgperf_snapshot \*after, const char
\*event, struct cgperf_reading \*reading);

int *cgperf_meter_overhead*(const struct cgperf_meter \*meter, const char
\*event, double \*value);

const char \**cgperf_meter_event*(const struct cgperf_meter \*meter, size_t
index);

const char \**cgperf_meter_note*(struct cgperf_meter \*meter);

Compile and link with *pkg-config --cflags --libs cgperf*.

# DESCRIPTION

*cgperf_meter_open*() starts counting _events_, a list of events and metrics as
*cgperf-stat*(1) takes it. With NULL the list is *CGPERF_EVENTS* from the
environment, or else a set that suits the host. An event that the host cannot
count does not fail the call: its status is *CGPERF_NOT_SUPPORTED*, and
*cgperf_meter_note*() returns the reasons, one a call, and then NULL. After a
failure the meter is NULL. *cgperf_meter_close*() accepts NULL.

*cgperf_meter_read*() takes a snapshot. It takes no lock and allocates nothing,
but for the two cases under NOTES. A snapshot is 4 KiB, holds no resource and may
be copied. One thread at a time may read a meter.

*cgperf_meter_value*() gives the value of _event_ between any two snapshots of
the meter. _event_ is a name from the list, another name for the same event, or
an event that a listed metric is made of. A multiplexed count is scaled.
*cgperf_meter_get*() gives the same with its status, unit, coverage and scope, in
the struct of *cgperf_frame*(3), and succeeds whatever the status. Any thread may
call these two at any time.

*cgperf_meter_overhead*() gives what one read adds to an event of a thread's
meter: the least that 32 or more empty regions counted when it was opened.

*cgperf_meter_event*() returns the names in the list, from _index_ 0, and NULL
after the last.

## Options

_options_ may be NULL. Zero is each member's default.

```
struct cgperf_meter_options {
    size_t size;             /* sizeof this struct */
    enum cgperf_scope scope;
    int id;                  /* of the CPU or socket */
    const char *cgroup;      /* NULL for the caller's own */
    uint64_t flags;
};
```

*CGPERF_SCOPE_THREAD*
	The thread that opens the meter, on whichever CPU it runs.

*CGPERF_SCOPE_PROCESS*
	All threads of the process, later ones too, but not its child processes. It
	needs Linux 5.13.

*CGPERF_SCOPE_CGROUP*
	A cgroup with its descendants.

*CGPERF_SCOPE_CPU*, *CGPERF_SCOPE_SOCKET*, *CGPERF_SCOPE_SYSTEM*
	Everything that runs on a CPU, on a socket, or on the host.

The first two work without privileges while *kernel.perf_event_paranoid* is at
most 2; at 2, hardware events count user space only. The others take root or
*CAP_PERFMON*, as memory-controller events do. Events of resctrl take root.

The flags are:

*CGPERF_SUBTRACT_OVERHEAD*
	Subtract the overhead of each read from the counts, never below 0, before
	metrics are worked out. For a thread only.

*CGPERF_NO_RDPMC*
	Always ask the kernel, even where it allows the rdpmc instruction.

# RETURN VALUE

0, or a negative errno with a reason in *cgperf_last_error*(3):

*-EINVAL*
	An unknown event or a bad option; snapshots in the wrong order, of another
	meter, or of a read that failed.

*-EACCES*
	The kernel does not let this user count in this scope.

*-ENODEV*
	The CPU or socket is offline, or does not exist.

*-ENOENT*
	The cgroup does not exist, or the meter does not measure _event_.

*-ENODATA*
	The status of _event_ is not *CGPERF_OK*, or it has no overhead. The value is
	left as it was.

*-EBUSY*
	Another thread is reading this meter. Only scopes wider than the thread
	detect that.

*-ESTALE*
	The meter was opened before *fork*(2), by the parent. A child may close it and
	open its own, and neither affects the parent.

# NOTES

Memory-controller events count for whole sockets in every scope. The _scope_ of
their readings says which: "S0", or "all sockets".

When a CPU of a cgroup's, CPU's, socket's or system's meter comes online, the
next read opens counters on it, and allocates. Spans that include that moment are
*CGPERF_UNAVAILABLE*.

A read may also allocate if it has to fetch events of resctrl for more than a
process, or runqueue-wait for more than a thread.

# EXAMPLES

```
struct cgperf_meter *meter;
struct cgperf_snapshot before, after;
double ipc;

if (cgperf_meter_open(&meter, "ipc,page-faults", NULL) < 0)
    errx(1, "%s", cgperf_last_error());
cgperf_meter_read(meter, &before);
work();
cgperf_meter_read(meter, &after);
if (cgperf_meter_value(meter, &before, &after, "ipc", &ipc) == 0)
    printf("%.2f instructions a cycle\\n", ipc);
cgperf_meter_close(meter);
```

# SEE ALSO

*libcgperf*(3), *cgperf_region*(3), *cgperf-stat*(1)
