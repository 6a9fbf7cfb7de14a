#include "monitor/cgroup_source.h"

#include <math.h>
#include <sys/resource.h>
#include <sys/timerfd.h>

#include "base/clock.h"
#include "base/file.h"
#include "host/cgroup_stat.h"

/* A runtime sets a cgroup up piece by piece, so missing files are looked for again: in each of the
 * first reads, and then now and then. */
enum { FIRST_READS = 5, RETRY_EVERY = 16 };

/* Twice the period at which the kernel brings memory.stat up to date. */
#define MEMORY_STAT_LAG (4 * NS_PER_SECOND)

/* Reclaim changes the memory of a cgroup that does not run, so even that is read now and then. */
#define MAX_UNREAD (10 * NS_PER_SECOND)

/* A statistic as it was read; a time of 0 means that it was not. */
struct stat_reading {
    uint64_t value, time;
};

/* For how long a cgroup has run, or waited for a CPU, since the files that count it were read. */
struct unread_time {
    uint64_t since;
    double ms;
};

struct target_stats {
    struct cgroup_stat_files files;
    struct stat_reading first[CGROUP_STATS], last[CGROUP_STATS]; /* of this interval */
    uint64_t busy_time; /* when it was last seen to have run */
    unsigned reads, ever_found;
    struct unread_time ran, waited;
    /* Only for kernels whose count leaves out the ancestors' quotas. */
    uint64_t ancestors_throttled;
    bool was_ancestor_throttled; /* in this interval */
};

struct cgroup_stats {
    struct cgperf_monitor *monitor;
    size_t slot;
    struct cgroup_stat_mounts mounts;
    unsigned wanted, explained; /* a bit for each statistic */
    int timer;
    ARRAY(int) stat_of_column;      /* or -1 */
    unsigned read_every;            /* see cgroup_source_read_seldom() */
    double resolution;              /* see cgroup_source_skip_quiet() */
    struct map throttled_ancestors; /* a cache for one reading of all targets */
    bool knows_host_kills;
    uint64_t host_oom_kills;
    unsigned reads_since_oom; /* a cgroup counts a kill just after the host does */
};

static int read_host_oom_kills(uint64_t *kills)
{
    return file_read_keyed(AT_FDCWD, "/proc/vmstat", "oom_kill", kills);
}

static int stats_open(struct cgperf_monitor *monitor, size_t slot, void **self)
{
    struct cgroup_stats *stats = *self = calloc(1, sizeof *stats);
    struct rlimit limit = { 0 };

    if (!stats)
        return fail_memory();
    *stats = (struct cgroup_stats){ .monitor = monitor, .slot = slot, .timer = -1 };
    /* Half of the descriptors are left to the rest of the program. */
    getrlimit(RLIMIT_NOFILE, &limit);
    cgroup_stat_mounts_open(&stats->mounts, MIN(limit.rlim_cur, INT_MAX) / 2);
    for (size_t column = 0; column < monitor->plan->column_sources.count; column++) {
        const struct quantity_type *type =
            &quantities[monitor->plan->frame.columns.at[column].quantity];
        int stat = monitor->plan->column_sources.at[column].class == EVENT_CGROUP
                       ? (int)cgroup_stat_of_event(type->events[0])
                       : -1;

        if (stat == CGROUP_STATS)
            return fail(ENOSYS, "no file of a cgroup has %s", type->events[0]);
        TRY(ARRAY_PUSH(stats->stat_of_column, stat));
        stats->wanted |= stat < 0 ? 0 : 1U << stat;
    }
    stats->knows_host_kills =
        stats->wanted & 1U << CGROUP_OOM_KILLS && !read_host_oom_kills(&stats->host_oom_kills);
    stats->reads_since_oom = stats->knows_host_kills ? 2 : 0;
    return 0;
}

static void stats_close(void *self)
{
    struct cgroup_stats *stats = self;

    cgroup_stat_mounts_close(&stats->mounts);
    close_cleanup(&stats->timer);
    map_clear(&stats->throttled_ancestors);
    free(stats->stat_of_column.at);
    free(stats);
}

/* What has not run has not faulted, and memory.stat is the dearest file by far. */
static bool faults_are_unchanged(const struct target_stats *own, uint64_t now)
{
    return own->last[CGROUP_CPU_USAGE].time == now &&
           own->last[CGROUP_MEMORY_FAULTS].time > own->busy_time + MEMORY_STAT_LAG;
}

