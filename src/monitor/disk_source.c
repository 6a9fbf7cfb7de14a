#include "monitor/disk_source.h"

#include <fcntl.h>
#include <math.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "bpf/disk_engine.h"
#include "host/disk.h"
#include "monitor/ancestors.h"
#include "monitor/copying_disks.h"
#include "monitor/runqueue_source.h"

#define STACK_SCAN_PERIOD (10 * NS_PER_SECOND)
/* A target that sleeps less than this beyond its requests' time is not held back by a limit. */
#define MIN_THROTTLED_NS (5 * NS_PER_MS)

enum { MAX_ANCESTORS = 256 };

struct target_disks {
    struct disk_sums own, total; /* in this interval; the total includes the targets below it */
    bool has_uses;
    struct page_sketch cached_reads; /* its own, in this interval */
    size_t user;                     /* its index in the frame's facts, or NO_DISK_USER */
    uint64_t blkio_id;               /* of the cgroup with its path in v1's blkio hierarchy, or 0 */
    struct disk_id last_used, last_written;
    uint64_t written_at;
};

/* A target's requests on one disk in this interval. */
struct target_use {
    struct target *target; /* NULL for the cgroups that are in no target */
    struct disk_use use;
    uint32_t through;
    uint64_t work_through;
};

struct disks {
    struct cgperf_monitor *monitor;
    size_t slot;
    struct disk_engine *engine; /* NULL where the host has none */
    int io_root;                /* the io controller's mount, or -1 */
    bool io_v1, records_facts;

    struct disk_stack stack;
    owned_sums_list counts, divided; /* of the last drain */
    uint64_t drained_at, stack_scanned_at;

    /* In this interval. */
    ARRAY(struct target_use) uses;
    struct map use_indexes; /* by a hash of the target, the device and whether it backs a loop */
    ARRAY(struct disk_id) ids;
    struct map id_indexes; /* by the device that the requests name */
    bool lost, looked_for_blkio;
};

static struct target_disks *disks_of(const struct disks *disks, const struct target *target)
{
    return target && target->cgroup ? target->source_data[disks->slot] : NULL;
}

static void disks_close(void *self)
{
    struct disks *disks = self;

    disk_engine_close(disks->engine);
    close_cleanup(&disks->io_root);
    disk_stack_clear(&disks->stack);
    map_clear(&disks->use_indexes);
    map_clear(&disks->id_indexes);
    free(disks->counts.at);
    free(disks->divided.at);
    free(disks->uses.at);
    free(disks->ids.at);
    free(disks);
}

static int disks_open(struct cgperf_monitor *monitor, size_t slot, void **self)
{
    struct disks *disks = *self = calloc(1, sizeof *disks);
    struct cgroup_mount mount;

    if (!disks)
        return fail_memory();
    *disks = (struct disks){ .monitor = monitor, .slot = slot, .io_root = -1 };
    if (cgroup_mount_find("blkio", &mount) == 0) {
        disks->io_root = open(mount.path, O_PATH | O_CLOEXEC);
        disks->io_v1 = mount.v1;
    }
    int error = cgroup_mount_find("perf_event", &mount)
                    ?: disk_engine_open(mount.hierarchy, &disks->engine);
    monitor->plan->lacks_rights |= error == -EACCES;
    if (error < 0)
        notes_add(&monitor->notes, "the disk events are not supported: %s", cgperf_last_error());
    return 0;
}

static int disks_add(void *self, struct target *target)
{
    struct disks *disks = self;

    if (disks->engine && !target->cgroup && target->kind != TARGET_SOCKETS)
        notes_add(&disks->monitor->notes,
                  "the disk events are for whole cgroups; the cgroup / is the host");
    if (!target->cgroup)
        return 0;
    target->source_data[disks->slot] = calloc(1, sizeof(struct target_disks));
    return disks_of(disks, target) ? 0 : fail_memory();
}

