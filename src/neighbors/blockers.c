#include "neighbors/blockers.h"

#include <math.h>

#include "base/error.h"
#include "base/text.h"
#include "neighbors/breakdown.h"
#include "neighbors/thresholds.h"

enum { MAX_BLOCKERS = 8, MAX_CROWD_LEVELS = 12 };

/* A workload that the victim waits behind. */
struct blocker {
    uint64_t target; /* the victim's own for its limit; 0 for a free slot */
    enum resource resource;
    double wait, smooth_wait;
    double seconds, since; /* for how long the wait has been significant, and from when */

    /* The evidence, from the last frame that had any. */
    double largest;              /* of its waits in this frame */
    struct wait_details details; /* with bytes a second */
    char where[sizeof((struct evidence *)0)->where];
};

/* All the neighbours that have no finding of their own. */
struct crowd {
    struct blocker sum; /* its target is their common parent */
    /* While that is looked for: the parent of the heaviest of them, and the milliseconds behind
     * those that are below that cgroup, below its parent, and so on. */
    bool seeks_parent;
    const struct workload *heaviest;
    double heaviest_wait, below[MAX_CROWD_LEVELS];
};

struct blockers {
    double behind_others;             /* in this frame */
    double smooth_cpus, smooth_tasks; /* on a CPU; and all that ran or waited */
    double weight;      /* of the frames so far, so that the first means are not biased towards 0 */
    struct blocker *at; /* MAX_BLOCKERS of them, or none while its waits are negligible */
    struct crowd *crowd; /* likewise */
};

/* Most workloads hardly wait, and get no room for blockers. */
static int make_room(struct workload *workload, enum resource resource)
{
    struct blockers *state = workload->state[resource];
    size_t size = MAX_BLOCKERS * sizeof *state->at + sizeof *state->crowd;

    if (state->at)
        return 0;
    state = realloc(state, sizeof *state + size);
    if (!state)
        return fail_memory();
    workload->state[resource] = state;
    state->at = memset(state + 1, 0, size);
    state->crowd = (struct crowd *)(state->at + MAX_BLOCKERS);
    return 0;
}

#define BLOCKERS_FOREACH(blocker, state)                                                         \
    for (struct blocker *blocker = (state)->at; blocker && blocker < (state)->at + MAX_BLOCKERS; \
         blocker++)

/* With all slots taken, the smallest wait is replaced: a victim has few neighbours that matter. */
static struct blocker *find_blocker(struct blockers *victim, uint64_t target,
                                    enum resource resource, double tasks)
{
    struct blocker *least = victim->at;

    for (struct blocker *blocker = least; blocker < victim->at + MAX_BLOCKERS; blocker++) {
        if (blocker->target == target && blocker->resource == resource)
            return blocker;
        if (blocker->wait + blocker->smooth_wait < least->wait + least->smooth_wait)
            least = blocker;
    }
    if (tasks <= least->wait + least->smooth_wait)
        return NULL;
    *least = (struct blocker){ .target = target, .resource = resource };
    return least;
}

static bool is_listed(const char *list, const char *name)
{
    for (const char *at = list; (at = strstr(at, name)); at++)
        if ((at == list || at[-1] == ' ') && (!at[strlen(name)] || at[strlen(name)] == ','))
            return true;
    return false;
}

/* The root's processes are listed, the worst first. Of anything else only the worst counts. */
static void note_where(struct blocker *blocker, const struct wait *wait, double tasks)
{
    char before[sizeof blocker->where];
    bool lists = wait->cause == RESOURCE_CPU && blocker->largest > 0,
         first = tasks > blocker->largest;

    memcpy(before, blocker->where, sizeof before);
    if (lists ? is_listed(before, wait->where) || tasks < blocker->largest * MIN_LISTED_SHARE
              : !first)
        return;
    if (!lists)
        snprintf(blocker->where, sizeof blocker->where, "%s", wait->where);
    else if (snprintf(blocker->where, sizeof blocker->where, "%s, %s", first ? wait->where : before,
                      first ? before : wait->where) >= (int)sizeof blocker->where)
        memcpy(blocker->where, before, sizeof before);
}

