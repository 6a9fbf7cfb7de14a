#include "base/text.h"
#include "exporter/request_metrics.h"
#include "exporter/target_metrics.h"
#include "helpers/unit.h"

#define OF_A "{id=\"/a\",image=\"\",name=\"\","
#define CYCLES "container_perf_events_total" OF_A "cpu=\"\",event=\"cycles\"}"
#define RATIO "container_perf_events_scaling_ratio" OF_A "cpu=\"\",event=\"cycles\"}"
#define TRAFFIC(node) "container_memory_bandwidth_bytes" OF_A "node_id=\"" #node "\"}"
#define HELD(node) "container_llc_occupancy_bytes" OF_A "node_id=\"" #node "\"}"

enum { CYCLES_AT, TRAFFIC_AT, HELD_AT };

static struct cgperf_frame frame;
static struct registry registry;
static struct request_metrics request_metrics;
static char text[1 << 16];

static int begin(void **state)
{
    static const char *const events[] = { "cycles", "mbm-total", "llc-occupancy" };
    struct registry_options options = { .max_entries = 8, .keep_seconds = 10 };

    (void)state;
    assert_ok(cpuset_parse("0,8", &options.domains));
    registry_init(&registry, &options);
    for (size_t i = 0; i < COUNT_OF(events); i++) {
        struct column column = column_of_event(events[i], "");
        assert_ok(frame_add_column(&frame, &column));
    }
    return 0;
}

static int end(void **state)
{
    (void)state;
    request_metrics_clear(&request_metrics);
    request_metrics = (struct request_metrics){ 0 };
    registry_clear(&registry);
    frame_clear(&frame);
    return 0;
}

static struct cell *add_row(struct row row)
{
    int index = frame_add_row(&frame, &row);

    assert_true(index >= 0);
    return frame_cell(&frame, index, 0);
}

/* Ends an interval of 2 s, and reads the page in steps that cut its lines. */
static void publish(void)
{
    CLEAR(exposition_clear) struct exposition page = { 0 };
    struct exposition_cursor cursor = { 0 };
    size_t used = 0;

    frame.time += frame.seconds = 2;
    assert_ok(registry_add(&registry, &frame));
    assert_ok(target_metrics_write(&page, &registry, &frame));
    assert_ok(request_metrics_add(&request_metrics, &registry, &frame));
    assert_ok(request_metrics_write(&page, &request_metrics, &registry));
    assert_ok(exposition_finish(&page));
    assert_true(page.size < sizeof text);
    for (size_t got; (got = exposition_read(&page, &cursor, text + used, 7));)
        used += got;
    assert_int_equal(used, page.size);
    text[used] = '\0';
    frame_drop_rows(&frame);
    requests_reset(&frame.requests);
}

/* -1 if the series is absent. */
static double value(const char *series)
{
    const char *at = strstr(text, series);

    assert_true(!at || !strstr(at + 1, series));
    return at ? parse_double(at + strlen(series), NULL) : -1;
}

static void interval(size_t column, struct cell cell, bool last)
{
    add_row((struct row){ .target = 1,
                          .path = "/a",
                          .location = { .has_l3 = true, .l3 = 0 },
                          .last = last })[column] = cell;
    publish();
}

static void TEST(a_starved_counter_is_absent_and_comes_back_no_lower)
{
    interval(CYCLES_AT, (struct cell){ .enabled = 10, .status = CGPERF_NOT_COUNTED }, false);
    assert_near(value(CYCLES), -1, 0);
    assert_near(value(RATIO), 0, 0);
    assert_near(value("cgperf_unmeasured_targets{event=\"cycles\",status=\"not-counted\"}"), 1, 0);
    interval(CYCLES_AT, (struct cell){ .value = 100, .enabled = 10, .running = 5 }, false);
    assert_near(value(CYCLES), 100, 0);
    assert_near(value(RATIO), 0.25, 0);
    interval(CYCLES_AT, (struct cell){ .enabled = 10, .status = CGPERF_NOT_COUNTED }, false);
    assert_near(value(CYCLES), -1, 0);
    interval(CYCLES_AT, (struct cell){ 0 }, false);
    assert_near(value(CYCLES), 100, 0);
}

