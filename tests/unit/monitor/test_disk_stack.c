/* The owners of the requests below loop devices, dm-crypt and RAID. */
#include <string.h>

#include "helpers/unit.h"
#include "monitor/disk_stack.h"

enum { SDA = 8 << 20, SDB = SDA + 16, SDC = SDA + 32, LOOP = 7 << 20, MD = 9 << 20 };
enum { ROOT = 1, POD, FIRST, SECOND, OUTSIDER };
enum { COPIES = DISK_KERNEL_PAGES | DISK_WRITES, BACKING = DISK_BACKS_LOOP | DISK_WRITES };
static const char *const paths[] = { "", "/", "/pod", "/pod/first", "/pod/second", "/outsider" };

static struct disk_stack stack;
static owned_sums_list counts, divided;

static int reset(void **state __attribute__((unused)))
{
    disk_stack_clear(&stack);
    return ARRAY_PUSH(stack.copying, (struct copying_disk){ { { MD, SDA, SDB }, 3 }, true });
}

static void write_to(uint32_t device, int cgroup, uint32_t flags, uint64_t bytes)
{
    assert_ok(ARRAY_PUSH(counts, (struct owned_sums){ .cgroup = cgroup,
                                                      .path = paths[cgroup],
                                                      .device = device,
                                                      .flags = flags,
                                                      .sums.bytes[DISK_WRITE] = bytes }));
}

static void drain_after(double seconds)
{
    assert_ok(disk_stack_divide(&stack, &counts, seconds, &divided));
    counts.count = 0;
}

static double written(int cgroup, uint32_t flags)
{
    double bytes = 0;

    for (size_t i = 0; i < divided.count; i++)
        if (divided.at[i].cgroup == (uint64_t)cgroup && divided.at[i].flags == flags)
            bytes += divided.at[i].sums.bytes[DISK_WRITE];
    return bytes;
}

static void TEST(an_arrays_writes_go_to_its_writers_and_no_other_disks)
{
    write_to(MD, FIRST, DISK_TO_COPY, 3000000);
    write_to(MD, SECOND, DISK_TO_COPY, 1000000);
    write_to(SDA, ROOT, COPIES, 4000000);
    write_to(SDB, ROOT, COPIES, 4000000);
    write_to(SDC, ROOT, COPIES, 500);
    drain_after(1);
    assert_near(written(FIRST, 0), 6000000, 10);
    assert_near(written(SECOND, 0), 2000000, 10);
    assert_near(written(ROOT, 0), 500, 0);
    assert_int_equal(divided.at[0].through, MD);
}

/* Below a mirror, the kernel's own pages are a file system's log. */
static void TEST(a_device_that_may_copy_does_so_only_if_the_writes_lose_their_owner)
{
    stack.copying.at[0].is_certain = false;
    write_to(MD, FIRST, DISK_TO_COPY, 3000000);
    write_to(SDA, FIRST, 0, 2000000);
    write_to(SDA, ROOT, COPIES, 500);
    drain_after(1);
    assert_near(written(ROOT, 0), 500, 0);
    write_to(MD, SECOND, DISK_TO_COPY, 1000000);
    write_to(SDA, ROOT, COPIES, 1000000);
    drain_after(1);
    assert_near(written(SECOND, 0), 1000000, 0);
}

static void TEST(an_ancestors_count_stays_below_it)
{
    write_to(LOOP, FIRST, 0, 1000);
    write_to(LOOP, OUTSIDER, 0, 9000);
    write_to(SDC, POD, BACKING, 1000);
    drain_after(1);
    assert_near(written(FIRST, DISK_BACKS_LOOP), 1000, 0);
    assert_near(written(FIRST, 0), 1000, 0);
}

static void TEST(late_writeback_is_the_earlier_writers_but_only_once)
{
    write_to(LOOP, FIRST, 0, 100000000);
    drain_after(1);
    write_to(LOOP, SECOND, 0, 4096);
    write_to(SDC, ROOT, BACKING, 100000000);
    drain_after(25);
    assert_near(written(FIRST, DISK_BACKS_LOOP), 100000000, 100000);
    write_to(LOOP, SECOND, 0, 4096);
    write_to(SDC, ROOT, BACKING, 4096);
    drain_after(1);
    assert_near(written(SECOND, DISK_BACKS_LOOP), 4096, 2);
}

/* NFS writes to a local server with the same task flags as a loop device's worker. */
static void TEST(without_a_loop_user_nothing_backs_a_loop)
{
    write_to(LOOP, FIRST, 0, 1000);
    drain_after(1);
    write_to(SDC, ROOT, BACKING, 1000);
    drain_after(600);
    assert_near(written(ROOT, 0), 1000, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(an_arrays_writes_go_to_its_writers_and_no_other_disks, reset),
        cmocka_unit_test_setup(a_device_that_may_copy_does_so_only_if_the_writes_lose_their_owner,
                               reset),
        cmocka_unit_test_setup(an_ancestors_count_stays_below_it, reset),
        cmocka_unit_test_setup(late_writeback_is_the_earlier_writers_but_only_once, reset),
        cmocka_unit_test_setup(without_a_loop_user_nothing_backs_a_loop, reset),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