static void disks_remove(void *self, struct target *target)
{
    struct disks *disks = self;

    for (size_t i = 0; i < disks->uses.count; i++)
        if (disks->uses.at[i].target == target)
            disks->uses.at[i].target = NULL;
    free(TAKE(target->source_data[disks->slot]));
}

static int find_copying_disks(struct disks *disks)
{
    disks->stack_scanned_at = now_ns();
    return copying_disks_update(&disks->stack, disks->engine);
}

static int disks_prepare(void *self)
{
    struct disks *disks = self;

    return disks->engine ? find_copying_disks(disks) : 0;
}

/* A sleep counts when it ends, and a task that waits for a disk may sleep through many intervals.
 * The search for such tasks walks all tasks, so it is made only if there can be one. */
static int add_long_sleeps(const struct disks *disks, double seconds)
{
    double busy = 0;

    for (size_t i = 0; i < disks->uses.count; i++)
        busy += disks->uses.at[i].use.sums.wait;
    return 2 * busy > seconds * NS_PER_SECOND || host_waits_for_io()
               ? runqueue_source_add_long_blocks(disks->monitor)
               : 0;
}

static int disks_start(void *self)
{
    struct disks *disks = self;
    const struct disk_counts *counts;

    disks->drained_at = now_ns();
    /* This begins the clock of the tasks that are asleep already. */
    if (disks->records_facts)
        TRY(add_long_sleeps(disks, INFINITY));
    return disks->engine ? disk_engine_drain(disks->engine, &counts) : 0;
}

/* Targets are looked for at the same path in blkio's hierarchy, at most once an interval. */
static const struct cgroup *find_by_blkio_id(struct disks *disks, uint64_t id)
{
    const struct cgperf_monitor *monitor = disks->monitor;
    struct stat status;

    for (size_t i = 0; i < monitor->targets.count; i++) {
        const struct target_disks *own = disks_of(disks, monitor->targets.at[i]);

        if (own && own->blkio_id == id)
            return monitor->targets.at[i]->cgroup;
    }
    if (disks->looked_for_blkio)
        return NULL;
    disks->looked_for_blkio = true;
    const struct cgroup *found = NULL;
    for (size_t i = 0; i < monitor->targets.count; i++) {
        const struct target *target = monitor->targets.at[i];
        struct target_disks *own = disks_of(disks, target);

        if (own && !fstatat(disks->io_root, cgroup_relative(target->cgroup->path), &status, 0))
            own->blkio_id = status.st_ino;
        if (own && own->blkio_id == id)
            found = target->cgroup;
    }
    return found;
}

/* The cgroup, or else its nearest ancestor that the tree has, or NULL. */
static const struct cgroup *find_cgroup(struct disks *disks, uint64_t id, bool of_blkio)
{
    const struct selection *selection = disks->monitor->selection;
    const struct cgroup *cgroup = selection && of_blkio ? find_by_blkio_id(disks, id) : NULL;

    if (!selection)
        return NULL;
    for (int up = 0; !of_blkio && id && up < MAX_ANCESTORS; up++) {
        if ((cgroup = cgroup_tree_find(&selection->tree, id)))
            break;
        id = disk_engine_parent(disks->engine, id);
    }
    return cgroup ?: cgroup_tree_find(&selection->tree, ROOT_CGROUP_ID);
}

static struct disk_id disk_id_of(uint32_t device)
{
    struct disk_id id = { .device = device };

    disk_name(device, id.name);
    return id;
}

/* The index in `ids` of the disk that users know, for a device that requests name. */
static int identify(struct disks *disks, uint32_t device)
{
    struct disk_id id = { .device = device };
    char hidden[KERNEL_DISK_NAME_SIZE];

    if (map_get(&disks->id_indexes, device))
        return MAP_TO_INDEX(map_get(&disks->id_indexes, device));
    if (!disk_name(device, id.name)) {
        disk_engine_name(disks->engine, device, hidden);
        id = disk_id_of(disk_of_hidden_path(hidden) ?: device);
    }
    TRY(ARRAY_PUSH(disks->ids, id));
    TRY(map_put(&disks->id_indexes, device, MAP_FROM_INDEX(disks->ids.count - 1)));
    return disks->ids.count - 1;
}