static void add_wait(struct blocker *blocker, const struct wait *wait, double seconds)
{
    double tasks = wait->ms / 1000 / seconds;

    blocker->wait += tasks;
    if (!wait->where || !*wait->where)
        return;
    note_where(blocker, wait, tasks);
    if (tasks > blocker->largest) {
        blocker->largest = tasks;
        blocker->details = wait->details;
        blocker->details.waiter_bytes /= seconds;
        blocker->details.holder_bytes /= seconds;
    }
}

static int add_waits(const struct workloads *workloads, const struct waits *waits,
                     enum resource judged)
{
    for (size_t i = 0; i < workloads->all.count; i++) {
        struct blockers *state = workloads->all.at[i]->state[judged];

        state->behind_others = 0;
        BLOCKERS_FOREACH(blocker, state)
            blocker->wait = blocker->largest = 0;
    }
    for (const struct wait *wait = waits->list.at;
         wait && wait < waits->list.at + waits->list.count; wait++) {
        if (resources[wait->cause].found_with != judged)
            continue;
        struct time_part part = time_part_of_wait(workloads, wait);
        double tasks = part.ms / 1000 / workloads->seconds;

        if (!part.cgroup || !(part.culprit || resources[part.cause].own_limit))
            continue;
        struct workload *victim = part.cgroup->owner;
        struct blockers *state = victim->state[judged];

        state->behind_others += part.culprit ? tasks : 0;
        if (!state->at && fmax(state->behind_others, tasks) < NEGLIGIBLE_TASKS)
            continue;
        TRY(make_room(victim, judged));
        state = victim->state[judged];
        struct blocker *blocker =
            part.several
                ? NULL
                : find_blocker(state, (part.culprit ?: victim)->name.target, part.cause, tasks);

        if (blocker)
            add_wait(blocker, wait, workloads->seconds);
    }
    return 0;
}

/* `tasks` are all of the victim's that ran or waited. */
static double impact_of(double wait, double tasks)
{
    return wait > 0 ? fmin(wait / tasks, 1) : 0;
}

static bool is_found(const struct blocker *blocker)
{
    return blocker->seconds >= MIN_WAIT_SECONDS;
}

/* One frame's step of a blocker. */
struct step {
    double seconds, time;
    double alpha;               /* of the exponential means */
    double tasks, smooth_tasks; /* all of the victim's that ran or waited */
    double min_wait, min_impact;
    bool spans_frames;
};

/* A finding begins by the frames' own waits, and ends by their mean. */
static void advance(struct blocker *blocker, const struct step *step)
{
    bool found = is_found(blocker);
    double scale = found ? WAIT_HYSTERESIS : 1;

    blocker->smooth_wait += step->alpha * (blocker->wait - blocker->smooth_wait);
    bool lasts = blocker->smooth_wait >= step->min_wait * scale &&
                 impact_of(blocker->smooth_wait, step->smooth_tasks) >= step->min_impact * scale;
    if (!found && blocker->wait >= step->min_wait &&
        impact_of(blocker->wait, step->tasks) >= step->min_impact)
        blocker->seconds +=
            step->seconds * (step->spans_frames ? fmin(fmax(blocker->wait, 1), 2) : 1);
    else if (!lasts || !(found || step->spans_frames))
        blocker->seconds = 0;
    if (!found)
        blocker->since = step->time;
}

/* Returns whether the crowd has become a finding, and has no culprit yet. */
static bool advance_crowd(const struct workloads *workloads, struct blockers *state,
                          struct step step)
{
    struct crowd *crowd = state->crowd;
    bool found = is_found(&crowd->sum);
    double largest = 0;

