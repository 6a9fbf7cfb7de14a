/* Disk and memory blame, on facts that describe a scene. Every frame lasts a second. */
#include "base/text.h"
#include "bpf/mix.h"
#include "helpers/unit.h"
#include "neighbors/blame.h"

#define MS 1000000ULL
#define MB 1000000ULL

enum { NOBODY, ROOT, POD, VICTIM, HOG, BYSTANDER, OUTSIDER };
static const char *const paths[] = { [ROOT] = "/",
                                     [POD] = "/pod",
                                     [VICTIM] = "/pod/victim",
                                     [HOG] = "/pod/hog",
                                     [BYSTANDER] = "/pod/bystander",
                                     [OUTSIDER] = "/outsider" };
static const struct disk_id sda = { 8 << 20, "sda" }, sdb = { 8 << 20 | 16, "sdb" },
                            loop0 = { 7 << 20, "loop0" }, dm0 = { 253 << 20, "dm-0" };

static struct cgperf_frame frame;
static struct blame blame;

static void next_frame(void)
{
    frame_clear(&frame);
    frame.seconds = 1;
    frame.disks.has_requests = true;
}

static int reset(void **state __attribute__((unused)))
{
    next_frame();
    blame_clear(&blame);
    return 0;
}

static struct disk_user *user(int target)
{
    for (size_t i = 0; i < frame.disks.users.count; i++)
        if (frame.disks.users.at[i].target == (uint64_t)target)
            return &frame.disks.users.at[i];
    assert_ok(ARRAY_PUSH(frame.disks.users,
                         (struct disk_user){ .target = target, .path = paths[target] }));
    return &frame.disks.users.at[frame.disks.users.count - 1];
}

/* Requests that the target's tasks wait for. Others' work explains `delay_ms` of their time. */
static struct disk_sums reads(uint64_t bytes, uint64_t wait_ms, uint64_t delay_ms)
{
    return (struct disk_sums){ .bytes = { bytes },
                               .requests = { 10 },
                               .work = bytes,
                               .wait = wait_ms * MS,
                               .direct_wait = wait_ms * MS,
                               .delay = delay_ms * MS,
                               .direct_delay = delay_ms * MS };
}

static void add_use(int target, struct disk_use use)
{
    struct disk_user *owner = user(target);

    use.user = owner - frame.disks.users.at;
    if (!use.backs_loop) {
        disk_sums_add(&owner->sums, &use.sums, 1);
        owner->io_sleep += use.sums.direct_wait;
    }
    assert_ok(ARRAY_PUSH(frame.disks.uses, use));
}

static void use(int target, struct disk_id disk, struct disk_sums sums)
{
    add_use(target, (struct disk_use){ .disk = disk, .sums = sums });
}

static void limit_reads(int target, struct disk_id disk, struct disk_id lower, double bytes)
{
    assert_ok(ARRAY_PUSH(frame.disks.limits,
                         (struct disk_limit){ .path = paths[target],
                                              .disk = disk,
                                              .covers = { { disk.device, lower.device }, 2 },
                                              .bytes = { bytes, INFINITY },
                                              .requests = { INFINITY, INFINITY } }));
}

static const struct wait *find(int waiter, enum resource cause, int holder)
{
    for (size_t i = 0; i < frame.waits.list.count; i++) {
        const struct wait *wait = &frame.waits.list.at[i];

        if (wait->waiter == (uint64_t)waiter && wait->cause == cause &&
            wait->holder == (uint64_t)holder)
            return wait;
    }
    return NULL;
}

/* The victim's waits, in milliseconds. RESOURCES stands for all causes and holders. */
static double waited(enum resource cause, int holder)
{
    double ms = 0;

    for (size_t i = 0; i < frame.waits.list.count; i++) {
        const struct wait *wait = &frame.waits.list.at[i];

        if (wait->waiter == VICTIM &&
            (cause == RESOURCES || (wait->cause == cause && wait->holder == (uint64_t)holder)))
            ms += wait->ms;
    }
    return ms;
}

static const char *where(enum resource cause, int holder)
{
    const struct wait *wait = find(VICTIM, cause, holder);

    return wait ? or_empty(wait->where) : "no such wait";
}

static void judge(void)
{
    assert_ok(blame_frame(&frame, &blame));
}

static void TEST(a_frame_without_facts_gets_no_waits)
{
    judge();
    assert_int_equal(frame.waits.list.count, 0);
}

