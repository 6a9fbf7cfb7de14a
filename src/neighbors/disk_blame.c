#include "neighbors/disk_blame.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"

/* A task may wait for the journal this many seconds after its last write. */
#define JOURNAL_SECONDS 10
/* How many sleeping tasks one request of the journal, or of writeback, is believed to hold up. */
#define MAX_SLEEPERS_PER_REQUEST 8
/* With less of the others' work, a neighbour is a bystander. */
#define MIN_WORK_SHARE 0.1
/* The kernel meters in slices, so one interval's rate is only within this factor of the limit. */
#define LIMIT_SPREAD 3
#define MIN_LIMIT_WAIT (5 * NS_PER_MS)
/* With requests under way for less of the time, a disk has room in its queue. */
#define MIN_BUSY 0.5

struct judgement {
    struct cgperf_frame *frame;
    const struct disk_user *users;
    const struct memory_part *parts;
    double span;                 /* the interval, in nanoseconds */
    ARRAY(struct disk_use) uses; /* the frame's, but one for each disk and user, sorted so */
    struct user_times {
        double wait;                                 /* of its `uses` */
        double loop_wait, loop_direct, backing_wait; /* of the frame's uses */
        struct disk_id backing_disk;
        bool has_use;
    } * times; /* for each user */
};

/* The uses of one disk. */
struct disk {
    const struct disk_use *first, *end;
    double work, wait;
    /* The journal's requests are the root cgroup's. */
    double journal_wait, journal_delay_share;
};

static void judgement_clear(struct judgement *judgement)
{
    free(judgement->uses.at);
    free(judgement->times);
}

static double share_of(double part, double whole)
{
    return whole > 0 ? fmin(part / whole, 1) : 0;
}

static bool is_root(const struct judgement *judgement, size_t user)
{
    return user != NO_DISK_USER && !strcmp(judgement->users[user].path, "/");
}

/* The disk whose journal the user may be waiting for, or none. */
static struct disk_id journal_disk(const struct disk_user *user)
{
    return user->seconds_since_write <= JOURNAL_SECONDS ? user->last_written
                                                        : (struct disk_id){ 0 };
}

/* A request to a loop device lasts as long as the requests that back it, and neighbours delay only
 * those. So that part of its time moves down to them, and still counts once. */
static void move_loop_time(const struct user_times *times, struct disk_use *use)
{
    struct disk_sums *sums = &use->sums;
    double factor = 1 - share_of(times->backing_wait, times->loop_wait), direct_factor = factor;

    if (use->backs_loop) {
        factor = share_of(times->loop_wait, times->backing_wait);
        direct_factor = factor * share_of(times->loop_direct, times->loop_wait);
        sums->direct_wait = sums->wait;
        sums->direct_delay = sums->delay;
    } else if (!disk_is_loop(use->disk.device)) {
        return;
    }
    sums->wait *= factor;
    sums->delay *= factor;
    sums->direct_wait *= direct_factor;
    sums->direct_delay *= direct_factor;
}

static int copy_uses(struct judgement *judgement)
{
    const struct disk_facts *facts = &judgement->frame->disks;
    const struct disk_use *end = facts->uses.at + facts->uses.count;

    for (const struct disk_use *use = facts->uses.at; use < end; use++) {
        struct user_times *times = use->user != NO_DISK_USER ? &judgement->times[use->user] : NULL;

        if (times && use->backs_loop) {
            times->backing_wait += use->sums.wait;
            times->backing_disk = use->disk;
        } else if (times && disk_is_loop(use->disk.device)) {
            times->loop_wait += use->sums.wait;
            times->loop_direct += use->sums.direct_wait;
        }
    }
    for (const struct disk_use *use = facts->uses.at; use < end; use++) {
        struct disk_use copy = *use;

        if (use->user != NO_DISK_USER) {
            move_loop_time(&judgement->times[use->user], &copy);
            judgement->times[use->user].wait += copy.sums.wait;
            judgement->times[use->user].has_use |= copy.sums.wait > 0;
        }
        TRY(ARRAY_PUSH(judgement->uses, copy));
    }
    return 0;
}

/* The disk of the use with the most time in requests, if the disks are busy; else none. */
static struct disk_id busiest_disk(const struct judgement *judgement)
{
    const struct disk_use *busiest = NULL;
    double all = 0;