    crowd->sum.wait = state->behind_others;
    BLOCKERS_FOREACH(blocker, state) {
        if (resources[blocker->resource].own_limit)
            continue;
        if (is_found(blocker))
            crowd->sum.wait -= blocker->wait;
        else
            largest = fmax(largest, blocker->smooth_wait);
    }
    crowd->sum.wait = fmax(crowd->sum.wait, 0);
    step.min_wait = MIN_CROWD_TASKS;
    step.min_impact = MIN_CROWD_IMPACT;
    advance(&crowd->sum, &step);
    if (!found && is_found(&crowd->sum) && largest > MAX_SHARE_OF_CROWD * crowd->sum.smooth_wait)
        crowd->sum.seconds -= step.seconds;
    if (!found || !workloads_find(workloads, crowd->sum.target))
        *crowd = (struct crowd){ .sum = crowd->sum, .seeks_parent = is_found(&crowd->sum) };
    return crowd->seeks_parent;
}

static bool advance_victim(const struct workloads *workloads, const struct workload *workload,
                           enum resource judged, double decay)
{
    struct blockers *state = workload->state[judged];

    state->weight = state->weight * decay + (1 - decay);
    struct step step = { .seconds = workloads->seconds,
                         .time = workloads->time,
                         .alpha = (1 - decay) / state->weight,
                         .tasks = workload_tasks(workload),
                         .min_wait = MIN_WAITING_TASKS,
                         .min_impact = MIN_WAIT_IMPACT,
                         .spans_frames = judge_of(judged)->waits_span_frames };
    state->smooth_cpus += step.alpha * (workload->cpus - state->smooth_cpus);
    step.smooth_tasks = state->smooth_tasks += step.alpha * (step.tasks - state->smooth_tasks);
    if (!state->at)
        return false;
    double largest = 0;
    BLOCKERS_FOREACH(blocker, state) {
        advance(blocker, &step);
        largest = fmax(largest, blocker->smooth_wait);
    }
    bool seeks_parent = advance_crowd(workloads, state, step);
    if (fmax(largest, state->crowd->sum.smooth_wait) >= NEGLIGIBLE_TASKS)
        return seeks_parent;
    state->at = NULL;
    state->crowd = NULL;
    return false;
}

/* The crowd that a wait is a part of, if that looks for its parent. */
static struct crowd *seeking_crowd(const struct time_part *part, enum resource judged)
{
    const struct blockers *state =
        part->cgroup && part->culprit && resources[part->cause].found_with == judged
            ? part->cgroup->owner->state[judged]
            : NULL;

    if (!state || !state->crowd || !state->crowd->seeks_parent)
        return NULL;
    BLOCKERS_FOREACH(blocker, state)
        if (!part->several && blocker->target == part->culprit->name.target && is_found(blocker))
            return NULL;
    return state->crowd;
}

static void weigh_ancestors(struct crowd *crowd, const struct time_part *part)
{
    const struct workload *ancestor = crowd->heaviest;

    for (size_t level = 0; ancestor && level < MAX_CROWD_LEVELS;
         level++, ancestor = ancestor->parent)
        if (path_within(part->culprit->name.path, ancestor->name.path))
            crowd->below[level] += part->ms;
}

static void choose_parent(struct crowd *crowd, double seconds)
{
    const struct workload *ancestor = crowd->heaviest;

    for (size_t level = 0; ancestor && ancestor->parent && level + 1 < MAX_CROWD_LEVELS &&
                           crowd->below[level] < CROWD_COVERAGE * crowd->sum.wait * seconds * 1000;
         level++)
        ancestor = ancestor->parent;
    crowd->sum.target = ancestor ? ancestor->name.target : 0;
    crowd->seeks_parent = false;
}

static void find_parents(const struct workloads *workloads, const struct waits *waits,
                         enum resource judged)
{
    for (size_t i = 0; i < waits->list.count; i++) {
        struct time_part part = time_part_of_wait(workloads, &waits->list.at[i]);
        struct crowd *crowd = seeking_crowd(&part, judged);

        if (crowd && part.ms > crowd->heaviest_wait) {
            crowd->heaviest_wait = part.ms;
            crowd->heaviest = part.several ? part.culprit : part.culprit->parent ?: part.culprit;
        }
    }
    for (size_t i = 0; i < waits->list.count; i++) {
        struct time_part part = time_part_of_wait(workloads, &waits->list.at[i]);
        struct crowd *crowd = seeking_crowd(&part, judged);

        if (crowd)
            weigh_ancestors(crowd, &part);
    }
    for (size_t i = 0; i < workloads->all.count; i++) {
        struct crowd *crowd = ((struct blockers *)workloads->all.at[i]->state[judged])->crowd;

        if (crowd && crowd->seeks_parent)
            choose_parent(crowd, workloads->seconds);
    }
}

