#include "cli/top/processes.h"

#include <fts.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "cli/top/gauges.h"
#include "host/cgroup_mount.h"

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum { STATE = 3, MINFLT = 10, MAJFLT = 12, UTIME = 14, STIME, THREADS = 20, START = 22, RSS = 24 };
enum { PID_BITS = 22, MAX_STAT = 4096, MAX_PROCS_BYTES = 64 << 20 };

struct stat_fields {
    uint64_t at[RSS + 1];
};

DEFINE_CLEANUP(FTS *, fts_close)

int processes_open(struct processes *processes, const char *cgroup)
{
    struct cgroup_mount mount;

    TRY(cgroup_mount_find("perf_event", &mount));
    snprintf(processes->folder, sizeof processes->folder, "%s%s", mount.path, cgroup);
    return 0;
}

static void forget(struct map *fields)
{
    MAP_FOREACH(slot, fields)
        free(slot->value);
    map_clear(fields);
}

void processes_close(struct processes *processes)
{
    forget(&processes->last);
    frame_clear(&processes->frame);
    *processes->folder = '\0';
}

/* The name is in parentheses, and may hold any. Returns it, or NULL. */
static const char *parse_stat(char *text, struct stat_fields *fields)
{
    char *name = strchr(text, '('), *end = strrchr(text, ')');
    size_t number = STATE;

    if (!name || !end || !end[1])
        return NULL;
    *end = '\0';
    FIELDS_FOREACH(field, end + 2, " ")
        if (number <= RSS)
            fields->at[number++] = strtoull(field, NULL, 10);
    return number > RSS ? name + 1 : NULL;
}

static void fill_cells(struct cell *cells, pid_t pid, const uint64_t *now, const uint64_t *before)
{
    double tick_ms = 1e3 / sysconf(_SC_CLK_TCK);

    cells[GAUGE_PID] = (struct cell){ .value = pid };
    cells[GAUGE_THREADS] = (struct cell){ .value = now[THREADS] };
    cells[GAUGE_MEMORY] = (struct cell){ .value = (double)now[RSS] * getpagesize() };
    if (!before) {
        cells[GAUGE_CPU].status = cells[GAUGE_SYSTEM].status = cells[GAUGE_FAULTS].status =
            CGPERF_UNAVAILABLE;
        return;
    }
    double system = (now[STIME] - before[STIME]) * tick_ms;
    cells[GAUGE_SYSTEM] = (struct cell){ .value = system };
    cells[GAUGE_CPU] = (struct cell){ .value = (now[UTIME] - before[UTIME]) * tick_ms + system };
    cells[GAUGE_FAULTS] =
        (struct cell){ .value = now[MINFLT] - before[MINFLT] + now[MAJFLT] - before[MAJFLT] };
}

static int add_process(struct processes *processes, const struct map *before, pid_t pid)
{
    AUTO_FREE struct stat_fields *fields = malloc(sizeof *fields);
    AUTO_FREE char *text = NULL;
    struct row row = { 0 };
    char path[64];

    if (!fields)
        return fail_memory();
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    if (file_read(AT_FDCWD, path, MAX_STAT, &text) < 0 || !(row.scope = parse_stat(text, fields)))
        return 0; /* it has just ended */
    row.target = fields->at[START] << PID_BITS | pid;
    if (map_get(&processes->last, row.target))
        return 0; /* it moved, or its threads are in several cgroups */

    const struct stat_fields *earlier = map_get(before, row.target);
    TRY(frame_keep(&processes->frame, &row.scope));
    int index = TRY(frame_add_row(&processes->frame, &row));
    fill_cells(frame_cell(&processes->frame, index, 0), pid, fields->at,
               earlier ? earlier->at : NULL);
    TRY(map_put(&processes->last, row.target, fields));
    (void)TAKE(fields);
    return 0;
}

static int add_cgroup(struct processes *processes, const struct map *before, const char *folder)
{
    AUTO_CLOSE int dir = open(folder, O_PATH | O_CLOEXEC);
    AUTO_FREE char *pids = NULL;

    if (dir < 0 || file_read(dir, "cgroup.procs", MAX_PROCS_BYTES, &pids) <= 0)
        return 0;
    FIELDS_FOREACH(pid, pids, "\n")
        if (*pid)
            TRY(add_process(processes, before, strtol(pid, NULL, 10)));
    return 0;
}

int processes_read(struct processes *processes)
{
    CLEAR(forget) struct map before = processes->last;
    AUTO(fts_close)
    FTS *walk = fts_open((char *[]){ processes->folder, NULL },
                         FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL);
    uint64_t now = now_ns();

    processes->last = (struct map){ 0 };
    if (!walk)
        return fail_errno("cannot list %s", processes->folder);
    frame_clear(&processes->frame);
    TRY(gauges_add_columns(&processes->frame));
    processes->frame.seconds = (double)(now - processes->read_time) / NS_PER_SECOND;
    processes->read_time = now;
    for (const FTSENT *found; (found = fts_read(walk));)
        if (found->fts_info == FTS_D)
            TRY(add_cgroup(processes, &before, found->fts_path));
    return 0;
}
