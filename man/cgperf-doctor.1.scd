cgperf-doctor(1)

# NAME

cgperf-doctor - say what this host can measure, why not the rest, and the fix

# SYNOPSIS

*cgperf doctor* [*--format* _FORMAT_] [*-o* _FILE_]

# DESCRIPTION

Checks permissions, counters, BPF, cgroups and resctrl. It opens the counters
and loads the programs that the other commands would, with the caller's rights,
and compares what they count with known work. It mounts, creates and sets
nothing.

Each check is *ok*, a *warning* (it works, with a limit), or *missing*. Where a
command or a setting helps, it follows as the fix.

# OPTIONS

*--format* table|csv|json
	CSV and JSON have a record for each check, with the fields *area*,
	*check*, *status*, *detail* and *fix*.

*-o*, *--output* _FILE_
	Write to _FILE_.

# ENVIRONMENT

*NO_COLOR*
	If not empty, no colours are used.

# EXIT STATUS

0 once the checks have run, whatever they found; 1 if the result could not be
written; 2 for a usage error.

# EXAMPLES

```
sudo cgperf doctor
cgperf doctor --format json | jq 'select(.status != "ok")'
```

# SEE ALSO

*cgperf*(1), *cgperf-containers*(7)