static int add_finding(struct detection *detection, enum resource judged,
                       const struct workload *victim, const struct blocker *blocker)
{
    const struct workload *culprit = workloads_find(&detection->workloads, blocker->target);

    if (!culprit)
        return 0;
    const struct blockers *own = victim->state[judged], *other = culprit->state[judged];
    double impact = impact_of(blocker->smooth_wait, own->smooth_tasks);

    bool several = blocker == &own->crowd->sum;

    /* The cluster has promised it that much, so no operator would take it away. */
    if (!several && blocker->resource == RESOURCE_CPU &&
        other->smooth_cpus < REQUEST_MARGIN * culprit->cpu_request)
        return 0;
    if (culprit != victim && !several && !detection->victims_named &&
        judge_of(judged)->is_too_light &&
        judge_of(judged)->is_too_light(impact, own->smooth_cpus, other->smooth_cpus))
        return 0;
    struct finding finding = {
        .victim = victim->name,
        .culprit = culprit->name,
        .several = several,
        .resource = several ? judged : blocker->resource,
        .time.lost_ms = blocker->wait * detection->workloads.seconds * 1000,
        .impact = impact,
        .confidence = blocker->details.inferred && culprit != victim ? CONFIDENCE_LIKELY
                                                                     : CONFIDENCE_MEASURED,
        .evidence = { .wait_ms = blocker->smooth_wait * 1000,
                      .run_ms = own->smooth_cpus * 1000,
                      .p99_ms = victim->p99_ms,
                      .max_ms = victim->max_ms,
                      .details = blocker->details },
        .since = blocker->since,
        .until = detection->workloads.time,
    };
    memcpy(finding.evidence.where, blocker->where, sizeof blocker->where);
    return ARRAY_PUSH(detection->findings, finding);
}

int blockers_detect(struct detection *detection, const struct cgperf_frame *frame,
                    enum resource judged)
{
    struct workloads *workloads = &detection->workloads;

    if (!frame_has_waits(frame, judged))
        return 0;
    TRY(workloads_add_state(workloads, judged, sizeof(struct blockers)));
    TRY(add_waits(workloads, &frame->waits, judged));
    double decay = exp(-workloads->seconds / WAIT_SMOOTHING_SECONDS);
    bool seeks_parents = false;
    for (size_t i = 0; i < workloads->all.count; i++) {
        if (!isnan(workloads->all.at[i]->cpus)) {
            detection->judged[judged] = true;
            seeks_parents |= advance_victim(workloads, workloads->all.at[i], judged, decay);
        }
    }
    if (seeks_parents)
        find_parents(workloads, &frame->waits, judged);
    for (size_t i = 0; i < workloads->all.count; i++) {
        const struct workload *victim = workloads->all.at[i];
        const struct blockers *state = victim->state[judged];

        if (isnan(victim->cpus) || !state->at)
            continue;
        BLOCKERS_FOREACH(blocker, state)
            if (is_found(blocker))
                TRY(add_finding(detection, judged, victim, blocker));
        if (is_found(&state->crowd->sum))
            TRY(add_finding(detection, judged, victim, &state->crowd->sum));
    }
    return 0;
}

void blockers_get_stats(const struct workload *workload, const struct finding *finding,
                        struct workload_stats *stats)
{
    enum resource resource = resources[finding->resource].judged_by_waits
                                 ? resources[finding->resource].found_with
                                 : RESOURCE_CPU;
    const struct blockers *state = workload->state[resource];

    stats->waiting = state ? state->behind_others : NAN;
    stats->behind = state ? 0 : NAN;
    stats->stalled = workload->stalled;
    if (state)
        BLOCKERS_FOREACH(blocker, state)
            if (blocker->target == finding->culprit.target)
                stats->behind += blocker->wait;
}
