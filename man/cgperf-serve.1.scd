cgperf-serve(1)

# NAME

cgperf-serve - export every container's counters to Prometheus

# SYNOPSIS

*cgperf serve* [_OPTION_...] [*--* _COMMAND_...]

# DESCRIPTION

Measures its targets once an interval, and serves the totals at */metrics* in
Prometheus's text format, under cAdvisor's names where cAdvisor has one.
*/healthz* answers 200 for as long as measuring goes on. No request changes
anything, and there is neither TLS nor authentication.

With no target it measures the whole host (_id="/"_) and every container, later
ones too. A value that was not measured is absent. Counters never fall.

It ends on SIGINT or SIGTERM, after *--duration*, with _COMMAND_, or when all
named targets are gone and have been shown for *--keep-finished*.

# OPTIONS

*-e*, *--event* _EVENT_,...
	Events and metrics as in *cgperf-stat*(1); it may be repeated. A metric
	brings its events. The default is task-clock, context-switches,
	page-faults, cycles, instructions, cache-references, cache-misses,
	llc-occupancy, mbm-total, mbm-local and runqueue-wait, as far as the host
	has them.

*--listen* _ADDRESS_:_PORT_
	The default is 127.0.0.1:9846. An IPv6 address goes in brackets. With
	port 0 the kernel chooses, and the port is said on standard error.

*-I*, *--interval* _MS_
	Measure every _MS_ milliseconds; the default is 1000. A scrape gets the
	totals up to the end of the last interval.

*--keep-finished* _TIME_
	Show the totals of a finished target for _TIME_; the default is 2m. Make
	it at least two scrape intervals.

*--max-targets* _N_
	Show at most _N_ targets; the default is 4096. Finished ones make room
	first.

*--container*, *--all-containers*, *--all-cgroups*, *--for-each-cgroup*, *-G*,
*--cgroup*, *-p*, *--pid*, *-t*, *--tid*, *-C*, *--cpu*, *-a*, *--all-cpus*,
*--duration* and *--engine* are as in *cgperf*(1). Each cgroup of *-G* gets every
event. Targets that are no cgroup are summed under _id=""_.

# EXIT STATUS

0, or that of _COMMAND_; 1 if it failed; 2 for a usage error.

# FILES

_/etc/default/cgperf_
	CGPERF_OPTIONS=... gives options to cgperf.service.

_/usr/share/cgperf_
	Prometheus rules and a Grafana dashboard, from the Debian package.

_/usr/share/doc/cgperf/docs/serve.md_
	Every metric and limit.

# EXAMPLES

```
cgperf serve --listen 0.0.0.0:9846
cgperf serve -e ipc,llc-mpki --for-each-cgroup 'system.slice/[^/]*'
curl -s 127.0.0.1:9846/metrics
```

# SEE ALSO

*cgperf*(1), *cgperf-stat*(1), *cgperf-neighbors*(1), *cgperf-doctor*(1)
