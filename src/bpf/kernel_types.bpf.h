/* The few kernel fields that our BPF programs read. libbpf finds their real offsets at load. */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#define KERNEL_TYPE __attribute__((preserve_access_index))

#define UNKNOWN (~0ULL)
#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_NOLOAD 0x400

struct kernfs_node {
    const char *name;
    __u64 id;
} KERNEL_TYPE;

struct cgroup_root {
    int hierarchy_id;
} KERNEL_TYPE;

struct cgroup_subsys_state {
    struct cgroup *cgroup;
    struct cgroup_subsys_state *parent;
} KERNEL_TYPE;

struct cgroup {
    struct cgroup_subsys_state self;
    struct kernfs_node *kn;
    struct cgroup_root *root;
    int level;
    struct cgroup *ancestors[1]; /* from Linux 6.1 */
    __u64 ancestor_ids[1];
} KERNEL_TYPE;

struct css_set {
    struct cgroup_subsys_state *subsys[1];
    struct cgroup *dfl_cgrp;
} KERNEL_TYPE;

struct list_head {
    struct list_head *next, *prev;
} KERNEL_TYPE;

struct rq {
    struct task_struct *idle;
    __u64 clock, clock_task, clock_pelt;
    unsigned long lost_idle_time;
    __u64 prev_steal_time, prev_steal_time_rq; /* with CONFIG_PARAVIRT and its TIME_ACCOUNTING */
    struct list_head cfs_tasks; /* the queued tasks of the fair class; the last ran longest ago */
} KERNEL_TYPE;

struct task_group {
    struct sched_entity **se; /* gone in the kernels whose `cfs_rq` is a per-CPU pointer */
    struct cfs_rq **cfs_rq;
} KERNEL_TYPE;

struct cfs_rq {
    struct rq *rq;
    struct task_group *tg;
    int throttle_count;
    bool pelt_clock_throttled : 1; /* from Linux 6.18 */
    /* When the running throttle began, and the sum of the earlier ones. */
    __u64 throttled_clock_self, throttled_clock_self_time; /* from Linux 6.6 */
    __u64 throttled_clock_pelt, throttled_clock_pelt_time; /* from 5.19, and late 5.10 and 5.15 */
    __u64 throttled_clock_task, throttled_clock_task_time;
} KERNEL_TYPE;

struct sched_entity {
    __u64 sum_exec_runtime, prev_sum_exec_runtime;
    struct list_head group_node;
    struct cfs_rq *cfs_rq; /* with CONFIG_FAIR_GROUP_SCHED */
} KERNEL_TYPE;

struct thread_info {
    __u64 preempt_count; /* on arm64 */
} KERNEL_TYPE;

struct sched_info {                  /* empty without CONFIG_SCHED_INFO */
    unsigned long long last_arrival; /* on a CPU, by the run queue's clock */
} KERNEL_TYPE;

struct task_struct {
    struct thread_info thread_info;
    unsigned __state; /* from Linux 5.14 */
    long state;
    unsigned flags, in_iowait : 1;
    int pid, tgid, wake_cpu, on_cpu, exit_state;
    struct bio_list *bio_list; /* set while it submits to the block layer */
    char comm[16];
    bool throttled; /* from Linux 6.18 */
    struct task_struct *group_leader;
    unsigned long nvcsw, nivcsw;
    struct sched_entity se;
    struct sched_info sched_info;
    struct css_set *cgroups;
    struct nsproxy *nsproxy;
} KERNEL_TYPE;

/* The loader sets these with SET_HIERARCHY(). Hierarchy 0 is v2. */
const volatile int hierarchy = 0;
const volatile __u32 perf_event_cgrp_id = 0;

static __always_inline struct cgroup_subsys_state **perf_event_state(struct css_set *set)
{
    return &set->subsys[0] + perf_event_cgrp_id;
}

/* For a task that is an argument of a tp_btf program. On v2 this is the task's own cgroup, whether
 * or not the perf_event controller has reached it. */
static __always_inline __u64 cgroup_of(struct task_struct *task)
{
    if (hierarchy)
        return (*perf_event_state(task->cgroups))->cgroup->kn->id;
    return task->cgroups->dfl_cgrp->kn->id;
}

/* The same, more slowly, for any pointer to a task. To the verifier the result is a number, which a
 * function that is not static may take. */
static __always_inline struct cgroup *probe_cgroup(struct task_struct *task)
{
    struct css_set *set = BPF_CORE_READ(task, cgroups);
    struct cgroup_subsys_state *state;

    if (!hierarchy)
        return BPF_CORE_READ(set, dfl_cgrp);
    bpf_probe_read_kernel(&state, sizeof state, perf_event_state(set));
    return BPF_CORE_READ(state, cgroup);
}

static __always_inline __u64 probe_cgroup_of(struct task_struct *task)
{
    struct cgroup *cgroup = probe_cgroup(task);

    return BPF_CORE_READ(cgroup, kn, id);
}

/* Inlined in a loop, the offset of the field that this kernel lacks would be moved out of its
 * branch, and the verifier would refuse it. */
__attribute__((unused)) static __noinline __u64 ancestor_id(struct cgroup *cgroup, __u64 level)
{
    struct cgroup *ancestor;
    __u64 id;

    if (bpf_core_field_exists(cgroup->ancestors)) {
        bpf_probe_read_kernel(&ancestor, sizeof ancestor, &cgroup->ancestors[0] + level);
        return BPF_CORE_READ(ancestor, kn, id);
    }
    bpf_probe_read_kernel(&id, sizeof id, &cgroup->ancestor_ids[0] + level);
    return id;
}

/* The clock of the run queue of a task that is an argument of a tp_btf program. */
static __always_inline __u64 runqueue_clock(struct task_struct *task)
{
    return bpf_core_field_exists(task->se.cfs_rq) ? task->se.cfs_rq->rq->clock : bpf_ktime_get_ns();
}

#define PF_KTHREAD 0x00200000

struct bpf_iter_meta {
    struct seq_file *seq;
} KERNEL_TYPE;

struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
} KERNEL_TYPE;

/* A program can load the fields of its arguments directly. Any other pointer takes a helper call.
 * Code that serves both is inlined, and told which it has. */
enum access { DIRECT, PROBED };
#define READ(access, pointer, field) \
    ((access) == DIRECT ? (pointer)->field : BPF_CORE_READ(pointer, field))

static __always_inline __u32 read_state(struct task_struct *task, enum access access)
{
    return bpf_core_field_exists(task->__state) ? READ(access, task, __state)
                                                : READ(access, task, state);
}

static __always_inline __u32 state_of(struct task_struct *task)
{
    return read_state(task, DIRECT);
}
