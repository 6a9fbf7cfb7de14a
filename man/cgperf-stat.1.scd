cgperf-stat(1)

# NAME

cgperf-stat - count events per container, process, CPU or command

# SYNOPSIS

*cgperf stat* [_OPTION_...] [_TARGET_...] [*--* _COMMAND_ [_ARG_...]]

# DESCRIPTION

Counts events for the targets of *cgperf*(1), or for all CPUs if none is given.
Results go to standard output; with a _COMMAND_, *-x* or *-j* they go to
standard error, as perf's do.

# OPTIONS

*-e*, *--event* _LIST_
	Up to 64 events and metrics: perf's generic names, _pmu_/_terms_/, r_NNN_,
	tracepoints, the CPU's own names, {groups}, the modifiers :u and :k;
	*llc-occupancy*, *mbm-total*, *mbm-local*, *mbm-remote*, *runqueue-wait*;
	and metrics such as *ipc*, *llc-miss-ratio*, *llc-mpki* and *cpus-used*.
	*default* is the set that is counted without *-e*.

*-d*, *--detailed*
	Add first- and last-level cache events. Twice adds the instruction cache and
	the TLBs, thrice prefetches.

*-I*, *--interval-print* _MS_
	Print every _MS_ milliseconds.

*--interval-count* _N_
	End after _N_ intervals.

*--summary*
	Print the totals after the intervals.

*-r*, *--repeat* _N_
	Run _N_ times, and print the mean with its standard error.

*-A*, *--no-aggr*, *--per-core*, *--per-cache*, *--per-socket*
	A row for each CPU, core, L3 domain or socket.

*--per-thread*
	A row for each thread of *-p*, *-t* or *-a*.

*-x*, *--field-separator* _SEP_
	perf's CSV layout.

*-j*, *--json-output*
	perf's JSON layout.

*--log-fd* _FD_
	Write to that descriptor.

*--append*
	Add to the file of *-o*.

*--explain*
	After the counts, say in words what they mean. Beside a machine format the
	words go to the other standard stream.

With one name, *-G* counts every event in that cgroup. Several names pair with
the events by position; an empty one (*-G* a,,b) is the whole host. An event
without a name is an error.

# EXAMPLES

```
cgperf stat --all-containers -I 1000
cgperf stat --container web -e ipc,llc-miss-ratio --duration 10s
cgperf stat --all-cgroups -I 1000 --format csv -o recording.csv
cgperf stat -r 5 -- make
```

# SEE ALSO

*cgperf*(1), *cgperf-report*(1), *cgperf-doctor*(1), *perf-stat*(1)
