/* What `why` makes of the history, against what it makes of the same frames live. */
#include <math.h>

#include "base/clock.h"
#include "base/text.h"
#include "helpers/unit.h"
#include "history/figures.h"
#include "history/history.h"
#include "history/recorder.h"
#include "neighbors/time_shares.h"

/* The targets are /, /pod, /pod/web, /pod/sidecar, /jobs and /jobs/N. */
enum { ROOT = 1, POD, WEB, SIDECAR, JOBS, FIRST_JOB };
enum { LARGE_JOBS = 20, SMALL_JOBS = 300, TARGETS = FIRST_JOB + LARGE_JOBS + SMALL_JOBS };
enum { INTERVALS = 30, INTERVALS_A_FRAME = 5, SIDECAR_MS = 4, CLOCK = 0, WAIT };

static void add_row(struct cgperf_frame *frame, uint64_t target, double running, double waiting)
{
    static const char *const paths[] = { "", "/", "/pod", "/pod/web", "/pod/sidecar", "/jobs" };
    static const uint64_t parents[] = { 0, 0, ROOT, POD, POD, ROOT };
    char path[32];

    snprintf(path, sizeof path, "/jobs/%d", (int)(target - FIRST_JOB));
    struct row row = { .target = target,
                       .path = target < FIRST_JOB ? paths[target] : path,
                       .parent = target < FIRST_JOB ? parents[target] : JOBS };
    assert_ok(frame_keep(frame, &row.path));
    int index = frame_add_row(frame, &row);
    assert_ok(index);
    *frame_cell(frame, index, CLOCK) = (struct cell){ .value = running };
    *frame_cell(frame, index, WAIT) = (struct cell){ .value = waiting };
}

/* Returns the time that is part of runqueue-wait. */
static double add_wait(struct cgperf_frame *frame, struct wait wait)
{
    wait.waiter = WEB;
    assert_ok(ARRAY_PUSH(frame->waits.list, wait));
    return resources[wait.cause].class == CLASS_RUNNABLE ? wait.ms : 0;
}

static void fill(struct cgperf_frame *frame, int interval)
{
    struct target_histogram single = { .target = WEB, .histogram.max_ns = 30 * NS_PER_MS };
    double waiting = 0, running = 150 + interval;

    frame_drop_rows(frame);
    frame_drop_texts(frame);
    frame->waits.list.count = frame->waits.histograms.count = 0;
    frame->time = interval;
    frame->timestamp = (1700000000LL + interval) * NS_PER_SECOND;
    for (int job = 0; job < LARGE_JOBS + SMALL_JOBS; job++)
        waiting += add_wait(frame, (struct wait){ .holder = FIRST_JOB + job,
                                                  .ms = !job               ? 300 + 5 * interval
                                                        : job < LARGE_JOBS ? 10 + job
                                                                           : 0.5 });
    waiting += add_wait(frame, (struct wait){ .holder = SIDECAR, .ms = SIDECAR_MS });
    RESOURCE_FOREACH(resource)
        if (resource != RESOURCE_CPU && resources[resource].judged_by_waits)
            waiting += add_wait(frame, (struct wait){ .cause = resource, .ms = 20 + resource });
    add_wait(frame, (struct wait){ .cause = RESOURCE_MEMORY, .holder = WEB, .ms = 30 });
    single.histogram.counts[12] = 1000; /* from 2.048 ms to 4.096 */
    single.histogram.ns[12] = 1000 * 2300000ULL;
    assert_ok(ARRAY_PUSH(frame->waits.histograms, single));
    for (uint64_t target = ROOT; target < TARGETS; target++)
        add_row(frame, target,
                target <= WEB         ? running
                : target == FIRST_JOB ? 900
                                      : 0,
                target <= WEB ? waiting : 0);
}

static bool is_inside(void *top, const char *path, const char *container)
{
    (void)container;
    return path_within(path, top);
}

