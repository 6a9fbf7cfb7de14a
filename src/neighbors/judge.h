/* The judges: each finds in the frames who slows whom through one resource, or a few that belong
 * together. They read nothing but frames, so a host, a log and the history get the same findings.
 */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "neighbors/summary.h"
#include "neighbors/workload.h"

enum { SENTENCE_SIZE = 2048 };

/* See cache_baseline.h. Zeroed, it is empty. */
struct cache_baseline {
    ARRAY(double) seconds; /* of each frame */
    struct map by_name;
};

/* What the judges read and write. */
struct detection {
    struct workloads workloads;
    bool victims_named; /* the user picked them, and is told of every measured wait */
    bool judged[RESOURCES];
    ARRAY(struct finding) findings; /* of the current frame */
    struct finding_summary summary;
    struct cache_baseline baseline;
};

/* A workload in the last frame alone. NaN where it was not measured. */
struct workload_stats {
    bool whole;     /* no other workload is inside it */
    double cpus;    /* kept busy */
    double waiting; /* tasks that waited behind others for the finding's resource, on average */
    double stalled; /* those that waited for a disk or for memory, whoever was to blame */
    double behind;  /* the part of `waiting` that was behind the culprit */
    double ipc;     /* in the finding's domain */
};

/* A resource that is judged by waits needs none of this: blockers.h finds its victims, and its row
 * in frame/resource.c has the words for a sentence. */
struct judge {
    /* In place of blockers_detect(): adds the frame's findings, and sets `judged` if the frame has
     * what it takes to find any. */
    int (*detect)(struct detection *detection, const struct cgperf_frame *frame);
    /* Fills in the figures that `detect` measures. */
    void (*get_stats)(const struct workload *workload, const struct finding *finding,
                      struct workload_stats *stats);
    /* Ends the sentence that finding_headline() began, for each resource that the judge finds. */
    void (*add_evidence)(const struct finding *finding, char text[SENTENCE_SIZE]);
    /* For a finding of the victim's own limit: adds sentences on which limit to raise, and how far.
     */
    void (*add_remedy)(const struct finding *finding, char text[SENTENCE_SIZE]);

    /* For blockers_detect(). A single wait may outlast a frame, and shows only when it ends. */
    bool waits_span_frames;
    /* Whether a neighbour is too light to be blamed, unless the user named the victim. */
    bool (*is_too_light)(double impact, double victim_cpus, double culprit_cpus);
};

const struct judge *judge_of(enum resource resource);

/* One or two sentences with the evidence. The names in them are untrusted. */
const char *finding_sentence(const struct finding *finding, char text[SENTENCE_SIZE]);

/* Only the first part of that: "batch slows web by 40% through the CPU". */
const char *finding_headline(const struct finding *finding, char text[SENTENCE_SIZE]);

void sentence_add(char text[SENTENCE_SIZE], const char *format, ...) PRINTF(2, 3);