static void TEST(a_delay_is_divided_by_work_and_spares_bystanders_and_other_disks)
{
    use(VICTIM, sda, reads(MB, 800, 600));
    use(HOG, sda, reads(70 * MB, 4000, 0));
    use(POD, sda, reads(25 * MB, 1000, 0));
    use(BYSTANDER, sda, reads(5 * MB, 100, 0));
    use(OUTSIDER, sdb, reads(900 * MB, 4000, 0));
    judge();
    assert_near(waited(RESOURCE_DISK, HOG), 420, 0.01);
    assert_near(waited(RESOURCE_DISK, POD), 150, 0.01);
    assert_near(waited(RESOURCE_DISK, NOBODY), 230, 0.01);
    assert_near(waited(RESOURCES, 0), 800, 0.01);
    assert_string_equal(where(RESOURCE_DISK, HOG), "sda");
}

static void TEST(asynchronous_requests_count_as_one_waiting_task)
{
    use(VICTIM, sda, reads(MB, 32000, 16000));
    user(VICTIM)->io_sleep = 0;
    use(HOG, sda, reads(100 * MB, 4000, 0));
    judge();
    assert_near(waited(RESOURCE_DISK, HOG), 500, 0.01);
    assert_near(waited(RESOURCES, 0), 1000, 0.01);
}

static void TEST(a_wait_for_a_delayed_journal_is_the_hogs)
{
    user(VICTIM)->other_sleep = 900 * MS;
    user(VICTIM)->last_written = sda;
    use(ROOT, sda, reads(0, 900, 810));
    use(HOG, sda, reads(100 * MB, 4000, 0));
    judge();
    assert_near(waited(RESOURCE_DISK, HOG), 810, 0.01);
    assert_true(find(VICTIM, RESOURCE_DISK, HOG)->details.inferred);
}

static void TEST(long_after_a_write_no_sleep_is_for_the_journal)
{
    user(VICTIM)->other_sleep = 900 * MS;
    user(VICTIM)->last_written = sda;
    user(VICTIM)->seconds_since_write = 60;
    use(ROOT, sda, reads(0, 900, 810));
    use(HOG, sda, reads(100 * MB, 4000, 0));
    judge();
    assert_near(waited(RESOURCES, 0), 0, 0);
}

static void TEST(a_sleep_for_nfs_is_not_blamed_through_one_short_request)
{
    use(VICTIM, sda, reads(4096, 2, 2));
    user(VICTIM)->last_written = sda;
    user(VICTIM)->io_sleep = user(VICTIM)->other_sleep = 450 * MS;
    use(HOG, sda, reads(100 * MB, 4000, 0));
    judge();
    assert_true(waited(RESOURCE_DISK, HOG) < 20);
}

static void TEST(a_wait_for_room_in_the_queue_needs_no_request)
{
    user(VICTIM)->io_sleep = user(VICTIM)->queue_sleep = 1000 * MS;
    use(HOG, sda, reads(100 * MB, 4000, 0));
    judge();
    assert_near(waited(RESOURCE_DISK, HOG), 1000, 0.01);
}

static void TEST(a_limit_on_a_logical_volume_holds_the_requests_below_it)
{
    use(VICTIM, sda, reads(MB, 20, 15));
    user(VICTIM)->io_sleep = 990 * MS;
    use(HOG, sda, reads(100 * MB, 4000, 0));
    limit_reads(VICTIM, dm0, sda, MB);
    judge();
    assert_near(waited(RESOURCE_OWN_DISK_LIMIT, NOBODY), 970, 0.01);
    assert_near(waited(RESOURCE_DISK, HOG), 15, 0.01);
    assert_string_equal(where(RESOURCE_OWN_DISK_LIMIT, NOBODY), "dm-0, set on /pod/victim");
}

static void TEST(a_limit_that_is_far_off_or_anothers_holds_nothing)
{
    use(VICTIM, sda, reads(MB, 20, 0));
    user(VICTIM)->io_sleep = 990 * MS;
    use(OUTSIDER, sda, reads(MB, 20, 0));
    limit_reads(VICTIM, sda, sda, 100 * MB);
    limit_reads(VICTIM, sdb, sdb, MB);
    limit_reads(OUTSIDER, sda, sda, MB);
    judge();
    assert_near(waited(RESOURCE_DISK, NOBODY), 990, 0.01);
}

static void TEST(a_large_read_in_the_throttler_needs_no_request)
{
    user(VICTIM)->io_sleep = 1000 * MS;
    user(VICTIM)->throttled = true;
    use(OUTSIDER, sda, reads(100 * MB, 4000, 0));
    limit_reads(POD, sda, sda, MB);
    judge();
    assert_near(waited(RESOURCE_OWN_DISK_LIMIT, NOBODY), 1000, 0.01);
    assert_near(waited(RESOURCES, 0), 1000, 0.01);
}