    for (size_t i = 0; i < judgement->uses.count; i++) {
        all += judgement->uses.at[i].sums.wait;
        if (!busiest || judgement->uses.at[i].sums.wait > busiest->sums.wait)
            busiest = &judgement->uses.at[i];
    }
    return busiest && all >= MIN_BUSY * judgement->span ? busiest->disk : (struct disk_id){ 0 };
}

/* A user that waited for the whole interval, for the journal, for room in a queue or for its limit,
 * has completed no request. It gets an empty use of the likeliest disk, which may be none. */
static int add_uses_without_requests(struct judgement *judgement)
{
    const struct disk_id busiest = busiest_disk(judgement);

    for (size_t i = 0; i < judgement->frame->disks.users.count; i++) {
        const struct disk_user *user = &judgement->users[i];
        struct disk_use use = { .user = i, .disk = journal_disk(user) };

        if (judgement->times[i].has_use || !(user->io_sleep + user->other_sleep))
            continue;
        if (!use.disk.device && user->queue_sleep)
            use.disk = user->last_used.device ? user->last_used : busiest;
        TRY(ARRAY_PUSH(judgement->uses, use));
    }
    return 0;
}

static int by_disk_and_user(const void *a, const void *b)
{
    const struct disk_use *one = a, *other = b;

    return (one->disk.device > other->disk.device) - (one->disk.device < other->disk.device)
               ?: (one->user > other->user) - (one->user < other->user);
}

static void sort_and_merge_uses(struct judgement *judgement)
{
    struct disk_use *uses = judgement->uses.at;
    size_t last = 0;

    qsort(uses, judgement->uses.count, sizeof *uses, by_disk_and_user);
    for (size_t i = 1; i < judgement->uses.count; i++) {
        if (by_disk_and_user(&uses[last], &uses[i]))
            uses[++last] = uses[i];
        else
            disk_sums_add(&uses[last].sums, &uses[i].sums, 1);
    }
    judgement->uses.count = last + 1;
}

static int add_wait(const struct judgement *judgement, const struct disk_use *use,
                    const struct disk_id *disk, struct wait wait, double ns)
{
    if (ns <= 0)
        return 0;
    wait.waiter = judgement->users[use->user].target;
    wait.ms = ns / NS_PER_MS;
    wait.where = wait.where ?: disk->device ? disk->name : NULL;
    wait.details.device = disk->device;
    wait.details.waiter_bytes = disk_sums_bytes(&use->sums);
    TRY(frame_keep(judgement->frame, &wait.where));
    return ARRAY_PUSH(judgement->frame->waits.list, wait);
}

static bool is_near(double rate, double limit)
{
    return rate * LIMIT_SPREAD >= limit && rate <= limit * LIMIT_SPREAD;
}

/* Whether the cgroups under the limit together ran at about its rate. */
static bool is_reached(const struct judgement *judgement, const struct disk_limit *limit)
{
    double seconds = judgement->frame->seconds;
    struct disk_sums sums = { 0 };

    for (size_t i = 0; i < judgement->uses.count; i++) {
        const struct disk_use *use = &judgement->uses.at[i];

        if (use->user != NO_DISK_USER && disk_set_has(&limit->covers, use->disk.device) &&
            path_within(judgement->users[use->user].path, limit->path))
            disk_sums_add(&sums, &use->sums, 1);
    }
    for (int direction = 0; direction < DISK_DIRECTIONS; direction++)
        if (is_near(sums.bytes[direction] / seconds, limit->bytes[direction]) ||
            is_near(sums.requests[direction] / seconds, limit->requests[direction]))
            return true;
    return false;
}

/* The user's own or an ancestor's limit that holds it back, or NULL. Large requests pass a limit so
 * seldom that no interval shows its rate; the throttler's queue tells of those. */
static const struct disk_limit *find_limit(const struct judgement *judgement,
                                           const struct disk_use *use)
{
    const struct disk_facts *facts = &judgement->frame->disks;
    const struct disk_user *user = &judgement->users[use->user];
    uint32_t device = use->disk.device ?: user->last_used.device;
    const struct disk_limit *likeliest = NULL;

    for (size_t i = 0; i < facts->limits.count; i++) {
        const struct disk_limit *limit = &facts->limits.at[i];
        bool covers = disk_set_has(&limit->covers, device);

        if (!path_within(user->path, limit->path))
            continue;
        if (covers && is_reached(judgement, limit))
            return limit;
        if (!likeliest || (covers && !disk_set_has(&likeliest->covers, device)))
            likeliest = limit;
    }
    return user->throttled ? likeliest : NULL;
}