static int add_to_use(struct disks *disks, struct target *target, const struct owned_sums *count)
{
    bool backs_loop = count->flags & DISK_BACKS_LOOP;
    const uint64_t key[] = { target ? target->id : 0, count->device, backs_loop };
    uint64_t hash = hash_bytes(key, sizeof key);

    if (!map_get(&disks->use_indexes, hash)) {
        int id = TRY(identify(disks, count->device));

        TRY(ARRAY_PUSH(disks->uses, (struct target_use){ .target = target,
                                                         .use = { .disk = disks->ids.at[id],
                                                                  .backs_loop = backs_loop } }));
        TRY(map_put(&disks->use_indexes, hash, MAP_FROM_INDEX(disks->uses.count - 1)));
    }
    struct target_use *use = &disks->uses.at[MAP_TO_INDEX(map_get(&disks->use_indexes, hash))];
    disk_sums_add(&use->use.sums, &count->sums, 1);
    if (count->through) {
        use->through = count->through;
        use->work_through += count->sums.work;
    }
    return 0;
}

/* What backs a loop device has been counted on that device, so only the facts get it. */
static int take_count(struct disks *disks, const struct owned_sums *count)
{
    bool counts = !(count->flags & DISK_BACKS_LOOP);
    struct target *nearest = NULL;

    for (const struct cgroup *cgroup = find_cgroup(disks, count->cgroup, false); cgroup;
         cgroup = cgroup->parent) {
        struct target_disks *above = disks_of(disks, cgroup->owner);

        if (above && counts)
            disk_sums_add(&above->total, &count->sums, 1);
        if (above && counts && !nearest)
            disk_sums_add(&above->own, &count->sums, 1);
        if (above && !nearest) {
            nearest = cgroup->owner;
            above->has_uses = true;
            if (counts && count->cached_reads)
                page_sketch_merge(&above->cached_reads, count->cached_reads);
        }
    }
    return disks->records_facts ? add_to_use(disks, nearest, count) : 0;
}

/* A cgroup that the tree lacks stands at the root. */
static int add_owned_sums(struct disks *disks, const struct disk_count *count)
{
    bool of_blkio = count->key.flags & DISK_OF_BLKIO;
    const struct cgroup *cgroup = find_cgroup(disks, count->key.cgroup, of_blkio);
    int id = TRY(identify(disks, count->key.device));

    while (cgroup && !cgroup->path[0])
        cgroup = cgroup->parent;
    return ARRAY_PUSH(disks->counts,
                      (struct owned_sums){ .cgroup = cgroup ? cgroup->id : ROOT_CGROUP_ID,
                                           .path = cgroup ? cgroup->path : "/",
                                           .device = disks->ids.at[id].device,
                                           .flags = count->key.flags,
                                           .sums = count->sums,
                                           .cached_reads = &count->cached_reads });
}

static int disks_collect(void *self)
{
    struct disks *disks = self;
    const struct disk_counts *counts;
    uint64_t now = now_ns();
    bool kernel_wrote = false;

    if (!disks->engine)
        return 0;
    TRY(disk_engine_drain(disks->engine, &counts));
    disks->lost |= counts->lost;
    disks->counts.count = 0;
    for (size_t i = 0; i < counts->list.count; i++) {
        kernel_wrote |= counts->list.at[i].key.flags & DISK_KERNEL_PAGES;
        TRY(add_owned_sums(disks, &counts->list.at[i]));
    }
    TRY(disk_stack_divide(&disks->stack, &disks->counts,
                          (double)(now - disks->drained_at) / NS_PER_SECOND, &disks->divided));
    disks->drained_at = now;
    for (size_t i = 0; i < disks->divided.count; i++)
        TRY(take_count(disks, &disks->divided.at[i]));
    return kernel_wrote && now > disks->stack_scanned_at + STACK_SCAN_PERIOD
               ? find_copying_disks(disks)
               : 0;
}

