#include "cli/why/subject.h"

#include "base/text.h"

#define WHOLE_HOST "the root cgroup is the whole host; `cgperf neighbors` looks at all of it"

static void drop_frame(struct subject *subject)
{
    while (subject->in_frame.count)
        free(subject->in_frame.at[--subject->in_frame.count]);
}

void subject_clear(struct subject *subject)
{
    drop_frame(subject);
    free(subject->in_frame.at);
    cgroup_filter_clear(&subject->live);
    recorded_names_clear(&subject->recorded);
    time_shares_clear(&subject->shares);
    request_shares_clear(&subject->requests);
    totals_clear(&subject->totals);
}

static int find_recorded(struct subject *subject, struct target_request request)
{
    const struct targets one = { .requests = { .at = &request, .count = 1 } };

    recorded_names_clear(&subject->recorded);
    subject->request = request;
    return history_find_targets(subject->history, &one, &subject->recorded);
}

static int find_name(struct subject *subject, const char *name)
{
    if (!subject->history) {
        TRY(cgroup_filter_add_name(&subject->live, name));
        subject->request = subject->live.names.at[0];
        return 0;
    }
    int error = find_recorded(subject, (struct target_request){ CGPERF_TARGET_CGROUP, name });
    return error != -ENOENT || *name == '/'
               ? error
               : find_recorded(subject, (struct target_request){ CGPERF_TARGET_CONTAINER, name });
}

/* The length of the subject's cgroup that `path` is or lies in, or 0. */
static size_t find_above(const struct subject *subject, const char *path, const char *container)
{
    return subject->history ? recorded_names_find_above(&subject->recorded, path, container)
                            : paths_find_above(&subject->live.paths, path);
}

int subject_find(struct subject *subject, const char *name, const struct targets *targets,
                 const struct history *history)
{
    subject->history = history;
    if (name) {
        TRY(find_name(subject, name));
    } else {
        subject->request = targets->requests.at[0];
        TRY(history ? find_recorded(subject, subject->request)
                    : cgroup_filter_add(&subject->live, subject->request));
    }
    if (find_above(subject, "/", NULL))
        return fail(EINVAL, WHOLE_HOST);
    if (!history && !subject->live.paths.count)
        return fail(ENOENT, "no container runs");
    /* It may be gone before the first frame. */
    MAP_FOREACH(slot, &subject->live.paths)
        snprintf(subject->path, sizeof subject->path, "%s", slot->text);
    return 0;
}

bool subject_is_victim(void *context, const struct workload_name *workload)
{
    const struct subject *subject = context;

    return subject->history
               ? recorded_names_match_workload(&subject->recorded, workload->path,
                                               workload->container)
               : cgroup_filter_matches(&subject->live, workload->path, workload->container);
}

bool subject_is_wanted(void *subject, const char *path, const char *container)
{
    return subject_is_victim(subject,
                             &(struct workload_name){ .path = path, .container = container });
}

/* Makes the first `length` bytes of the row's path the current cgroup. Returns 1 if the frame did
 * not have that yet. */
static int enter_cgroup(struct subject *subject, const struct row *row, size_t length)
{
    const struct candidate member = { .path = row->path, .container = row->container };
    size_t pod = pod_name_length(&member, length);

    if (strncmp(subject->path, row->path, length) != 0 || subject->path[length]) {
        subject->several_paths |= *subject->path != '\0';
        snprintf(subject->path, sizeof subject->path, "%.*s", (int)length, row->path);
        *subject->known_as = '\0';
        subject->is_container = false;
    }
    if (row->container && (pod || !row->path[length])) {
        snprintf(subject->known_as, sizeof subject->known_as, "%.*s", pod ? (int)pod : PATH_MAX - 1,
                 row->container);
        subject->is_container = !pod;
    }
    for (size_t i = 0; i < subject->in_frame.count; i++)
        if (!strcmp(subject->in_frame.at[i], subject->path))
            return 0;
    TRY(ARRAY_RESERVE(subject->in_frame, subject->in_frame.count + 1));
    char *copy = subject->in_frame.at[subject->in_frame.count++] = strdup(subject->path);
    return copy ? 1 : fail_memory();
}