static void record(const char *file, struct time_shares *shares)
{
    CLEAR(frame_clear) struct cgperf_frame frame = { .seconds = 1 };
    const struct column columns[] = { column_of_event("task-clock", "msec"),
                                      column_of_event("runqueue-wait", "msec") };
    AUTO(neighbors_free) struct neighbors *neighbors = NULL;
    struct recorder *recorder;

    frame.waits.measured = RESOURCE_BIT(RESOURCE_CPU);
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        assert_ok(frame_add_column(&frame, &columns[i]));
    assert_ok(neighbors_new(NULL, &neighbors));
    assert_ok(recorder_open(&recorder, file,
                            (struct history_limits){ .keep_ns = INT64_MAX, .max_size = 1 << 30 }));
    for (int interval = 1; interval <= INTERVALS; interval++) {
        fill(&frame, interval);
        assert_ok(neighbors_add_frame(neighbors, &frame));
        assert_ok(time_shares_add(shares, neighbors, &frame));
        assert_ok(recorder_add(recorder, &frame, neighbors));
        if (interval % INTERVALS_A_FRAME == 0)
            assert_ok(recorder_flush(recorder));
    }
    recorder_close(recorder);
}

/* Each large job keeps its name, and the small ones are together under their parent. */
static void check_holders(const struct neighbors *neighbors, const struct cgperf_frame *frame)
{
    int large = 0, together = 0;

    for (size_t i = 0; i < frame->waits.list.count; i++) {
        const struct wait *wait = &frame->waits.list.at[i];
        const struct workload *holder =
            workloads_find(neighbors_workloads(neighbors), wait->holder);

        if (!holder || !path_within(holder->name.path, "/jobs"))
            continue;
        long job = wait->several ? 0 : strtol(holder->name.path + strlen("/jobs/"), NULL, 10);
        if (wait->several) {
            assert_string_equal(holder->name.path, "/jobs");
            assert_near(wait->ms, frame->seconds * SMALL_JOBS * 0.5, 0.01);
        } else if (job) {
            assert_near(wait->ms, frame->seconds * (10 + job), 0.01);
        }
        ++*(wait->several ? &together : &large);
    }
    assert_int_equal(large, LARGE_JOBS);
    assert_int_equal(together, 1);
}

static void replay(const char *file, bool focus, struct time_shares *shares)
{
    AUTO(history_close) struct history *history = NULL;
    AUTO(neighbors_free) struct neighbors *neighbors = NULL;
    const struct cgperf_frame *frame;
    int more;

    assert_ok(history_open(&history, file, (struct history_span){ 0 }));
    assert_ok(neighbors_new(NULL, &neighbors));
    if (focus)
        history_focus(history, is_inside, (void *)shares->path);
    while ((more = history_next(history, neighbors, &frame)) > 0) {
        assert_ok(time_shares_add(shares, neighbors, frame));
        check_holders(neighbors, frame);
        assert_true(focus ? frame->rows.count < FIRST_JOB + LARGE_JOBS
                          : frame->rows.count == TARGETS - 1);
    }
    assert_ok(more);
}

/* Behind that cgroup or any below it; behind nobody for NULL. */
static double ms_of(const struct time_shares *shares, enum resource cause, const char *culprit)
{
    double ms = 0;

    for (size_t i = 0; i < shares->list.count; i++) {
        const char *path = shares->list.at[i].culprit.path;

        if (shares->list.at[i].cause == cause &&
            (culprit ? path && path_within(path, culprit) : !path))
            ms += shares->list.at[i].ms;
    }
    return ms;
}

static const struct finding *finding_of(const struct time_shares *shares, const char *culprit)
{
    for (size_t i = 0; i < shares->list.count; i++)
        if (!strcmp(or_empty(shares->list.at[i].culprit.path), culprit))
            return &shares->list.at[i].found.finding;
    fail_msg("no share is behind %s", culprit);
    return NULL;
}

static void compare(const char *file, const struct time_shares *live, bool focus)
{
    CLEAR(time_shares_clear) struct time_shares stored = { .path = live->path };
    /* The finding of a crowd takes in the sidecar, and in the history does so for a whole frame. */
    const double sidecar = SIDECAR_MS * (INTERVALS_A_FRAME - 1);

    replay(file, focus, &stored);
    assert_near(stored.total_ms, live->total_ms, 0.1);
    for (enum resource cause = 0; cause <= CAUSE_RUNNING; cause++)
        assert_near(ms_of(&stored, cause, NULL), ms_of(live, cause, NULL),
                    cause == RESOURCE_CPU ? sidecar : 0.1);
    assert_near(ms_of(&stored, RESOURCE_CPU, "/jobs/0"), ms_of(live, RESOURCE_CPU, "/jobs/0"), 0.1);
    assert_near(ms_of(&stored, RESOURCE_CPU, "/jobs"), ms_of(live, RESOURCE_CPU, "/jobs"), sidecar);
    assert_near(ms_of(&stored, RESOURCE_CPU, "/pod"), ms_of(live, RESOURCE_CPU, "/pod"), sidecar);

    const struct finding *then = finding_of(live, "/jobs/0"), *now = finding_of(&stored, "/jobs/0");
    assert_true(then->time.lost_ms > 0);
    assert_near(now->time.lost_ms, then->time.lost_ms, 0.1);
    assert_near(now->impact, then->impact, 1e-4);
    if (live->single_waits[RESOURCE_CPU].max_ns)
        assert_near(histogram_p99(&stored.single_waits[RESOURCE_CPU]),
                    histogram_p99(&live->single_waits[RESOURCE_CPU]), 0.13);
}