static void TEST(asynchronous_requests_wait_for_a_limit_only_while_it_holds_some)
{
    for (int throttled = 0; throttled <= 1; throttled++) {
        next_frame();
        use(VICTIM, sda, reads(MB, 20, 0));
        user(VICTIM)->io_sleep = 0;
        user(VICTIM)->throttled = throttled;
        limit_reads(VICTIM, sda, sda, MB);
        judge();
        assert_near(waited(RESOURCE_OWN_DISK_LIMIT, NOBODY), throttled * 980, 0.01);
    }
}

static void TEST(a_wait_on_a_loop_device_counts_once_and_is_blamed_below_it)
{
    use(VICTIM, loop0, reads(MB, 800, 0));
    add_use(VICTIM,
            (struct disk_use){ .disk = sda, .backs_loop = true, .sums = reads(MB, 700, 600) });
    use(HOG, sda, reads(100 * MB, 4000, 0));
    judge();
    assert_near(waited(RESOURCE_DISK, HOG), 600, 0.01);
    assert_near(waited(RESOURCES, 0), 800, 0.01);
    assert_string_equal(where(RESOURCE_DISK, HOG), "sda");
}

static void TEST(a_hog_behind_dm_crypt_is_named_with_the_device_that_can_limit_it)
{
    use(VICTIM, sda, reads(MB, 800, 600));
    add_use(HOG, (struct disk_use){ .disk = sda, .through = dm0, .sums = reads(99 * MB, 4000, 0) });
    judge();
    assert_string_equal(where(RESOURCE_DISK, HOG), "dm-0");
}

static void add_account(int target, struct memory_account account)
{
    account.target = target;
    account.path = paths[target];
    account.has_changes = true;
    assert_ok(ARRAY_PUSH(frame.memory.accounts, account));
}

static void limit_memory(int target, double bytes, double usage)
{
    assert_ok(
        ARRAY_PUSH(frame.memory.limits, (struct memory_limit){ paths[target], bytes, usage }));
}

/* It holds 40 MB, and spends 600 ms to read 10 MB of its pages again. */
static void add_thrashing_victim(void)
{
    struct disk_sums sums = reads(10 * MB, 600, 500);

    sums.cached_bytes[DISK_READ] = 10 * MB;
    if (frame.disks.has_requests)
        use(VICTIM, sda, sums);
    else
        user(VICTIM)->io_sleep = 600 * MS;
    add_account(VICTIM, (struct memory_account){ .usage = 40 * MB, .refaulted = 10 * MB });
}

static void add_scan(int target, uint64_t bytes)
{
    struct disk_sums sums = reads(bytes, bytes ? 900 : 0, 0);

    sums.cached_bytes[DISK_READ] = sums.sequential_bytes = bytes;
    if (frame.disks.has_requests)
        use(target, sda, sums);
    add_account(target, (struct memory_account){ .usage = 20 * MB, .evicted = bytes });
}

static void TEST(refaults_are_the_scanners_under_the_same_limit_and_not_the_disks)
{
    add_thrashing_victim();
    add_scan(HOG, 200 * MB);
    add_scan(OUTSIDER, 900 * MB);
    limit_memory(POD, 64 * MB, 60 * MB);
    limit_memory(VICTIM, 60 * MB, 40 * MB);
    judge();
    assert_near(waited(RESOURCE_MEMORY, HOG), 600, 0.01);
    assert_near(waited(RESOURCES, 0), 600, 0.01);
    assert_string_equal(where(RESOURCE_MEMORY, HOG), "/pod");
}

static void TEST(memory_is_judged_without_the_disks_requests)
{
    frame.disks.has_requests = false;
    add_thrashing_victim();
    add_scan(HOG, 200 * MB);
    limit_memory(POD, 64 * MB, 60 * MB);
    judge();
    assert_near(waited(RESOURCE_MEMORY, HOG), 600, 0.01);
    assert_near(waited(RESOURCES, 0), 600, 0.01);
}

static void TEST(the_nearest_full_limit_counts)
{
    add_thrashing_victim();
    add_scan(HOG, 200 * MB);
    frame.memory.host_reclaims = true;
    limit_memory(VICTIM, 40 * MB, 40 * MB);
    limit_memory(POD, 64 * MB, 60 * MB);
    judge();
    assert_near(waited(RESOURCE_OWN_MEMORY_LIMIT, NOBODY), 600, 0.01);
    assert_string_equal(where(RESOURCE_OWN_MEMORY_LIMIT, NOBODY), "/pod/victim");
}

