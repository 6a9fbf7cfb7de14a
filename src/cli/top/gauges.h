/* The figures that top can show, and how each comes out of a frame. */
#pragma once

#include "base/text.h"
#include "frame/frame.h"

enum gauge_id {
    GAUGE_PID,
    GAUGE_CPU,
    GAUGE_SYSTEM,
    GAUGE_WAIT,
    GAUGE_PRESSURE,
    GAUGE_THROTTLED,
    GAUGE_IPC,
    GAUGE_MISSES,
    GAUGE_MISS_RATIO,
    GAUGE_OCCUPANCY,
    GAUGE_LOCAL,
    GAUGE_REMOTE,
    GAUGE_SWITCHES,
    GAUGE_MIGRATIONS,
    GAUGE_FAULTS,
    GAUGE_MEMORY,
    GAUGE_THREADS,
    GAUGES,
    BY_NAME = -1, /* a sort order, like the gauges */
};

enum gauge_style { STYLE_INTEGER, STYLE_PERCENT, STYLE_RATIO, STYLE_COUNT, STYLE_BYTES };

struct gauge {
    const char *key;   /* in --sort, CSV and JSON */
    const char *title; /* on the screen */
    const char *event; /* the frame's column */
    double per_second; /* the factor for a count that is divided by the interval; else 0 */
    enum gauge_style style;
    int width;
    bool extra; /* the first to give way on a narrow screen */
    const char *meaning;
};

extern const struct gauge gauges[GAUGES];

/* A key or a title, or "name". */
int gauge_parse(const char *text, int *id);

/* For people; "-" for NaN. */
const char *gauge_format(enum gauge_id id, double value, char text[NUMBER_SIZE]);

/* For the sources that make frames of their own: a column for each gauge, at its id. */
int gauges_add_columns(struct cgperf_frame *frame);
