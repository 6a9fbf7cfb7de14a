/* Who slows whom, and through which resource. Give it each frame, and read the findings. */
#pragma once

#include "neighbors/life_events.h"

/* Zeroed, every workload may be a victim. */
struct neighbors_options {
    /* The victims that it picks are told of every measured wait, even of those behind a much
     * lighter neighbour. */
    bool (*is_victim)(void *context, const struct workload_name *name);
    void *context;
    bool keep_summary;
};

struct neighbors;

/* `options` may be NULL. */
int neighbors_new(const struct neighbors_options *options, struct neighbors **neighbors);
void neighbors_free(struct neighbors *neighbors);
DEFINE_CLEANUP(struct neighbors *, neighbors_free)

/* Takes the next interval. A frame that is a total is ignored. */
int neighbors_add_frame(struct neighbors *neighbors, const struct cgperf_frame *frame);

/* In its place, for a frame of the history, whose findings were made then: call the first, the
 * second for each of them, and the third. Without a frame, findings go only to the summary. */
int neighbors_replay_frame(struct neighbors *neighbors, const struct cgperf_frame *frame,
                           const bool judged[RESOURCES]);
int neighbors_replay_finding(struct neighbors *neighbors, const struct finding *finding);
int neighbors_end_replay(struct neighbors *neighbors);

/* Before the first frame: one from the history, each older than the last. They are the baseline for
 * contention that began before the first frame. */
int neighbors_add_baseline(struct neighbors *neighbors, const struct cgperf_frame *frame);

/* What holds now. Both lists have the worst finding first, and last until the next frame. */
struct findings neighbors_findings(const struct neighbors *neighbors);

/* Those of a workload's own limit, also where the options did not pick it as a victim. */
struct findings neighbors_own_limits(const struct neighbors *neighbors);

/* The last frame's OOM kills and restarts; NULL after the last. */
const struct life_event *neighbors_life_event(const struct neighbors *neighbors, size_t index);

/* The whole run's findings, if the options asked to keep them; see summary.h. `*dropped`, which may
 * be NULL, says that there were too many to keep. */
int neighbors_summary(struct neighbors *neighbors, struct findings *findings, bool *dropped);

/* How many frames were judged. */
size_t neighbors_frames(const struct neighbors *neighbors);

/* Whether any frame had the data to judge the resource. If not, a lack of findings says nothing. */
bool neighbors_judged(const struct neighbors *neighbors, enum resource resource);

/* "not judged: cache and bandwidth, which take ...". NULL if all was. */
const char *neighbors_unjudged(const struct neighbors *neighbors, char text[SENTENCE_SIZE]);

/* Replaces a suspicion, now and whenever it comes up again, by what a probe has measured: the
 * victim's IPC with the suspect and without. Equal figures clear the suspect. */
int neighbors_settle(struct neighbors *neighbors, const struct finding *finding, double ipc,
                     double ipc_alone);

const struct workloads *neighbors_workloads(const struct neighbors *neighbors);

/* False if the workload is gone. With a `finding`, of which it is the victim, the figures are
 * those for that finding's culprit and L3 domain. */
bool neighbors_workload_stats(const struct neighbors *neighbors, uint64_t target,
                              const struct finding *finding, struct workload_stats *stats);