static void TEST(a_domain_goes_by_its_position_and_fails_alone)
{
    for (int i = 1; i <= 2; i++) {
        struct cell *cells = add_row((struct row){
            .target = 1, .part = 0, .path = "/a", .location = { .has_l3 = true, .l3 = 8 } });
        cells[CYCLES_AT] = (struct cell){ .value = 5 };
        cells[TRAFFIC_AT] = (struct cell){ .value = 1000 };
        cells[HELD_AT] = (struct cell){ .value = 4096 };
        cells = add_row((struct row){
            .target = 1, .part = 1, .path = "/a", .location = { .has_l3 = true, .l3 = 0 } });
        cells[CYCLES_AT] = (struct cell){ .value = 6 };
        cells[TRAFFIC_AT].status = CGPERF_UNAVAILABLE;
        cells[HELD_AT] = (struct cell){ .value = 64, .warming = true };
        publish();
        assert_near(value(CYCLES), 11 * i, 0);
        assert_near(value(TRAFFIC(1)), 2000 * i, 0);
        assert_near(value(HELD(1)), 4096, 0);
        assert_near(value(TRAFFIC(0)), -1, 0);
        assert_near(value(HELD(0)), -1, 0);
    }
}

static void TEST(a_finished_target_keeps_its_totals_but_holds_no_cache)
{
    struct cell *cells =
        add_row((struct row){ .target = 1, .path = "/a", .location = { .has_l3 = true, .l3 = 0 } });

    cells[TRAFFIC_AT] = cells[HELD_AT] = (struct cell){ .value = 1000 };
    publish();
    interval(TRAFFIC_AT, (struct cell){ .status = CGPERF_UNAVAILABLE }, true);
    for (int i = 0; i < 5; i++) {
        assert_near(value(TRAFFIC(0)), 2000, 0);
        assert_near(value(HELD(0)), -1, 0);
        publish();
    }
    assert_string_equal(text, "");
}

static void TEST(a_name_that_comes_late_keeps_the_total)
{
    add_row((struct row){ .target = 1, .path = "/a", .container = "0123" })[CYCLES_AT] =
        (struct cell){ .value = 5 };
    publish();
    add_row((struct row){ .target = 1,
                          .path = "/a",
                          .container = "web",
                          .image = "shop",
                          .pod = "p",
                          .pod_namespace = "n" })[CYCLES_AT] = (struct cell){ .value = 5 };
    publish();
    assert_null(strstr(text, "0123"));
    assert_near(value("_total{id=\"/a\",image=\"shop\",name=\"web\",cpu=\"\",event=\"cycles\"}"),
                10, 0);
    assert_near(value("_info{id=\"/a\",image=\"shop\",name=\"web\",namespace=\"n\",pod=\"p\"}"), 1,
                0);
}

/* Targets come and go at random on a few more paths than there is room for. */
static void TEST(the_bound_holds_and_a_path_that_stays_never_falls)
{
    static const char *const paths[] = {
        "/a", "/b", "/c", "/d", "/e", "/f", "/g", "/h", "/i", "/j"
    };
    uint64_t targets[COUNT_OF(paths)] = { 0 }, next = 0;
    unsigned seed = 7;
    double counted = 0;

    for (int round = 0; round < 2000; round++) {
        for (size_t i = 0; i < COUNT_OF(paths); i++) {
            bool last = rand_r(&seed) % 3 == 0;

            if (!targets[i] && i && rand_r(&seed) % 2)
                continue;
            targets[i] = targets[i] ?: ++next;
            add_row((struct row){ targets[i], .path = paths[i], .last = last })[CYCLES_AT] =
                (struct cell){ .value = 3 };
            counted += i ? 0 : 3;
            targets[i] *= !last;
            if (!i && last)
                add_row((struct row){ targets[i] = ++next, .path = "/a" })[CYCLES_AT].status = 0;
        }
        publish();
        assert_true(registry.by_path.count <= 8 && registry.by_target.count <= 8);
        assert_near(value(CYCLES), counted, 0);
    }
    assert_true(registry.evicted && registry.missed);
}

