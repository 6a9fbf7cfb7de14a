cgperf-cache(1)

# NAME

cgperf-cache - give cache ways and memory bandwidth to a target

# SYNOPSIS

*cgperf cache show*++
*cgperf cache set* _TARGET_... _OPTION_...++
*cgperf cache run* [_TARGET_...] _OPTION_... [*--* _COMMAND_ [_ARG_...]]++
*cgperf cache reset* [_TARGET_...]

# DESCRIPTION

Divides the L3 cache and limits memory bandwidth through resctrl. The targets
are those of *cgperf*(1); those of one command share one allocation. A thread
follows the narrowest allocation that has it.

*show*
	Draw the ways of each L3 domain and who holds them, with bandwidth limits,
	free CLOSIDs and RMIDs, and other tools' groups. This is the default.

*set*
	Allocate until *reset*, or until the target is gone, and print what the
	kernel applied. It wholly happens or changes nothing. What it does not name
	stays as an earlier *set* left it.

*run*
	Allocate to _COMMAND_ and its children until it ends. With a _TARGET_,
	allocate to that until _COMMAND_ ends, for *--duration*, or until a signal.

*reset*
	Undo what cgperf gave to _TARGET_, or to anyone, and nothing else.

# OPTIONS

*--ways* _N_
	_N_ ways of each domain's cache. cgperf chooses which.

*--size* _SIZE_
	As many ways as hold _SIZE_. K, M, G, KiB, MiB and GiB are binary; kB, MB
	and GB are decimal.

*--mask* _HEX_
	Exactly these ways.

*--exclusive*
	Take the ways from the default group, and keep other groups out.

*--bandwidth* _LIMIT_
	A share such as *30%* on Intel. A rate in each domain, such as *2GB/s*, on
	AMD and where resctrl is mounted with *mba_MBps*.

*--domain* _LIST_
	Only in the L3 domains with these ids.

*--force*
	Take threads out of another tool's control group, and move its monitoring
	groups along. If all came from one control group, they return to it.

*--dry-run*
	Print the result, and change nothing.

*--follow*
	After *set*, stay until a signal, and move the processes that enter the
	target from outside. Children inherit the allocation without it.

*--format* *table*|*csv*|*json*, *-o*, *--output* _FILE_
	How and where to print.

# EXIT STATUS

0, 1 if it failed, 2 for a usage error. *run* gives that of _COMMAND_.

# FILES

_/sys/fs/resctrl_
	Mounted if it is not. cgperf's groups are named *cgperf-*...

_/run/cgperf_
	The record of what there is to undo.

# EXAMPLES

```
cgperf cache set --container batch --ways 2 --exclusive
cgperf cache run --size 4MiB --bandwidth 30% -- ./benchmark
cgperf cache reset
```

# SEE ALSO

*cgperf*(1), *cgperf-stat*(1), *cgperf-pqos*(1), *cgperf-guard*(1)
