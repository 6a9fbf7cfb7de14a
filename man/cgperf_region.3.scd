cgperf_region(3)

# NAME

cgperf_regions_open, cgperf_regions_close, cgperf_region_begin,
cgperf_region_end, cgperf_region_get, cgperf_regions_report, cgperf_regions_note
- sum named regions of code over calls and threads

# SYNOPSIS

*\#include <cgperf/region.h>*

int *cgperf_regions_open*(struct cgperf_regions \*\*regions, const char
\*events, const struct cgperf_meter_options \*options);

void *cgperf_regions_close*(struct cgperf_regions \*regions);

int *cgperf_region_begin*(struct cgperf_regions \*regions, const char \*name);

int *cgperf_region_end*(struct cgperf_regions \*regions, const char \*name);

int *cgperf_region_get*(struct cgperf_regions \*regions, const char \*path,
const char \*event, struct cgperf_region_summary \*summary);

int *cgperf_regions_report*(struct cgperf_regions \*regions, FILE \*file, enum
cgperf_format format);

const char \**cgperf_regions_note*(struct cgperf_regions \*regions);

Compile and link with *pkg-config --cflags --libs cgperf*.

# DESCRIPTION

*cgperf_regions_open*() takes _events_ and _options_ as *cgperf_meter_open*(3)
does; the scope must be the thread. *CGPERF_EVENTS* in the environment takes the
place of _events_. *cgperf_regions_note*() returns remarks on what cannot be
measured, one a call, and then NULL; each is valid until the next call.

*cgperf_region_begin*() and *cgperf_region_end*() enclose one call of a region,
in any thread. Regions nest, and a region's values include those within it. A
region is known by its path, the names from the outermost on: "solve/sweep".
Every begin needs its end, even if it failed. The end's _name_ must be that of
the innermost open region, or NULL. With NULL _regions_ both do nothing, so a
program can leave measuring off.

*CGPERF_REGION*(_regions_, _name_) is a declaration that begins a region and ends
it when the block is left, by a C++ exception too, but not by *longjmp*(3).

A thread's first region opens its counters, and its end closes them. A thread
takes a lock and allocates only the first time that it enters a path, and the
regions around it do not count that.

*cgperf_region_get*() gives the sums of one event over the calls that have ended,
in all threads. Every region also has the event "wall-clock", in milliseconds.

```
struct cgperf_region_summary {
    size_t size;           /* set it to sizeof this struct */
    uint64_t calls, threads;
    double total;
    double mean, min, max; /* of one call */
    double coverage;
    const char *unit;
    enum cgperf_status status;
};
```

A metric's total comes from the totals of its events. The total of a rate is its
mean over time, and that of a level its mean over calls. A call that got no
counter is taken to be like the others, and is left out of _min_ and _max_.

*cgperf_regions_report*() writes all regions to _file_, as
*CGPERF_FORMAT_TABLE*, *CGPERF_FORMAT_CSV* or *CGPERF_FORMAT_JSON*.
*cgperf-report*(1) reads the last two. They have the columns of *cgperf-stat*(1),
with the path in *scope* and the total in *value*, and then *calls*, *threads*,
*mean*, *min*, *max* and *extent*, which marks socket-wide events. Other threads
may go on meanwhile.

No thread may use the regions during or after *cgperf_regions_close*().

# RETURN VALUE

0, or a negative errno with a reason in *cgperf_last_error*(3). Besides those of
*cgperf_meter*(3):

*-EINVAL*
	A name is empty, longer than 255 bytes, or has a slash; an end does not match
	the innermost region, which then stays open.

*-E2BIG*
	More than 10,000 paths, or more than 64 levels.

*-ECANCELED*
	The begin of this region, or of one around it, failed.

*-ENOENT*
	No call of _path_ has ended.

*-ENODATA*
	The report was written, but lacks calls whose begin or end failed.

*-ESTALE*
	The regions were opened before *fork*(2). A child may close them and open its
	own.

# EXAMPLES

```
static struct cgperf_regions *regions;

static void solve(void)
{
    CGPERF_REGION(regions, "solve");
    ...
}

cgperf_regions_open(&regions, "task-clock,ipc", NULL);
solve();
cgperf_regions_report(regions, stderr, CGPERF_FORMAT_TABLE);
cgperf_regions_close(regions);
```

# SEE ALSO

*libcgperf*(3), *cgperf_meter*(3), *cgperf-report*(1)