/* Of the limits on reads and on writes, the wait names those of the use's main direction. */
static int add_limit_wait(const struct judgement *judgement, const struct disk_use *use,
                          const struct disk_limit *limit, double ns)
{
    int direction = use->sums.bytes[DISK_WRITE] > use->sums.bytes[DISK_READ] ||
                            (isinf(limit->bytes[DISK_READ]) && isinf(limit->requests[DISK_READ]))
                        ? DISK_WRITE
                        : DISK_READ;
    double bytes = limit->bytes[direction], requests = limit->requests[direction];
    char where[DISK_ID_NAME_SIZE + PATH_MAX];

    snprintf(where, sizeof where, "%s, set on %s", limit->disk.name, limit->path);
    return add_wait(
        judgement, use, &limit->disk,
        (struct wait){ .cause = RESOURCE_OWN_DISK_LIMIT,
                       .where = where,
                       .details = { .limit_bytes = isinf(bytes) ? 0 : bytes,
                                    .limit_requests = isinf(requests) ? 0 : requests } },
        ns);
}

/* `*outside` is the use's sleep outside its requests, and becomes 0 if a limit explains it. An
 * asynchronous user has no such sleep. If it runs at its limit and has bios held there, it counts
 * as one task that waits for the `rest` of the interval. */
static int blame_limit(const struct judgement *judgement, const struct disk_use *use, double rest,
                       double *outside)
{
    const struct disk_user *user = &judgement->users[use->user];
    bool asynchronous = user->throttled && use->sums.direct_wait &&
                        disk_user_is_asynchronous(user, judgement->frame->seconds);
    double ns = asynchronous ? fmax(rest, 0) + *outside : *outside;
    const struct disk_limit *limit = ns >= MIN_LIMIT_WAIT ? find_limit(judgement, use) : NULL;

    if (!limit || (asynchronous && !is_reached(judgement, limit)))
        return 0;
    *outside = 0;
    return add_limit_wait(judgement, use, limit, ns);
}

/* A limit on the disk below a loop device holds a task up inside its requests to the loop device.
 * `*ns` is their time beyond that of the requests below, and becomes 0 if such a limit explains it.
 */
static int blame_limit_below_loop(const struct judgement *judgement, const struct disk_use *use,
                                  double *ns)
{
    struct disk_use below = *use;

    if (!disk_is_loop(use->disk.device) || *ns < MIN_LIMIT_WAIT)
        return 0;
    below.disk = judgement->times[use->user].backing_disk;
    const struct disk_limit *limit = find_limit(judgement, &below);
    return limit && !disk_is_loop(limit->disk.device)
               ? add_limit_wait(judgement, use, limit, EXCHANGE(*ns, 0))
               : 0;
}

/* Divides `*ns` among the disk's other users by their work, and leaves there what they got. */
static int blame_others(const struct judgement *judgement, const struct disk *disk,
                        const struct disk_use *use, double *ns, bool inferred)
{
    double others = disk->work - use->sums.work, total = *ns;

    *ns = 0;
    for (const struct disk_use *other = disk->first; other < disk->end && total > 0; other++) {
        double share = share_of(other->sums.work, others);

        if (other == use || other->user == NO_DISK_USER || share < MIN_WORK_SHARE)
            continue;
        const struct wait wait = { .cause = RESOURCE_DISK,
                                   .holder = judgement->users[other->user].target,
                                   .details = { .holder_bytes = disk_sums_bytes(&other->sums),
                                                .inferred = inferred } };
        *ns += share * total;
        TRY(add_wait(judgement, use, other->through.device ? &other->through : &other->disk, wait,
                     share * total));
    }
    return 0;
}

/* Of a wait for room in the queue, the share that others caused. Where a queue is short, that is
 * most of the wait, and the requests themselves are quick. */
static double crowded_share(const struct judgement *judgement, const struct disk *disk,
                            const struct disk_sums *sums)
{
    return disk->wait - sums->wait >= MIN_BUSY * judgement->span
               ? fmax(share_of(disk->work - DISK_FAIR_WORK * sums->work, disk->work), 0)
               : 0;
}