static void set_reading(struct target_stats *own, enum cgroup_stat stat, uint64_t value,
                        uint64_t now)
{
    bool was_reset = value < own->last[stat].value;

    own->ever_found |= 1U << stat;
    if (stat == CGROUP_CPU_USAGE && value != own->last[stat].value)
        own->busy_time = now;
    own->last[stat] = (struct stat_reading){ .value = value, .time = now };
    if (!own->first[stat].time || was_reset)
        own->first[stat] = own->last[stat];
}

static void read_stats(const struct cgroup_stats *stats, const struct target *target,
                       unsigned wanted, uint64_t now)
{
    struct target_stats *own = target->source_data[stats->slot];
    uint64_t values[CGROUP_STATS];
    unsigned found = cgroup_stats_read(&stats->mounts, &own->files, target->cgroup->path,
                                       wanted & stats->wanted, values);

    for (enum cgroup_stat stat = 0; stat < CGROUP_STATS; stat++)
        if (found & 1U << stat)
            set_reading(own, stat, values[stat], now);
}

/* If it returns false, the files must be read now. */
static bool stays_unread(const struct cgroup_stats *stats, struct unread_time *unread, uint64_t now)
{
    if (unread->ms < stats->resolution * stats->monitor->frame.seconds * 1000 && unread->since &&
        now < unread->since + MAX_UNREAD)
        return true;
    *unread = (struct unread_time){ .since = now };
    return false;
}

/* A bit for each statistic whose file need not be read now. */
static unsigned taken_as_unchanged(const struct cgroup_stats *stats, const struct target *target,
                                   struct target_stats *own, uint64_t now)
{
    unsigned unchanged = 0;

    if (stays_unread(stats, &own->ran, now))
        unchanged |= 1U << CGROUP_CPU_USAGE | 1U << CGROUP_CPU_SYSTEM | 1U << CGROUP_MEMORY_USAGE;
    if (stays_unread(stats, &own->waited, now))
        unchanged |= 1U << CGROUP_CPU_PRESSURE | 1U << CGROUP_CPU_THROTTLED;
    for (enum cgroup_stat stat = 0; unchanged && stat < CGROUP_STATS; stat++)
        if (!own->last[stat].time)
            unchanged &= ~(1U << stat);
    /* While the host kills nothing, no cgroup does, not even one that went before it was read. */
    if (stats->reads_since_oom > 1 && (own->last[CGROUP_OOM_KILLS].time || target->cgroup->gone))
        unchanged |= 1U << CGROUP_OOM_KILLS;
    if (stats->read_every < 2 || (own->reads + target->id) % stats->read_every == 0)
        return unchanged;
    if (own->last[CGROUP_MEMORY_USAGE].time)
        unchanged |= 1U << CGROUP_MEMORY_USAGE;
    if (own->last[CGROUP_CPU_THROTTLED].time && !own->last[CGROUP_CPU_THROTTLED].value &&
        !own->ancestors_throttled)
        unchanged |= 1U << CGROUP_CPU_THROTTLED;
    return unchanged;
}

static void check_ancestors(struct cgroup_stats *stats, const struct target *target)
{
    struct target_stats *own = target->source_data[stats->slot];
    uint64_t total = cgroup_ancestors_throttled(&stats->mounts, target->cgroup->path,
                                                &stats->throttled_ancestors);

    own->was_ancestor_throttled |= own->reads > 1 && total > own->ancestors_throttled;
    own->ancestors_throttled = total;
}

static void read_target(struct cgroup_stats *stats, const struct target *target, uint64_t now)
{
    const unsigned memory_stat = 1U << CGROUP_MEMORY_FAULTS | 1U << CGROUP_MEMORY_REFAULTS;
    struct target_stats *own = target->source_data[stats->slot];

    if (!own)
        return;
    unsigned unchanged = taken_as_unchanged(stats, target, own, now);
    for (enum cgroup_stat stat = 0; stat < CGROUP_STATS; stat++) {
        if (unchanged & 1U << stat) {
            own->first[stat].time = own->first[stat].time ?: stats->monitor->read_time - 1;
            own->last[stat].time = now;
        }
    }
    if (target->cgroup->gone) /* another cgroup may have its path by now */
        return;
    if (own->reads++ < FIRST_READS || (own->reads + target->id) % RETRY_EVERY == 0)
        own->files.missing = 0;
    read_stats(stats, target, ~memory_stat & ~unchanged, now);
    if (!stats->mounts.counts_any_quota &&
        stats->wanted & ~unchanged & ~own->files.missing & 1U << CGROUP_CPU_THROTTLED)
        check_ancestors(stats, target);
    /* On cgroup v2 the root has no file for the host's count. */
    if (own->files.missing & 1U << CGROUP_OOM_KILLS && !target->cgroup->path[1] &&
        stats->knows_host_kills)
        set_reading(own, CGROUP_OOM_KILLS, stats->host_oom_kills, now);
    if (!(stats->wanted & 1U << CGROUP_MEMORY_REFAULTS) && faults_are_unchanged(own, now))
        own->last[CGROUP_MEMORY_FAULTS].time = now;
    else
        read_stats(stats, target, memory_stat, now);
}

