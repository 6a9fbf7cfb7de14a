#include "monitor/disk_stack.h"

#include <math.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/text.h"

/* A loop device's writes may stay in the page cache for half a minute. Some never reach a disk, as
 * they are overwritten first, and so pending bytes fade. */
#define FADE_SECONDS 30
#define FORGET_SECONDS 120
/* The rest of what a device passes on as it is may still be under way. */
#define MIN_PASSED_SHARE 0.5

/* A cgroup that has used a loop device or a copying one. */
struct upper_user {
    uint64_t cgroup;
    char *path;
    uint32_t device;
    double pending[DISK_DIRECTIONS];   /* bytes that have not been seen below */
    double seen[DISK_DIRECTIONS];      /* below, in this drain */
    double direct_share, cached_share; /* of its last writes to a copying device */
    double queued, passed; /* fading sums of its writes to that, and of its own ones below */
    double idle_seconds;
};

void disk_stack_clear(struct disk_stack *stack)
{
    for (size_t i = 0; i < stack->users.count; i++)
        free(stack->users.at[i].path);
    free(stack->users.at);
    free(stack->copying.at);
    *stack = (struct disk_stack){ 0 };
}

static void age_users(struct disk_stack *stack, double seconds)
{
    double fade = exp(-seconds / FADE_SECONDS);
    size_t kept = 0;

    for (size_t i = 0; i < stack->users.count; i++) {
        struct upper_user user = stack->users.at[i];

        user.pending[DISK_WRITE] = fmax(user.pending[DISK_WRITE] - user.seen[DISK_WRITE], 0) * fade;
        user.queued *= fade;
        user.passed *= fade;
        /* A read that has completed without a request below was served from the page cache. */
        user.pending[DISK_READ] = user.seen[DISK_READ] = user.seen[DISK_WRITE] = 0;
        user.idle_seconds += seconds;
        if (user.idle_seconds < FORGET_SECONDS)
            stack->users.at[kept++] = user;
        else
            free(user.path);
    }
    stack->users.count = kept;
}

static int add_upper_use(struct disk_stack *stack, const struct owned_sums *count)
{
    const struct disk_sums *sums = &count->sums;
    size_t i = 0;

    while (i < stack->users.count && (stack->users.at[i].cgroup != count->cgroup ||
                                      stack->users.at[i].device != count->device))
        i++;
    if (i == stack->users.count) {
        TRY(ARRAY_RESERVE(stack->users, i + 1));
        stack->users.at[i] = (struct upper_user){ .cgroup = count->cgroup,
                                                  .path = strdup(count->path),
                                                  .device = count->device };
        if (!stack->users.at[i].path)
            return fail_memory();
        stack->users.count++;
    }
    struct upper_user *user = &stack->users.at[i];
    user->idle_seconds = 0;
    user->queued += sums->bytes[DISK_WRITE];
    for (int direction = 0; direction < DISK_DIRECTIONS; direction++)
        user->pending[direction] += sums->bytes[direction];
    if (count->flags & DISK_TO_COPY && sums->wait && sums->bytes[DISK_WRITE]) {
        user->direct_share = fmin((double)sums->direct_wait / sums->wait, 1);
        user->cached_share =
            fmin((double)sums->cached_bytes[DISK_WRITE] / sums->bytes[DISK_WRITE], 1);
    }
    return 0;
}

/* The copying device that the user writes to, if `lower` is below it. Else NULL. */
static const struct copying_disk *disk_above(const struct disk_stack *stack,
                                             const struct upper_user *user, uint32_t lower)
{
    for (size_t i = 0; i < stack->copying.count; i++)
        if (stack->copying.at[i].devices.at[0] == user->device)
            return disk_set_has(&stack->copying.at[i].devices, lower) ? &stack->copying.at[i]
                                                                      : NULL;
    return NULL;
}

static void add_passed_writes(struct disk_stack *stack, const struct owned_sums *count)
{
    for (size_t i = 0; i < stack->users.count; i++) {
        struct upper_user *user = &stack->users.at[i];

        if (user->cgroup == count->cgroup && disk_above(stack, user, count->device))
            user->passed += count->sums.bytes[DISK_WRITE];
    }
}

static bool is_copied_to(const struct disk_stack *stack, const struct upper_user *user,
                         uint32_t lower)
{
    const struct copying_disk *disk = disk_above(stack, user, lower);

    return disk && (disk->is_certain || user->passed < MIN_PASSED_SHARE * user->queued);
}

/* How likely the count is to be the user's. With nothing pending, all users are equally likely. */
static double weight_of(const struct disk_stack *stack, const struct upper_user *user,
                        const struct owned_sums *count)
{
    bool is_above = count->flags & DISK_BACKS_LOOP ? disk_is_loop(user->device)
                                                   : count->flags & DISK_KERNEL_PAGES &&
                                                         is_copied_to(stack, user, count->device);

    return is_above && path_within(user->path, count->path)
               ? user->pending[count->flags & DISK_WRITES ? DISK_WRITE : DISK_READ] + 1
               : 0;
}

static struct owned_sums part_of(const struct owned_sums *count, struct upper_user *user,
                                 double share)
{
    struct owned_sums part = { .cgroup = user->cgroup,
                               .path = user->path,
                               .device = count->device,
                               .flags = count->flags & DISK_BACKS_LOOP };

    disk_sums_add(&part.sums, &count->sums, share);
    for (int direction = 0; direction < DISK_DIRECTIONS; direction++)
        user->seen[direction] += part.sums.bytes[direction];
    if (!part.flags) {
        part.through = user->device;
        part.sums.direct_wait *= user->direct_share;
        part.sums.direct_delay *= user->direct_share;
        part.sums.cached_bytes[DISK_WRITE] = part.sums.bytes[DISK_WRITE] * user->cached_share;
    }
    return part;
}

static int divide(struct disk_stack *stack, const struct owned_sums *count,
                  owned_sums_list *divided)
{
    size_t users = count->flags & (DISK_BACKS_LOOP | DISK_KERNEL_PAGES) ? stack->users.count : 0;
    double total = 0;

    for (size_t i = 0; i < users; i++)
        total += weight_of(stack, &stack->users.at[i], count);
    for (size_t i = 0; total && i < users; i++) {
        double weight = weight_of(stack, &stack->users.at[i], count);

        if (weight)
            TRY(ARRAY_PUSH(*divided, part_of(count, &stack->users.at[i], weight / total)));
    }
    if (total)
        return 0;
    TRY(ARRAY_PUSH(*divided, *count));
    divided->at[divided->count - 1].flags = 0;
    return 0;
}

int disk_stack_divide(struct disk_stack *stack, const owned_sums_list *counts, double seconds,
                      owned_sums_list *divided)
{
    divided->count = 0;
    age_users(stack, seconds);
    for (size_t i = 0; i < counts->count; i++) {
        const struct owned_sums *count = &counts->at[i];

        if (count->flags & DISK_TO_COPY ||
            (disk_is_loop(count->device) && !(count->flags & DISK_BACKS_LOOP)))
            TRY(add_upper_use(stack, count));
    }
    for (size_t i = 0; i < counts->count; i++)
        if (!(counts->at[i].flags & (DISK_TO_COPY | DISK_KERNEL_PAGES)))
            add_passed_writes(stack, &counts->at[i]);
    for (size_t i = 0; i < counts->count; i++)
        if (!(counts->at[i].flags & DISK_TO_COPY))
            TRY(divide(stack, &counts->at[i], divided));
    return 0;
}