/* A task also sleeps uninterruptibly for NFS, FUSE, vfork() and mmap_lock. It can have slept for
 * this disk only while the disk was serving the journal or the task's own cgroup. */
static double longest_indirect_sleep(const struct judgement *judgement, const struct disk *disk,
                                     const struct disk_use *use, double sleep)
{
    return MAX_SLEEPERS_PER_REQUEST * fmax(sleep / judgement->span, 1) *
           (disk->journal_wait + use->sums.wait);
}

/* The user's requests tell how much of their time others caused. The same share is taken to hold
 * for its sleeps outside them: for its dirty pages, or for the journal. */
static int blame_use(const struct judgement *judgement, const struct disk *disk,
                     const struct disk_use *use)
{
    const struct disk_user *user = &judgement->users[use->user];
    const struct user_times *times = &judgement->times[use->user];
    const struct memory_part *memory = &judgement->parts[use->user];
    const struct disk_sums *sums = &use->sums;
    /* A use without requests stands for the whole user, unless a loop device's time left it. */
    double part = times->has_use ? share_of(sums->wait, times->wait) : !sums->work;
    double stall = part * disk_user_stall(user, judgement->frame->seconds);
    double in_requests = fmin(stall, sums->direct_wait) * (1 - memory->refault_share);
    double outside = stall * (1 - memory->refault_share) - in_requests;

    TRY(blame_limit(judgement, use, part * judgement->span - stall, &outside));
    TRY(blame_limit_below_loop(judgement, use, &in_requests));
    double for_room = fmin(outside, part * user->queue_sleep * (1 - memory->refault_share));
    double other_sleep = use->disk.device && journal_disk(user).device == use->disk.device
                             ? fmax(user->other_sleep - memory->other_sleep, 0)
                             : 0;
    double longest = longest_indirect_sleep(judgement, disk, use, outside + other_sleep);
    outside += fmin(other_sleep, longest);

    double delay_share = sums->direct_wait ? share_of(sums->direct_delay, sums->direct_wait)
                                           : share_of(sums->delay, sums->wait);
    double journal_share = disk->journal_delay_share * (1 - share_of(sums->work, disk->work));
    double measured = delay_share * in_requests;
    double inferred = fmax(fmax(delay_share, journal_share) * fmin(outside, for_room + longest),
                           crowded_share(judgement, disk, sums) * for_room);
    double blamed = measured + inferred;
    TRY(blame_others(judgement, disk, use, &blamed, inferred > measured));
    return add_wait(judgement, use, &use->disk, (struct wait){ .cause = RESOURCE_DISK },
                    in_requests + outside - blamed);
}

static struct disk sum_disk(const struct judgement *judgement, const struct disk_use *first,
                            const struct disk_use *end)
{
    struct disk disk = { .first = first, .end = first };

    for (; disk.end < end && disk.end->disk.device == first->disk.device; disk.end++) {
        const struct disk_sums *sums = &disk.end->sums;

        disk.work += sums->work;
        disk.wait += sums->wait;
        if (is_root(judgement, disk.end->user)) {
            disk.journal_wait = sums->direct_wait;
            disk.journal_delay_share = share_of(sums->direct_delay, sums->direct_wait);
        }
    }
    return disk;
}

int disk_blame(struct cgperf_frame *frame, const struct memory_part *parts)
{
    CLEAR(judgement_clear)
    struct judgement judgement = {
        .frame = frame,
        .users = frame->disks.users.at,
        .parts = parts,
        .span = frame->seconds * NS_PER_SECOND,
        .times = calloc(frame->disks.users.count + 1, sizeof *judgement.times),
    };

    if (!judgement.times)
        return fail_memory();
    TRY(copy_uses(&judgement));
    TRY(add_uses_without_requests(&judgement));
    if (!judgement.uses.count)
        return 0;
    sort_and_merge_uses(&judgement);
    const struct disk_use *end = judgement.uses.at + judgement.uses.count;
    for (const struct disk_use *use = judgement.uses.at; use < end;) {
        const struct disk disk = sum_disk(&judgement, use, end);

        for (; use < disk.end; use++)
            if (use->user != NO_DISK_USER && !is_root(&judgement, use->user))
                TRY(blame_use(&judgement, &disk, use));
    }
    return 0;
}
