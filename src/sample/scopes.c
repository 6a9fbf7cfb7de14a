#include "sample/scopes.h"

#include "base/file.h"

/* Past these, one set of events samples the whole host and we pick out the targets' samples. */
enum { MAX_CGROUP_SCOPES = 8, MAX_THREAD_STREAMS = 4096 };

static int read_targets(struct sampler *sampler, const struct sampler_options *options)
{
    bool cgroups = false;

    for (size_t i = 0; i < options->target_count; i++)
        cgroups |= selects_cgroups(options->targets[i].kind);
    TRY(origins_open(&sampler->origins, cgroups, &sampler->notes));
    for (size_t i = 0; i < options->target_count; i++) {
        struct sampler_target target = options->targets[i];

        if (selects_cgroups(target.kind))
            TRY(selection_add(sampler->origins.selection, target.kind, target.name));
        else
            TRY(pids_parse(target.name,
                           target.kind == CGPERF_TARGET_THREADS ? &sampler->tids : &sampler->pids));
    }
    for (size_t i = 0; i < sampler->pids.count; i++)
        if (!process_alive(sampler->pids.at[i]))
            return fail(ESRCH, "there is no process %d", sampler->pids.at[i]);
    for (size_t i = 0; i < sampler->tids.count; i++)
        if (!thread_alive(sampler->tids.at[i]))
            return fail(ESRCH, "there is no thread %d", sampler->tids.at[i]);
    return 0;
}

static int process_of_thread(pid_t tid, pid_t *pid)
{
    char path[64];
    uint64_t number;

    snprintf(path, sizeof path, "/proc/%d/status", tid);
    TRY(file_read_keyed(AT_FDCWD, path, "Tgid:", &number));
    *pid = number;
    return 0;
}

/* Each thread once, however often it was named. All of a target thread's process is tracked, since
 * any of its threads may map code. */
enum { TRACKED = 1, SAMPLED = 2, WITH_CHILDREN = 4 };

static int mark_threads(struct sampler *sampler, pid_t task, bool whole, struct map *marks)
{
    pid_list threads = { 0 };
    struct process *process;
    pid_t pid;

    TRY(process_of_thread(task, &pid));
    TRY(spaces_get(&sampler->spaces, pid, &process));
    process->wanted |= whole;
    int error = process_threads(pid, &threads);
    for (size_t i = 0; !error && i < threads.count; i++) {
        uintptr_t mark = (uintptr_t)map_get(marks, threads.at[i]) | TRACKED;

        mark |= whole ? SAMPLED | WITH_CHILDREN : threads.at[i] == task ? SAMPLED : 0;
        error = map_put(marks, threads.at[i], (void *)mark);
    }
    free(threads.at);
    return error;
}

static int open_threads(struct sampler *sampler, const struct map *marks)
{
    MAP_FOREACH(slot, marks) {
        uintptr_t mark = (uintptr_t)slot->value;

        TRY(streams_add(&sampler->streams,
                        (struct scope){ SCOPE_FAMILY, slot->key, mark & WITH_CHILDREN, true }));
        if (mark == (TRACKED | SAMPLED))
            TRY(streams_add(&sampler->streams,
                            (struct scope){ SCOPE_THREAD, slot->key, .samples = true }));
    }
    return 0;
}

int scopes_open(struct sampler *sampler, const struct sampler_options *options)
{
    CLEAR(map_clear) struct map marks = { 0 };
    struct origins *origins = &sampler->origins;

    origins->ids_wrong = !sampler->streams.tracker.cgroup;
    TRY(read_targets(sampler, options));
    if (options->command)
        return streams_add(&sampler->streams,
                           (struct scope){ SCOPE_COMMAND, options->command, true, true });
    for (size_t i = 0; i < sampler->pids.count; i++)
        TRY(mark_threads(sampler, sampler->pids.at[i], true, &marks));
    for (size_t i = 0; i < sampler->tids.count; i++)
        TRY(mark_threads(sampler, sampler->tids.at[i], false, &marks));
    if (marks.count && !origins->targeted &&
        (marks.count * cpuset_count(&sampler->streams.online) <= MAX_THREAD_STREAMS ||
         !streams_may_see_host(&sampler->streams)))
        return open_threads(sampler, &marks);

    sampler->host_wide = true;
    sampler->by_cgroup = origins->targeted && !marks.count && !origins->ids_wrong &&
                         !origins->selection->rules.count &&
                         origins->selection->count <= MAX_CGROUP_SCOPES;
    sampler->filtered = options->target_count;
    /* A process may map its code before it joins a target cgroup. */
    TRY(streams_add(&sampler->streams, (struct scope){ SCOPE_HOST, .samples = !sampler->by_cgroup,
                                                       .tracking = true }));
    return scopes_follow_cgroups(sampler);
}

static int open_cgroup(struct sampler *sampler, const struct cgroup *cgroup)
{
    /* An event on a cgroup covers its descendants. */
    for (const struct cgroup *above = cgroup->parent; above; above = above->parent)
        if (above->selected)
            return 0;
    int fd = openat(sampler->origins.selection->tree.root, cgroup_relative(cgroup->path),
                    O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT ? 0 : fail_errno("cannot open cgroup %s", cgroup->path);
    return streams_add(&sampler->streams, (struct scope){ SCOPE_CGROUP, fd, .samples = true });
}

int scopes_follow_cgroups(struct sampler *sampler)
{
    cgroup_list *joined = &sampler->origins.joined;

    while (joined->count) {
        struct cgroup *cgroup = joined->at[--joined->count];
        int error = sampler->by_cgroup && !cgroup->gone ? open_cgroup(sampler, cgroup) : 0;

        cgroup_release(cgroup);
        TRY(error);
    }
    return 0;
}

bool scopes_gone(const struct sampler *sampler)
{
    for (size_t i = 0; i < sampler->pids.count; i++)
        if (process_alive(sampler->pids.at[i]))
            return false;
    for (size_t i = 0; i < sampler->tids.count; i++)
        if (thread_alive(sampler->tids.at[i]))
            return false;
    return sampler->origins.targeted ? selection_exhausted(sampler->origins.selection)
                                     : sampler->pids.count || sampler->tids.count;
}
