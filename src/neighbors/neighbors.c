#include "neighbors/neighbors.h"

#include <math.h>

#include "base/error.h"
#include "neighbors/blockers.h"
#include "neighbors/cache_baseline.h"
#include "neighbors/thresholds.h"

struct neighbors {
    struct neighbors_options options;
    struct detection detection;
    struct life_watch life;
    struct map settled; /* struct before_and_now of the victim's IPC, by the finding's key */
    ARRAY(struct finding) own_limits;
    struct cgperf_frame replayed; /* only to own the findings' sentences */
    bool skipped_short_frame;     /* the last one */
};

int neighbors_new(const struct neighbors_options *options, struct neighbors **neighbors)
{
    *neighbors = calloc(1, sizeof **neighbors);
    if (!*neighbors)
        return fail_memory();
    if (options)
        (*neighbors)->options = *options;
    (*neighbors)->detection.victims_named = (*neighbors)->options.is_victim;
    return 0;
}

void neighbors_free(struct neighbors *neighbors)
{
    if (!neighbors)
        return;
    workloads_clear(&neighbors->detection.workloads);
    finding_summary_clear(&neighbors->detection.summary);
    free(neighbors->detection.findings.at);
    free(neighbors->own_limits.at);
    MAP_FOREACH(slot, &neighbors->settled)
        free(slot->value);
    map_clear(&neighbors->settled);
    frame_clear(&neighbors->replayed);
    cache_baseline_clear(&neighbors->detection.baseline);
    life_watch_clear(&neighbors->life);
    free(neighbors);
}

/* The root's own tasks are mostly the kernel's, whose waits nobody can act on. */
static bool is_victim(const struct neighbors_options *options, const struct workload_name *name)
{
    return name->path[1] && (!options->is_victim || options->is_victim(options->context, name));
}

/* The victim's time in the last frame, if `seconds` of it were the finding's. */
static struct victim_time time_of_victim(const struct workloads *workloads,
                                         const struct finding *finding, double seconds)
{
    const struct workload *victim = workloads_find(workloads, finding->victim.target);
    double cpus = victim ? victim->cpus : NAN;
    double tasks = victim && !isnan(cpus) ? workload_tasks(victim) : 1;

    return (struct victim_time){ .seconds = seconds,
                                 .total_ms = tasks * seconds * 1000,
                                 .running_ms = cpus * seconds * 1000 };
}

/* A judge gives the time that was lost in waits, or else the share of its speed that the victim
 * loses while it runs. */
static void complete_time(const struct workloads *workloads, struct finding *finding)
{
    struct victim_time time = time_of_victim(workloads, finding, workloads->seconds);

    if (resources[finding->resource].judged_by_waits) {
        time.lost_ms = finding->time.lost_ms;
        finding->time = time;
        return;
    }
    finding->evidence.ipc_loss = finding->impact;
    time.lost_ms = fmax(finding->impact, 0) * fmin(time.running_ms, time.total_ms);
    finding_set_time(finding, time);
}

/* Returns whether the finding still holds. */
static bool apply_probe(const struct neighbors *neighbors, struct finding *finding)
{
    const struct before_and_now *ipc = map_get(&neighbors->settled, finding_key(finding));

    if (!ipc || finding->confidence != CONFIDENCE_SUSPECTED)
        return true;
    finding->confidence = CONFIDENCE_MEASURED;
    finding->impact = 1 - ipc->now / ipc->before;
    finding->evidence.ipc = *ipc;
    finding->evidence.probed = true;
    complete_time(&neighbors->detection.workloads, finding);
    return finding->evidence.ipc_loss > 0;
}

/* Sorts the findings, and keeps those of the wanted victims. A victim that runs in several L3
 * domains may meet the same culprit in each: only the worst of those findings is kept. */