static void note_last_disks(const struct disks *disks)
{
    for (size_t i = 0; i < disks->uses.count; i++) {
        const struct disk_use *use = &disks->uses.at[i].use;
        struct target_disks *own = disks_of(disks, disks->uses.at[i].target);

        if (!own || use->backs_loop)
            continue;
        if (2 * use->sums.wait > own->own.wait)
            own->last_used = use->disk;
        if (2 * use->sums.bytes[DISK_WRITE] > own->own.bytes[DISK_WRITE]) {
            own->last_written = use->disk;
            own->written_at = disks->monitor->read_time;
        }
    }
}

static int add_user(const struct disks *disks, const struct target *target,
                    struct disk_facts *facts)
{
    struct target_disks *own = disks_of(disks, target);
    const struct blocked_time *blocked = &target->blocked;

    if (!own)
        return 0;
    own->user =
        own->has_uses || blocked->on_io || blocked->otherwise ? facts->users.count : NO_DISK_USER;
    if (own->user == NO_DISK_USER)
        return 0;
    const struct disk_user user = {
        .target = target->id,
        .path = target->cgroup->path,
        .sums = own->own,
        .io_sleep = blocked->on_io,
        .queue_sleep = blocked->on_queue,
        .other_sleep = blocked->otherwise,
        .cached_reads = own->cached_reads,
        .last_used = own->last_used,
        .last_written = own->last_written,
        .seconds_since_write =
            (double)(disks->monitor->read_time - own->written_at) / NS_PER_SECOND,
    };
    return ARRAY_PUSH(facts->users, user);
}

static int add_limits(void *self, const char *path, struct cgperf_frame *frame)
{
    const struct disks *disks = self;
    io_max_list limits = { 0 };
    int error = io_max_read(disks->io_root, disks->io_v1, path, &limits);
    AUTO_FREE struct io_max *found = limits.at;

    TRY(error);
    if (limits.count)
        TRY(frame_keep(frame, &path));
    for (size_t i = 0; i < limits.count; i++) {
        struct disk_limit limit = { .path = path, .disk = disk_id_of(found[i].device) };

        limit.covers.count = disk_lower_devices(found[i].device, limit.covers.at, MAX_LOWER_DISKS);
        memcpy(limit.bytes, found[i].bytes, sizeof limit.bytes);
        memcpy(limit.requests, found[i].requests, sizeof limit.requests);
        TRY(ARRAY_PUSH(frame->disks.limits, limit));
    }
    return 0;
}

static void mark_throttled(void *self, uint64_t id)
{
    struct disks *disks = self;
    const struct cgroup *cgroup = find_cgroup(disks, id, false);

    while (cgroup && !cgroup->owner)
        cgroup = cgroup->parent;
    const struct target_disks *own = cgroup ? disks_of(disks, cgroup->owner) : NULL;
    if (own && own->user != NO_DISK_USER)
        disks->monitor->frame.disks.users.at[own->user].throttled = true;
}

/* A limit below a loop device holds a task up inside its requests. */
static bool may_be_throttled(const struct disk_user *user, double seconds)
{
    return user->io_sleep >= user->sums.direct_wait + MIN_THROTTLED_NS ||
           disk_user_is_asynchronous(user, seconds) || disk_is_loop(user->last_used.device);
}

