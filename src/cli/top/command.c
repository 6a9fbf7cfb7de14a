/* cgperf top: a live table of containers. */
#include "cli/cli.h"
#include "cli/top/batch.h"
#include "cli/top/replay.h"
#include "cli/top/screen.h"

enum { OPTION_FILTER = 0x2000, OPTION_TREE, OPTION_REVERSE, OPTION_TOPDOWN };
enum { MIN_INTERVAL_MS = 10, MAX_INTERVAL_MS = 86400000 };

static const struct argp_option options[] = {
    OPTION("interval", 'I', "MS", "Refresh every MS milliseconds (1000; 3000 without root)"),
    OPTION("interval-count", 'n', "N", "End after N intervals"),
    OPTION("batch", 'b', NULL, "Print each interval's table; the default without a terminal"),
    OPTION("sort", 's', "COLUMN", "Sort by name, cpu (the default), ipc, misses, faults, ..."),
    OPTION("reverse", OPTION_REVERSE, NULL, "Reverse the order"),
    OPTION("filter", OPTION_FILTER, "TEXT", "Only rows with TEXT in their name, image or path"),
    OPTION("topdown", OPTION_TOPDOWN, NULL,
           "Show what bounds each row's IPC, in place of the cache columns"),
    OPTION("tree", OPTION_TREE, NULL, "Show each row below its parent cgroup"),
    { 0 },
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct top *top = state->input;

    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &top->targets;
        state->child_inputs[1] = &top->sink;
        state->child_inputs[2] = &top->history_options;
        break;
    case 'I':
        cli_check_usage(parse_integer(argument, "interval in milliseconds", MIN_INTERVAL_MS,
                                      MAX_INTERVAL_MS, &top->interval_ms));
        break;
    case 'n':
        cli_check_usage(parse_integer(argument, "count", 1, UINT32_MAX, &top->intervals));
        break;
    case 'b':
        top->batch = true;
        break;
    case 's':
        cli_check_usage(top_column_parse(argument, &top->view.sort));
        break;
    case OPTION_REVERSE:
        top->view.reverse = true;
        break;
    case OPTION_FILTER:
        if (snprintf(top->view.filter, FILTER_SIZE, "%s", argument) >= FILTER_SIZE)
            cli_usage_error("the filter is longer than %d bytes", FILTER_SIZE - 1);
        break;
    case OPTION_TOPDOWN:
        top->topdown = true;
        break;
    case OPTION_TREE:
        top->view.tree = true;
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static const struct argp argp = {
    .options = options,
    .parser = parse_option,
    .args_doc = "[-- COMMAND]",
    .children =
        (const struct argp_child[]){ { .argp = &targets_argp, .header = "Targets:", .group = 1 },
                                     { .argp = &sink_argp, .header = "Batch output:", .group = 2 },
                                     { .argp = &history_argp, .header = "Replay:", .group = 3 },
                                     { 0 } },
    .doc =
        "A live table of every container: CPU, IPC, cache, memory bandwidth, and who slows whom. "
        "It shows what the host and your rights allow. Press ? for the keys.\v"
        "Examples:\n"
        "  sudo cgperf top\n"
        "  cgperf top --all-cgroups --tree\n"
        "  sudo cgperf top --since 03:00\n"
        "  sudo cgperf top --batch -n 1 --sort misses | head\n"
        "  sudo cgperf top --format csv -I 5000 -o top.csv",
};

static int top_main(int argc, char **argv)
{
    struct top top = { .view.sort = TOP_CPU };

    top_columns_init();
    cli_parse(&argp, argc, argv, &top);
    top.batch |= top.sink.format_given || top.sink.path || !isatty(STDIN_FILENO) ||
                 !isatty(STDOUT_FILENO) || !strcmp(getenv("TERM") ?: "dumb", "dumb");
    top.topdown |= top_column_is_topdown(top.view.sort);
    bool replay = history_is_asked(&top.history_options) || top.history_options.path;
    if (replay)
        history_check_targets(&top.targets);
    /* -C and COMMAND only say where and how long. */
    if (!top.targets.requests.count && !top.targets.all_cpus) {
        top.listing = LIST_AUTO;
        targets_add(&top.targets, replay ? CGPERF_TARGET_ALL_CGROUPS : CGPERF_TARGET_ALL_CONTAINERS,
                    NULL);
    }

    int error = replay ? replay_open(&top.measurement, &top.history_options, &top.targets)
                       : measurement_open(&top.measurement, &top.targets, top.interval_ms,
                                          top.topdown, !top.batch);
    error = error ?: top_arrange(&top) ?: (top.batch ? top_run_batch : top_run_screen)(&top);
    if (!error && !top.measurement.feed.finished) /* -n, or the key q */
        run_terminate_command(&top.measurement.feed.watch.run);
    int status = measurement_close(&top.measurement, error);
    table_clear(&top.table);
    targets_clear(&top.targets);
    return status;
}

COMMAND(20, "top", "Show a live table of containers", top_main);