static int select_findings(struct neighbors *neighbors, bool replayed)
{
    const struct neighbors_options *options = &neighbors->options;
    struct detection *detection = &neighbors->detection;
    CLEAR(map_clear) struct map seen = { 0 };
    size_t kept = 0;

    findings_sort(detection->findings.at, detection->findings.count);
    neighbors->own_limits.count = 0;
    for (size_t i = 0; i < detection->findings.count; i++) {
        struct finding *finding = &detection->findings.at[i];

        if (resources[finding->resource].own_limit)
            TRY(ARRAY_PUSH(neighbors->own_limits, *finding));
        if (map_get(&seen, finding_key(finding)) || !is_victim(options, &finding->victim) ||
            (!replayed && is_harmless_to_requests(&detection->workloads, finding)) ||
            !apply_probe(neighbors, finding))
            continue;
        TRY(map_put(&seen, finding_key(finding), finding));
        if (options->keep_summary)
            TRY(finding_summary_add(&detection->summary, finding));
        detection->findings.at[kept++] = *finding;
    }
    detection->findings.count = kept;
    return 0;
}

static int take_frame(struct neighbors *neighbors, const struct cgperf_frame *frame, double seconds)
{
    struct life_watch *life = &neighbors->life;
    size_t kept = 0;

    TRY(workloads_update(&neighbors->detection.workloads, frame, seconds));
    TRY(life_watch_add_frame(life, &neighbors->detection.workloads, frame));
    for (size_t i = 0; i < life->events.count; i++)
        if (is_victim(&neighbors->options, &life->events.at[i].name))
            life->events.at[kept++] = life->events.at[i];
    life->events.count = kept;
    return 0;
}

struct findings neighbors_own_limits(const struct neighbors *neighbors)
{
    return (struct findings){ neighbors->own_limits.at, neighbors->own_limits.count };
}

const struct life_event *neighbors_life_event(const struct neighbors *neighbors, size_t index)
{
    return index < neighbors->life.events.count ? &neighbors->life.events.at[index] : NULL;
}

int neighbors_add_frame(struct neighbors *neighbors, const struct cgperf_frame *frame)
{
    struct detection *detection = &neighbors->detection;
    struct workloads *workloads = &detection->workloads;
    double seconds = frame->seconds > 0 ? frame->seconds : frame->time - workloads->time;
    /* A second short frame in a row means that the interval has changed. */
    bool too_short =
        seconds < workloads->seconds * MIN_FRAME_LENGTH && !neighbors->skipped_short_frame;

    if (frame->total || !(seconds > 0) || too_short) {
        neighbors->skipped_short_frame = !frame->total;
        return 0;
    }
    neighbors->skipped_short_frame = false;
    detection->findings.count = 0;
    TRY(take_frame(neighbors, frame, seconds));
    RESOURCE_FOREACH(resource) {
        const struct judge *judge = judge_of(resource);

        if (resource_has_judge(resource))
            TRY(judge->detect ? judge->detect(detection, frame)
                              : blockers_detect(detection, frame, resource));
    }
    for (size_t i = 0; i < detection->findings.count; i++) {
        detection->findings.at[i].timestamp = frame->timestamp;
        complete_time(workloads, &detection->findings.at[i]);
    }
    return select_findings(neighbors, false);
}

int neighbors_replay_frame(struct neighbors *neighbors, const struct cgperf_frame *frame,
                           const bool judged[RESOURCES])
{
    struct detection *detection = &neighbors->detection;

    RESOURCE_FOREACH(resource)
        detection->judged[resource] |= judged[resource];
    detection->findings.count = 0;
    frame_drop_texts(&neighbors->replayed);
    return frame ? take_frame(neighbors, frame, frame->seconds) : 0;
}