static int record_facts(struct disks *disks, struct cgperf_frame *frame)
{
    const struct cgperf_monitor *monitor = disks->monitor;
    struct disk_facts *facts = &frame->disks;
    CLEAR(map_clear) struct map visited = { 0 };

    facts->users.count = facts->uses.count = facts->limits.count = 0;
    TRY(add_long_sleeps(disks, frame->seconds));
    note_last_disks(disks);
    for (size_t i = 0; i < monitor->targets.count; i++)
        TRY(add_user(disks, monitor->targets.at[i], facts));
    for (size_t i = 0; i < disks->uses.count; i++) {
        struct target_use *use = &disks->uses.at[i];

        use->use.user = use->target ? disks_of(disks, use->target)->user : NO_DISK_USER;
        if (2 * use->work_through > use->use.sums.work)
            use->use.through = disk_id_of(use->through);
        TRY(ARRAY_PUSH(facts->uses, use->use));
    }
    for (size_t i = 0; disks->engine && disks->io_root >= 0 && i < facts->users.count; i++)
        if (may_be_throttled(&facts->users.at[i], frame->seconds))
            TRY(ancestors_visit(facts->users.at[i].path, &visited, add_limits, disks, frame));
    return facts->limits.count ? disk_engine_list_throttled(disks->engine, mark_throttled, disks)
                               : 0;
}

static void fill(const struct disks *disks, const struct target *target, struct cgperf_frame *frame)
{
    const struct plan *plan = disks->monitor->plan;
    const struct disk_sums *sums = &disks_of(disks, target)->total;
    uint64_t span = frame->seconds * NS_PER_SECOND;

    for (size_t column = 0; column < plan->column_sources.count; column++) {
        enum quantity quantity = plan->frame.columns.at[column].quantity;

        if (plan->column_sources.at[column].class != EVENT_DISK)
            continue;
        *frame_cell(frame, target->first_row, column) = (struct cell){
            .value = quantity == Q_DISK_WAIT ? (double)sums->wait / NS_PER_MS
                                             : sums->bytes[quantity == Q_DISK_WRITE],
            .enabled = span,
            .running = disks->lost ? 0 : span,
            .status = disks->lost ? CGPERF_UNAVAILABLE : CGPERF_OK,
        };
        for (size_t part = 1; part < target->rows; part++)
            frame_cell(frame, target->first_row + part, column)->absent = true;
    }
}

static int disks_read(void *self, struct cgperf_frame *frame)
{
    struct disks *disks = self;
    struct cgperf_monitor *monitor = disks->monitor;
    bool split =
        monitor->options.cpus || (monitor->layout.parts.count > 1 && !monitor->parts_are_summed);

    TRY(disks_collect(disks));
    if (disks->lost)
        notes_add(&monitor->notes, "the disk events are unavailable: their tables overflowed");
    if (split && disks->engine && !disks->records_facts)
        notes_add(&monitor->notes, "the disk events cannot be split by CPU");
    if (disks->records_facts)
        TRY(record_facts(disks, frame));
    for (size_t i = 0; i < monitor->targets.count; i++) {
        struct target_disks *own = disks_of(disks, monitor->targets.at[i]);

        if (own && disks->engine && !split)
            fill(disks, monitor->targets.at[i], frame);
        if (own) {
            own->own = own->total = (struct disk_sums){ 0 };
            if (EXCHANGE(own->has_uses, false))
                own->cached_reads = (struct page_sketch){ 0 };
        }
        monitor->targets.at[i]->blocked = (struct blocked_time){ 0 };
    }
    disks->uses.count = disks->ids.count = 0;
    map_clear(&disks->use_indexes);
    map_clear(&disks->id_indexes);
    disks->lost = disks->looked_for_blkio = false;
    return 0;
}

const struct source disk_source = {
    .classes = EVENT_DISK,
    .open = disks_open,
    .close = disks_close,
    .add = disks_add,
    .remove = disks_remove,
    .prepare = disks_prepare,
    .start = disks_start,
    .collect = disks_collect,
    .read = disks_read,
};

void disk_source_record_facts(struct cgperf_monitor *monitor)
{
    struct disks *disks = monitor_source(monitor, &disk_source);

    if (!disks)
        return;
    disks->records_facts = true;
    monitor->frame.disks.has_requests = disks->engine;
    if (disks->engine)
        monitor->frame.waits.measured |= RESOURCE_BIT(RESOURCE_DISK);
}