static int stats_add(void *self, struct target *target)
{
    struct cgroup_stats *stats = self;
    struct cgperf_monitor *monitor = stats->monitor;

    if (target->kind == TARGET_SOCKETS)
        return 0;
    if (!target->cgroup || monitor->options.cpus) {
        notes_add(&monitor->notes, "the events from cgroup files are for whole cgroups, on all "
                                   "CPUs; the cgroup / is the host");
        return 0;
    }
    struct target_stats *own = target->source_data[stats->slot] = calloc(1, sizeof *own);
    if (!own)
        return fail_memory();
    cgroup_stat_files_init(&own->files);
    if (monitor->engine == CGPERF_ENGINE_KERNEL) /* it may need every descriptor */
        stats->mounts.fd_limit = 0;
    if (!monitor->started)
        return 0;
    /* A new cgroup began at 0. Its namesake in another hierarchy may be older. */
    for (enum cgroup_stat stat = 0; stat < CGROUP_STATS && !monitor->in_add; stat++)
        if (stats->mounts.of[stat].with_perf_event)
            own->first[stat].time = monitor->read_time;
    read_target(stats, target, now_ns());
    map_clear(&stats->throttled_ancestors);
    return 0;
}

static void stats_remove(void *self, struct target *target)
{
    struct target_stats *own = TAKE(target->source_data[((struct cgroup_stats *)self)->slot]);

    if (own)
        cgroup_stat_files_close(&own->files);
    free(own);
}

static void read_targets(struct cgroup_stats *stats, uint64_t now)
{
    uint64_t kills = stats->host_oom_kills;

    if (stats->wanted & 1U << CGROUP_OOM_KILLS)
        stats->reads_since_oom =
            !read_host_oom_kills(&stats->host_oom_kills) && stats->host_oom_kills == kills
                ? MIN(stats->reads_since_oom + 1, 2)
                : 0;
    for (size_t i = 0; i < stats->monitor->targets.count; i++)
        read_target(stats, stats->monitor->targets.at[i], now);
    map_clear(&stats->throttled_ancestors);
}

/* A cgroup's files go with it. Without intervals, reading them each second saves most of a run. */
static int stats_start(void *self)
{
    struct cgroup_stats *stats = self;
    const struct itimerspec each_second = { .it_interval.tv_sec = 1, .it_value.tv_sec = 1 };

    read_targets(stats, now_ns());
    if (stats->monitor->options.interval_ms || stats->timer >= 0)
        return 0;
    stats->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (stats->timer < 0 || timerfd_settime(stats->timer, 0, &each_second, NULL))
        return fail_errno("cannot set a timer");
    return monitor_poll(stats->monitor, stats->timer);
}

static int stats_process(void *self)
{
    struct cgroup_stats *stats = self;
    uint64_t ticks;

    if (stats->timer >= 0 && read(stats->timer, &ticks, sizeof ticks) > 0)
        read_targets(stats, now_ns());
    return 0;
}

/* Its coverage is the part of the interval that lies between the two readings. */
static struct cell cell_of(const struct target_stats *own, enum cgroup_stat stat,
                           const struct column *column, uint64_t now, uint64_t span)
{
    struct stat_reading first = own->first[stat], last = own->last[stat];
    struct cell cell = { .enabled = span };

    if (own->files.missing & ~own->ever_found & 1U << stat)
        return (struct cell){ .status = CGPERF_NOT_SUPPORTED };
    if (column->kind == COLUMN_LEVEL ? last.time != now : last.time <= first.time) {
        cell.status = CGPERF_UNAVAILABLE;
    } else if (column->kind == COLUMN_LEVEL) {
        cell.value = last.value;
        cell.running = span;
    } else {
        cell.value = (double)(last.value - first.value) / (column->fractional ? NS_PER_MS : 1);
        cell.running = MIN(last.time - first.time, span);
    }
    return cell;
}

