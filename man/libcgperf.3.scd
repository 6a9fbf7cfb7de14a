libcgperf(3)

# NAME

cgperf_last_error, cgperf_status_name, cgperf_version - performance counters for
code regions, threads and containers

# SYNOPSIS

*\#include <cgperf/base.h>*

const char \**cgperf_status_name*(enum cgperf_status status);

const char \**cgperf_last_error*(void);

const char \**cgperf_version*(void);

Compile and link with *pkg-config --cflags --libs cgperf*.

# DESCRIPTION

libcgperf is the library behind *cgperf*(1). It has three parts:

*cgperf_meter*(3)
	Counts between two points of a program.

*cgperf_region*(3)
	Sums named regions of a program over calls and threads.

*cgperf_monitor*(3), *cgperf_frame*(3)
	Count for containers, cgroups, processes and CPUs, interval by interval.

The library never prints, exits, starts a thread or handles a signal. Its
descriptors close on exec. The headers are C11 and C++17.

## Errors

A call that fails returns a negative errno. *cgperf_last_error*() then gives one
line that says what failed, why, and what to do. The line belongs to the calling
thread, and is valid until that thread's next call.

## Statuses

Every value has a status, which *cgperf_status_name*() turns into the word that
*cgperf*(1) prints.

*CGPERF_OK*
	The value is valid. An idle target is ok, with 0.

*CGPERF_NOT_COUNTED*
	The event was enabled, but never got a hardware counter.

*CGPERF_NOT_SUPPORTED*
	This host, or this user, cannot measure it.

*CGPERF_UNAVAILABLE*
	Its source gave no value this time, or it is a ratio of nothing.

## Compatibility

A struct whose first member is _size_ must have it set to the size of the
struct, and must be zero wherever the program sets nothing. Programs and
libraries of different releases then fit together. Options that use a member
which the library lacks fail with *-E2BIG*.

*cgperf_version*() returns the release of the library, such as "0.1.0".

# SEE ALSO

*cgperf*(1), *cgperf-stat*(1), *perf_event_open*(2)
