/* The command line of `cgperf stat`. */
#pragma once

#include "cli/sink.h"
#include "cli/targets.h"

struct stat_options {
    struct targets targets;
    struct sink sink;
    char *events; /* all of -e and -d as one list, or NULL for the default set */
    size_t events_length, events_room;
    enum cgperf_split split;
    uint64_t interval_ms, interval_count, runs;
    int detail, log_fd; /* -1 unless given */
    const char *separator;
    bool perf_json, summary, explain;
};

void stat_options_parse(struct stat_options *options, int argc, char **argv);
void stat_options_clear(struct stat_options *options);

static inline bool in_perf_layout(const struct stat_options *options)
{
    return options->separator || options->perf_json;
}