static void test_the_shares_are_the_live_ones_with_any_number_of_holders(void **state)
{
    static const char *const victims[] = { "/pod/web", "/pod" };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(victims); i++) {
        CLEAR(time_shares_clear) struct time_shares live = { .path = victims[i] };
        char file[] = "/tmp/cgperf-history-XXXXXX";
        AUTO_CLOSE int fd = mkstemp(file);

        assert_true(fd >= 0);
        record(file, &live);
        compare(file, &live, false);
        compare(file, &live, true);
        assert_ok(unlink(file));
    }
}

static void test_a_finding_keeps_its_sentence_as_figures(void **state)
{
    const struct evidence evidence = {
        .p99_ms = 1.5,
        .max_ms = 7,
        .where = "nvme0n1",
        .details = { .waiter_bytes = 3e6,
                     .holder_bytes = 4e8,
                     .holder_memory = 5e9,
                     .memory_limit = 6e9,
                     .reread_set = 7e8,
                     .inferred = true },
        .ipc_loss = 0.25,
        .ipc = { 2, 1.5 },
        .mpki = { 1, 9 },
        .occupancy = { NAN, NAN },
        .culprit_misses = { 1e3, 1e8 },
        .culprit_bandwidth = { 1e6, 9e9 },
        .correlation = -0.5,
        .doubt = DOUBT_TIED,
        .location = { .has_socket = true, .socket = 1 },
        .domain = "S1",
    };
    const struct victim_time time = { 10, 8000, 5000, 2000 };
    char text[FIGURES_SIZE], before[SENTENCE_SIZE], after[SENTENCE_SIZE];

    (void)state;
    RESOURCE_FOREACH(resource) {
        struct finding read = { .victim.path = "/a", .culprit.path = "/b", .resource = resource };
        struct finding written = read;

        written.evidence = evidence;
        finding_set_time(&written, time);
        figures_read("from-a-later-release=1\nbroken\n", &read);
        figures_read(figures_write(&written, text), &read);
        finding_set_time(&read, read.time);
        assert_string_equal(finding_sentence(&read, after), finding_sentence(&written, before));
    }
}

#if __has_builtin(__builtin_clear_padding)
#define FORGET(field) memset(&(field), 0, sizeof(field))

/* A field that figures.c lacks would be 0 in every sentence from the history. */
static void test_every_field_of_the_evidence_is_stored(void **state)
{
    struct evidence fields;
    char text[FIGURES_SIZE];

    (void)state;
    memset(&fields, 1, sizeof fields);
    __builtin_clear_padding(&fields);
    /* These follow from the time, are of single waits, or are texts, whose first byte decides. */
    FORGET(fields.wait_ms);
    FORGET(fields.run_ms);
    FORGET(fields.details.cpu_kind);
    FORGET(fields.details.client);
    memset(fields.where + 1, 0, sizeof fields.where - 1);
    memset(fields.domain + 1, 0, sizeof fields.domain - 1);
    for (size_t at = 0; at < sizeof fields; at++) {
        struct finding finding = { 0 };

        ((char *)&finding.evidence)[at] = 1;
        if (((char *)&fields)[at] && !*figures_write(&finding, text))
            fail_msg("history/figures.c has no row for byte %zu of struct evidence", at);
    }
}
#endif

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_shares_are_the_live_ones_with_any_number_of_holders),
        cmocka_unit_test(test_a_finding_keeps_its_sentence_as_figures),
#if __has_builtin(__builtin_clear_padding)
        cmocka_unit_test(test_every_field_of_the_evidence_is_stored),
#endif
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