static void fill_cells(struct cgroup_stats *stats, const struct target *target,
                       struct cgperf_frame *frame)
{
    struct target_stats *own = target->source_data[stats->slot];
    struct cgperf_monitor *monitor = stats->monitor;

    for (size_t column = 0; column < monitor->plan->column_sources.count; column++) {
        int stat = stats->stat_of_column.at[column];
        struct cell *cell = frame_cell(frame, target->first_row, column);

        if (stat < 0)
            continue;
        *cell = cell_of(own, stat, &frame->columns.at[column], monitor->read_time,
                        frame->seconds * NS_PER_SECOND);
        if (stat == CGROUP_CPU_THROTTLED && own->was_ancestor_throttled && !cell->value) {
            *cell = (struct cell){ .enabled = cell->enabled, .status = CGPERF_UNAVAILABLE };
            notes_add(&monitor->notes,
                      "cpu-throttled is unavailable below a quota that is in force: only Linux 6.6 "
                      "and later count it there; `cgperf why` measures it");
        }
        for (size_t part = 1; part < target->rows; part++)
            frame_cell(frame, target->first_row + part, column)->absent = true;
        if (cell->status == CGPERF_NOT_SUPPORTED && !(stats->explained & 1U << stat)) {
            stats->explained |= 1U << stat;
            notes_add(&monitor->notes, "some cgroups have no %s, which needs %s",
                      frame->columns.at[column].name, cgroup_stat_requirement(stat));
        }
    }
}

static int read_interval(struct cgroup_stats *stats, struct cgperf_frame *frame)
{
    struct cgperf_monitor *monitor = stats->monitor;

    if (monitor->layout.parts.count > 1 && !monitor->parts_are_summed) {
        notes_add(&monitor->notes, "the events from cgroup files cannot be split by CPU");
        return 0;
    }
    read_targets(stats, monitor->read_time);
    for (size_t i = 0; i < monitor->targets.count; i++) {
        struct target_stats *own = monitor->targets.at[i]->source_data[stats->slot];

        if (!own)
            continue;
        fill_cells(stats, monitor->targets.at[i], frame);
        own->was_ancestor_throttled = false;
        for (enum cgroup_stat stat = 0; stat < CGROUP_STATS; stat++) {
            if (own->last[stat].time != monitor->read_time)
                own->last[stat].time = 0;
            own->first[stat] = own->last[stat];
        }
    }
    return 0;
}

static int stats_read(void *self, struct cgperf_frame *frame)
{
    struct cgroup_stats *stats = self;

    return stats->resolution ? 0 : read_interval(stats, frame);
}

/* Infinite where it is not known. */
static double ms_of(const struct cgperf_frame *frame, const struct target *target, int column)
{
    double ms = column < 0 ? INFINITY : 0;

    for (size_t row = 0; column >= 0 && row < target->rows; row++) {
        const struct cell *cell = frame_cell(frame, target->first_row + row, column);

        ms += cell->absent ? 0 : cell_ok(cell) ? cell->value : INFINITY;
    }
    return ms;
}

static int stats_read_last(void *self, struct cgperf_frame *frame)
{
    struct cgroup_stats *stats = self;
    int ran = frame_find_quantity(frame, Q_CPU_TIME),
        waited = frame_find_quantity(frame, Q_RUNQUEUE_WAIT);

    if (!stats->resolution)
        return 0;
    for (size_t i = 0; i < stats->monitor->targets.count; i++) {
        const struct target *target = stats->monitor->targets.at[i];
        struct target_stats *own = target->source_data[stats->slot];

        if (!own)
            continue;
        own->ran.ms += ms_of(frame, target, ran);
        own->waited.ms += ms_of(frame, target, waited);
    }
    return read_interval(stats, frame);
}

const struct source cgroup_source = {
    .classes = EVENT_CGROUP,
    .open = stats_open,
    .close = stats_close,
    .add = stats_add,
    .remove = stats_remove,
    .start = stats_start,
    .process = stats_process,
    .read = stats_read,
    .read_last = stats_read_last,
};

void cgroup_source_read_seldom(struct cgperf_monitor *monitor, unsigned intervals)
{
    struct cgroup_stats *stats = monitor_source(monitor, &cgroup_source);

    if (stats)
        stats->read_every = intervals;
}

void cgroup_source_skip_quiet(struct cgperf_monitor *monitor, double resolution)
{
    struct cgroup_stats *stats = monitor_source(monitor, &cgroup_source);

    if (stats)
        stats->resolution = resolution;
}