/* Each second the victim reads 10 MB of a set at random. Returns the last estimate of that. */
static double estimate_of_set(uint64_t set_bytes, uint64_t seed, int seconds)
{
    for (; seconds; seconds--) {
        next_frame();
        add_thrashing_victim();
        limit_memory(VICTIM, 40 * MB, 40 * MB);
        for (uint64_t read = 0; read < 10 * MB; read += SKETCH_PAGE_SIZE) {
            uint64_t page = (seed = mix(seed, read + 1)) % (set_bytes / SKETCH_PAGE_SIZE);

            page_sketch_add(&user(VICTIM)->cached_reads, mix(mix(set_bytes, page), 0));
        }
        judge();
    }
    return find(VICTIM, RESOURCE_OWN_MEMORY_LIMIT, NOBODY)->details.reread_set;
}

static void TEST(the_set_that_is_read_back_is_known_once_it_was_read_twice)
{
    for (uint64_t megabytes = 5; megabytes <= 640; megabytes *= 2) {
        reset(NULL);
        if (megabytes >= 10)
            assert_near(estimate_of_set(megabytes * MB, 1, megabytes / 10), 0, 0);
        assert_near(estimate_of_set(megabytes * MB, 2, 1 + megabytes / 3) / (megabytes * MB), 1,
                    0.4);
    }
}

static void TEST(without_a_full_limit_a_refault_is_a_read_like_any_other)
{
    add_thrashing_victim();
    add_scan(HOG, 200 * MB);
    judge();
    assert_near(waited(RESOURCE_DISK, HOG), 500, 0.01);
    assert_near(waited(RESOURCES, 0), 600, 0.01);
}

static void TEST(a_parent_is_not_blamed_for_its_childs_heap)
{
    add_thrashing_victim();
    add_account(HOG, (struct memory_account){ .usage = 60 * MB, .heap = 60 * MB });
    add_account(
        POD, (struct memory_account){ .usage = 100 * MB, .heap = 60 * MB, .refaulted = 10 * MB });
    limit_memory(POD, 100 * MB, 100 * MB);
    judge();
    assert_near(waited(RESOURCE_MEMORY, HOG), 600, 0.01);
    assert_null(find(POD, RESOURCE_MEMORY, HOG));
}

static void TEST(a_scan_that_has_ended_is_blamed_for_a_while)
{
    for (int second = 0; second <= 120; second++) {
        next_frame();
        add_thrashing_victim();
        add_scan(HOG, second ? 0 : 200 * MB);
        limit_memory(POD, 64 * MB, 60 * MB);
        judge();
        if (second <= 10)
            assert_near(waited(RESOURCE_MEMORY, HOG), 600, 0.01);
    }
    assert_near(waited(RESOURCE_OWN_MEMORY_LIMIT, NOBODY), 600, 0.01);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, reset, reset)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_frame_without_facts_gets_no_waits),
        CASE(a_delay_is_divided_by_work_and_spares_bystanders_and_other_disks),
        CASE(asynchronous_requests_count_as_one_waiting_task),
        CASE(a_wait_for_a_delayed_journal_is_the_hogs),
        CASE(long_after_a_write_no_sleep_is_for_the_journal),
        CASE(a_sleep_for_nfs_is_not_blamed_through_one_short_request),
        CASE(a_wait_for_room_in_the_queue_needs_no_request),
        CASE(a_limit_on_a_logical_volume_holds_the_requests_below_it),
        CASE(a_limit_that_is_far_off_or_anothers_holds_nothing),
        CASE(a_large_read_in_the_throttler_needs_no_request),
        CASE(asynchronous_requests_wait_for_a_limit_only_while_it_holds_some),
        CASE(a_wait_on_a_loop_device_counts_once_and_is_blamed_below_it),
        CASE(a_hog_behind_dm_crypt_is_named_with_the_device_that_can_limit_it),
        CASE(refaults_are_the_scanners_under_the_same_limit_and_not_the_disks),
        CASE(the_set_that_is_read_back_is_known_once_it_was_read_twice),
        CASE(memory_is_judged_without_the_disks_requests),
        CASE(the_nearest_full_limit_counts),
        CASE(without_a_full_limit_a_refault_is_a_read_like_any_other),
        CASE(a_parent_is_not_blamed_for_its_childs_heap),
        CASE(a_scan_that_has_ended_is_blamed_for_a_while),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