int neighbors_replay_finding(struct neighbors *neighbors, const struct finding *finding)
{
    struct detection *detection = &neighbors->detection;
    const struct workload *victim = workloads_find(&detection->workloads, finding->victim.target),
                          *culprit = workloads_find(&detection->workloads, finding->culprit.target);
    struct finding own = *finding;

    if (!own.time.seconds) { /* the history has only its impact */
        own.time = time_of_victim(&detection->workloads, &own, fmax(own.until - own.since, 1e-3));
        own.time.lost_ms = fmax(own.impact, 0) * own.time.total_ms;
    }
    if (!neighbors_frames(neighbors) && is_victim(&neighbors->options, &finding->victim))
        return finding_summary_add(&detection->summary, &own);
    if (!victim || !culprit)
        return 0;
    own.victim = victim->name;
    own.culprit = culprit->name;
    TRY(frame_keep(&neighbors->replayed, &own.sentence));
    return ARRAY_PUSH(detection->findings, own);
}

int neighbors_end_replay(struct neighbors *neighbors)
{
    return select_findings(neighbors, true);
}

int neighbors_add_baseline(struct neighbors *neighbors, const struct cgperf_frame *frame)
{
    return cache_baseline_add_frame(&neighbors->detection.baseline, frame);
}

struct findings neighbors_findings(const struct neighbors *neighbors)
{
    return (struct findings){ .at = neighbors->detection.findings.at,
                              .count = neighbors->detection.findings.count };
}

int neighbors_summary(struct neighbors *neighbors, struct findings *findings, bool *dropped)
{
    if (dropped)
        *dropped = neighbors->detection.summary.dropped;
    return finding_summary_list(&neighbors->detection.summary, findings);
}

size_t neighbors_frames(const struct neighbors *neighbors)
{
    return neighbors->detection.workloads.frame;
}

bool neighbors_judged(const struct neighbors *neighbors, enum resource resource)
{
    return neighbors->detection.judged[resources[resource].found_with];
}

const char *neighbors_unjudged(const struct neighbors *neighbors, char text[SENTENCE_SIZE])
{
    *text = '\0';
    RESOURCE_FOREACH(resource) {
        if (!resource_has_judge(resource) || neighbors_judged(neighbors, resource))
            continue;
        sentence_add(text, "%s%s", *text ? "; " : "not judged: ", resource_name(resource));
        bool several = false;
        RESOURCE_FOREACH(other) {
            if (other != resource && resources[other].found_with == resource &&
                !resources[other].judged_by_waits) {
                sentence_add(text, " and %s", resource_name(other));
                several = true;
            }
        }
        sentence_add(text, ", which take%s %s", several ? "" : "s", resources[resource].needs);
    }
    return *text ? text : NULL;
}

int neighbors_settle(struct neighbors *neighbors, const struct finding *finding, double ipc,
                     double ipc_alone)
{
    AUTO_FREE struct before_and_now *kept = malloc(sizeof *kept);
    struct finding settled = *finding;

    if (!kept)
        return fail_memory();
    *kept = (struct before_and_now){ .before = ipc_alone, .now = ipc };
    free(map_remove(&neighbors->settled, finding_key(finding)));
    TRY(map_put(&neighbors->settled, finding_key(finding), kept));
    TAKE(kept);
    settled.since = 0;
    finding_summary_retract(&neighbors->detection.summary, &settled);
    settled.since = finding->since;
    return neighbors->options.keep_summary && apply_probe(neighbors, &settled)
               ? finding_summary_add(&neighbors->detection.summary, &settled)
               : 0;
}

const struct workloads *neighbors_workloads(const struct neighbors *neighbors)
{
    return &neighbors->detection.workloads;
}

bool neighbors_workload_stats(const struct neighbors *neighbors, uint64_t target,
                              const struct finding *finding, struct workload_stats *stats)
{
    const struct workload *workload = workloads_find(&neighbors->detection.workloads, target);
    static const struct finding none;

    if (!workload || workload->gone)
        return false;
    *stats =
        (struct workload_stats){ .whole = workload->is_leaf, .cpus = workload->cpus, .ipc = NAN };
    blockers_get_stats(workload, finding ?: &none, stats);
    RESOURCE_FOREACH(resource)
        if (resource_has_judge(resource) && judge_of(resource)->get_stats)
            judge_of(resource)->get_stats(workload, finding ?: &none, stats);
    return true;
}