int subject_add_frame(struct subject *subject, const struct neighbors *neighbors,
                      const struct cgperf_frame *frame)
{
    const struct cgperf_frame heading = { .seconds = frame->seconds, .columns = frame->columns };
    bool gone = true;

    drop_frame(subject);
    subject->requests.counts.overdue = 0; /* only the last frame's are */
    subject->shares.path = subject->path;
    for (size_t i = 0; i < frame->rows.count; i++) {
        const struct row *row = &frame->rows.at[i];
        size_t length = row->path ? find_above(subject, row->path, row->container) : 0;

        if (!length)
            continue;
        if (!subject->in_frame.count)
            TRY(totals_add(&subject->totals, &heading));
        int is_new = TRY(enter_cgroup(subject, row, length));
        if (is_new) {
            TRY(time_shares_add(&subject->shares, neighbors, frame));
            TRY(request_shares_add(&subject->requests, subject->path,
                                   neighbors_workloads(neighbors), frame));
            TRY(request_shares_add_limits(&subject->requests, neighbors_workloads(neighbors),
                                          neighbors_own_limits(neighbors)));
        }
        if (!time_shares_count_target(&subject->shares, neighbors, row->target))
            continue;
        gone &= row->last;
        TRY(totals_add_row(&subject->totals, &(struct row){ .target = 1 }, frame_cell(frame, i, 0),
                           frame->columns.count));
    }
    subject->shares.seconds += subject->in_frame.count ? frame->seconds : 0;
    subject->requests.seconds += subject->in_frame.count ? frame->requests.seconds : 0;
    return gone;
}

/* What a container's name was matched with, or NULL if another kind of target was given. */
static const struct name_match *first_match(const struct subject *subject)
{
    return subject->history && subject->request.kind == CGPERF_TARGET_CONTAINER
               ? subject->recorded.names.at[0].search.matches.at[0]
               : NULL;
}

/* The full name of the pod or unit that was asked for by name, or NULL. */
static const char *group_name(const struct subject *subject)
{
    const struct name_match *match = first_match(subject);
    const struct cgroup *cgroup = map_get_text(&subject->live.paths, subject->path);

    if (subject->request.kind != CGPERF_TARGET_CONTAINER)
        return NULL;
    if (match)
        return match->kind == MATCH_POD || match->kind == MATCH_UNIT ? match->name : NULL;
    if (subject->live.paths.count > 1) /* the containers of a pod that has no cgroup of its own */
        return subject->request.name;
    return cgroup && !*cgroup->container->id ? cgroup->container->name : NULL;
}

static size_t count_cgroups(const struct subject *subject)
{
    if (!subject->history)
        return subject->live.paths.count;
    return first_match(subject) ? subject->recorded.names.at[0].search.by_path.count : 1;
}

/* Whether `cgperf why NAME` would answer for something else, or refuse it as ambiguous. */
static bool means_another(const struct subject *subject, const char *name)
{
    AUTO_FREE struct subject *other = calloc(1, sizeof *other);

    if (!other)
        return true;
    other->history = subject->history;
    int error = find_name(other, name);
    bool differs = error < 0 ? error != -ENOENT /* it has ended */
                             : find_above(other, subject->path, NULL) != strlen(subject->path) ||
                                   count_cgroups(other) != count_cgroups(subject);
    subject_clear(other);
    return differs;
}

/* Several cgroups that no one name stands for. */
static bool describe_sum(struct subject *subject, struct why *why)
{
    enum cgperf_target kind = subject->request.kind;

    if (kind == CGPERF_TARGET_CONTAINER || !subject->several_paths)
        return false;
    if (kind == CGPERF_TARGET_ALL_CONTAINERS)
        snprintf(subject->heading, sizeof subject->heading, "All containers");
    else
        snprintf(subject->heading, sizeof subject->heading, "The cgroups %s %s",
                 selects_cgroups(kind) ? "that match" : "of", subject->request.name);
    why->heading = subject->heading;
    subject->shares.path = subject->shares.container = NULL;
    return true;
}

int subject_describe(struct subject *subject, struct why *why)
{
    const char *group = group_name(subject);
    const char *name =
        *subject->known_as && !(group && subject->is_container) ? subject->known_as : group;

    TRY(time_shares_finish(&subject->shares));
    frame_compute_metrics(&subject->totals.frame);
    why->shares = &subject->shares;
    why->requests = &subject->requests;
    why->totals = &subject->totals.frame;
    if (describe_sum(subject, why))
        return 0;
    subject->shares.path =
        group && subject->several_paths && subject->is_container ? NULL : subject->path;
    subject->shares.container = subject->is_container && !group ? subject->known_as : NULL;
    why->heading = subject->path;
    why->name =
        subject->request.kind == CGPERF_TARGET_CGROUP ? subject->request.name : subject->path;
    why->name_is_path = true;
    if (!name)
        return 0;
    if (!means_another(subject, name)) {
        why->heading = why->name = name;
        why->name_is_path = false;
    } else if (!group && container_id_of(subject->path, strlen(subject->path), subject->id)) {
        subject->id[SHORT_ID_DIGITS] = '\0';
        snprintf(subject->heading, sizeof subject->heading, "%s (%.*s)", name, SHORT_ID_DIGITS,
                 subject->id);
        why->heading = subject->heading;
        why->name = subject->id;
        why->name_is_path = false;
    }
    return 0;
}