#define DURATION(le) "cgperf_request_duration_seconds_bucket" OF_A "le=\"" le "\"}"
#define CALLS(peer, name) "cgperf_calls_total" OF_A "peer=\"" peer "\",peer_name=\"" name "\"}"

static void serve(double count, double ms)
{
    assert_ok(requests_add_count(
        &frame.requests, &(struct request_count){ 1, latency_bucket(ms), count, count * ms }));
}

static void TEST(requests_that_were_watched_a_tenth_of_the_time_count_tenfold)
{
    for (int i = 0; i < 4; i++)
        interval(CYCLES_AT, (struct cell){ 0 }, false);
    assert_null(strstr(text, "cgperf_request"));
    frame.requests.seconds = 1;
    serve(3, 1.02);
    serve(2, 1.03);
    serve(1, 60000);
    interval(CYCLES_AT, (struct cell){ 0 }, false);
    interval(CYCLES_AT, (struct cell){ 0 }, false);
    assert_near(value(DURATION("0.000256")), 0, 0);
    assert_near(value(DURATION("0.001024")), 30, 0);
    assert_near(value(DURATION("0.004096")), 50, 0);
    assert_near(value(DURATION("16.777216")), 50, 0);
    assert_near(value(DURATION("+Inf")), 60, 0);
    assert_near(value("_seconds_sum{id=\"/a\",image=\"\",name=\"\"}"), 600.0512, 1e-6);
    assert_near(value("\ncgperf_requests_watched_seconds_total "), 1, 0);

    /* One seeming request among many answers on connections that take no turns is none. */
    frame.requests.seconds = 1;
    serve(1, 5);
    assert_ok(requests_add_server(&frame.requests,
                                  &(struct server_counts){ 1, .left_out[LEFT_OUT_NO_TURNS] = 50 }));
    interval(CYCLES_AT, (struct cell){ 0 }, false);
    assert_near(value(DURATION("+Inf")), 60, 0);

    interval(CYCLES_AT, (struct cell){ 0 }, true);
    for (int i = 0; i < 6; i++)
        publish();
    assert_null(strstr(text, "cgperf_request_duration"));
    assert_int_equal(request_metrics.totals.count, 0);
}

static void call(uint64_t callee, uint16_t port)
{
    struct call_sum sum = { .caller = 1, .callee = callee, .count = 1, .ms = 5 };

    if (port)
        sum.address = (struct address){ { [10] = 0xff, 0xff, 192, 0, 2, 1 }, port };
    frame.requests.seconds = 2;
    assert_ok(requests_add_call(&frame.requests, &sum));
}

static void TEST(many_addresses_take_few_series_and_leave_room_for_containers)
{
    for (uint16_t port = 1; port <= 100; port++) {
        call(0, port);
        interval(CYCLES_AT, (struct cell){ 0 }, false);
    }
    add_row((struct row){ .target = 2, .path = "/db", .container = "d\"b" });
    call(2, 0);
    interval(CYCLES_AT, (struct cell){ 0 }, false);
    assert_near(value(CALLS("192.0.2.1:8", "")), 1, 0);
    assert_near(value(CALLS("192.0.2.1:9", "")), -1, 0);
    assert_near(value(CALLS("other", "")), 92, 0);
    assert_near(value(CALLS("/db", "d\\\"b")), 1, 0);

    frame.time += 600;
    call(0, 9);
    interval(CYCLES_AT, (struct cell){ 0 }, false);
    assert_near(value(CALLS("192.0.2.1:8", "")), -1, 0);
    assert_near(value(CALLS("192.0.2.1:9", "")), 1, 0);
}

int main(void)
{
#define CASE(name) cmocka_unit_test_setup_teardown(name, begin, end)
    const struct CMUnitTest tests[] = {
        CASE(a_starved_counter_is_absent_and_comes_back_no_lower),
        CASE(a_domain_goes_by_its_position_and_fails_alone),
        CASE(a_finished_target_keeps_its_totals_but_holds_no_cache),
        CASE(a_name_that_comes_late_keeps_the_total),
        CASE(the_bound_holds_and_a_path_that_stays_never_falls),
        CASE(requests_that_were_watched_a_tenth_of_the_time_count_tenfold),
        CASE(many_addresses_take_few_series_and_leave_room_for_containers),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
