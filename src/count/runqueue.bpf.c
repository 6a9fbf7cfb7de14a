/* Times each wait for a CPU, and charges it to the cgroups that held that CPU meanwhile. A wait is
 * counted when it ends or moves to another CPU, as the kernel's schedstat does. */
#include "count/runqueue.h"
#include "count/kernel_types.bpf.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* How many changes of cgroup a CPU remembers. The older part of a longer wait blames nobody. */
#define SLICES 64
#define UNKNOWN (~0ULL)
/* Shorter waits are many and matter only in sum. Each time that a task has gathered this much of
 * them, the last one stands for all. */
#define SHORT_NS (1ULL << 19)
#define ONE 1024 /* as a weight */

struct cfs_rq {
    __u64 throttled_clock_self_time; /* from Linux 6.5 */
    __u64 throttled_clock_pelt_time; /* from 5.19 */
    __u64 throttled_clock_task_time;
} KERNEL_TYPE;

struct sched_entity {
    struct cfs_rq *cfs_rq;
} KERNEL_TYPE;

struct task_struct___sched {
    unsigned __state; /* from Linux 5.14 */
    long state;
    int wake_cpu, exit_state;
    struct sched_entity se;
} KERNEL_TYPE;

struct waiter {
    __u64 since;     /* 0 unless the task waits */
    __u64 throttled; /* its group's throttled time by then */
    __u64 unblamed;  /* short waits so far */
};

/* It began where the one before it ended. The idle task's cgroup is 0. */
struct slice {
    __u64 end, cgroup;
};

/* Both hooks that write it hold that CPU's run-queue lock. */
struct cpu_past {
    __u64 running, newest;
    struct slice slices[SLICES];
};

/* A task goes at its last switch. Long sleepers age out if room is needed. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __type(key, int);
    __type(value, struct waiter);
} waiters SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __type(key, __u32);
    __type(value, struct cpu_past);
} pasts SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __type(key, struct wait_key);
    __type(value, struct wait_total);
} totals SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __type(key, struct pair_key);
    __type(value, __u64);
} pairs SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __type(key, int);
    __type(value, struct followers);
} followed SEC(".maps");

/* Set by user space. */
__u64 started;
bool note_holders, follow_tasks;
__u64 noted_cpus[8192 / 64];
/* Waits, pairs and tasks that found no room. */
__u64 lost_waits, lost_pairs, lost_tasks;

static __always_inline struct task_struct___sched *sched_view(struct task_struct *task)
{
    return (void *)task;
}

static __always_inline bool is_runnable(struct task_struct *task)
{
    struct task_struct___sched *view = sched_view(task);

    return bpf_core_field_exists(view->__state) ? !view->__state : !view->state;
}

/* For how long a quota, its own or an ancestor's, has stopped the task's group on its CPU. */
static __always_inline __u64 throttled_time(struct task_struct *task)
{
    if (!note_holders || !bpf_core_field_exists(sched_view(task)->se.cfs_rq))
        return UNKNOWN;
    struct cfs_rq *queue = sched_view(task)->se.cfs_rq;
    if (bpf_core_field_exists(queue->throttled_clock_self_time))
        return queue->throttled_clock_self_time;
    if (bpf_core_field_exists(queue->throttled_clock_pelt_time))
        return queue->throttled_clock_pelt_time;
    if (bpf_core_field_exists(queue->throttled_clock_task_time))
        return queue->throttled_clock_task_time;
    return UNKNOWN;
}

static __always_inline struct waiter *waiter_of(struct task_struct *task)
{
    int tid = task->pid;

    return bpf_map_lookup_elem(&waiters, &tid);
}

static __always_inline void begin_wait(struct task_struct *task, struct waiter *waiter, __u64 now)
{
    /* It starts anywhere on the way to SHORT_NS, so that brief tasks count on average too. */
    struct waiter begun = { now, throttled_time(task), waiter ? waiter->unblamed : now % SHORT_NS };
    int tid = task->pid;

    if (waiter)
        *waiter = begun;
    else if (bpf_map_update_elem(&waiters, &tid, &begun, BPF_ANY))
        __sync_fetch_and_add(&lost_waits, 1);
}

static __always_inline void add_total(struct wait_key *key, struct cgroup *cgroup, __u64 ns)
{
    struct wait_total *total = bpf_map_lookup_elem(&totals, key);

    if (total) {
        total->ns += ns;
        return;
    }
    struct wait_total first = { ns };
    for (int i = 0; i < WAIT_ANCESTORS && cgroup; i++) {
        cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
        first.ancestors[i] = BPF_CORE_READ(cgroup, kn, id);
    }
    if (bpf_map_update_elem(&totals, key, &first, BPF_NOEXIST))
        __sync_fetch_and_add(&lost_waits, 1);
}

/* Not static, so that the verifier checks it once and not for every slice. */
__noinline int add_pair(__u64 waiter, __u64 holder, __u64 ns)
{
    struct pair_key key = { waiter, holder };
    __u64 *sum = bpf_map_lookup_elem(&pairs, &key);

    if (!sum) {
        if (!bpf_map_update_elem(&pairs, &key, &ns, BPF_NOEXIST))
            return 0;
        sum = bpf_map_lookup_elem(&pairs, &key);
    }
    __sync_fetch_and_add(sum ? sum : &lost_pairs, sum ? ns : 1);
    return 0;
}

static __always_inline void end_slice(struct cpu_past *past, __u64 cgroup, __u64 now)
{
    if (past->slices[past->newest % SLICES].cgroup != cgroup)
        past->newest++;
    past->slices[past->newest % SLICES] = (struct slice){ now, cgroup };
}

/* Shares out the time since `from` among those who held the CPU. */
__noinline int blame(__u32 cpu, __u64 waiter, __u64 from, __u64 weight)
{
    struct cpu_past *past = bpf_map_lookup_elem(&pasts, &cpu);

    for (__u64 age = 0; past && age < SLICES - 1; age++) {
        struct slice *slice = &past->slices[(past->newest - age) % SLICES];
        __u64 begin = past->slices[(past->newest - age - 1) % SLICES].end;

        if (slice->end <= from)
            break;
        if (slice->cgroup && slice->cgroup != waiter)
            add_pair(waiter, slice->cgroup,
                     (slice->end - (begin > from ? begin : from)) * weight / ONE);
    }
    return 0;
}

static __always_inline void explain_wait(struct task_struct *task, struct waiter *waiter,
                                         const struct wait_key *key, __u64 since, __u64 now)
{
    __s64 throttled = throttled_time(task) - waiter->throttled;

    /* Throttling comes first; whoever ran during it took nothing from this task. */
    if (waiter->throttled != UNKNOWN && throttled > 0) {
        __u64 ns = (__u64)throttled < now - since ? throttled : now - since;

        add_pair(key->id, HOLDER_QUOTA, ns);
        since += ns;
    }
    __u64 ns = now - since;
    if (ns >= SHORT_NS) {
        blame(key->cpu, key->id, since, ONE);
    } else if (ns && (waiter->unblamed += ns) >= SHORT_NS) {
        waiter->unblamed -= SHORT_NS;
        blame(key->cpu, key->id, since, SHORT_NS * ONE / ns);
    }
}

static __always_inline struct cgroup *cgroup_pointer(struct task_struct *task)
{
    return hierarchy ? (*perf_event_state(task->cgroups))->cgroup : task->cgroups->dfl_cgrp;
}

static __always_inline void end_wait(struct task_struct *task, struct waiter *waiter, __u32 cpu,
                                     __u64 now)
{
    __u64 since = waiter->since > started ? waiter->since : started;
    struct wait_key key = { cgroup_of(task), cpu, WAIT_OF_CGROUP };
    int tid = task->pid;

    if (now <= since)
        return;
    add_total(&key, cgroup_pointer(task), now - since);
    if (note_holders && noted_cpus[cpu / 64 % 128] >> cpu % 64 & 1)
        explain_wait(task, waiter, &key, since, now);
    struct followers *followers = follow_tasks ? bpf_map_lookup_elem(&followed, &tid) : NULL;
    for (int i = 0; followers && i < MAX_FOLLOWERS; i++) {
        key = (struct wait_key){ followers->of[i] / 2, cpu, WAIT_OF_FOLLOWER };
        if (key.id)
            add_total(&key, NULL, now - since);
    }
}

/* The kernel reports a wake-up also for a task that is running or queued already. A running one's
 * time is set right when it leaves the CPU. */
SEC("tp_btf/sched_wakeup")
int on_wakeup(__u64 *arguments)
{
    struct task_struct *task = (void *)arguments[0];
    struct waiter *waiter = waiter_of(task);

    if (!waiter || !waiter->since)
        begin_wait(task, waiter, bpf_ktime_get_ns());
    return 0;
}

/* This runs in the parent. */
SEC("tp_btf/sched_wakeup_new")
int on_new_task(__u64 *arguments)
{
    struct task_struct *task = (void *)arguments[0];
    int parent = (__u32)bpf_get_current_pid_tgid(), tid = task->pid;
    struct followers *followers = follow_tasks ? bpf_map_lookup_elem(&followed, &parent) : NULL;
    struct followers inherited = { 0 };
    __u64 any = 0;

    begin_wait(task, waiter_of(task), bpf_ktime_get_ns());
    for (int i = 0; followers && i < MAX_FOLLOWERS; i++) {
        inherited.of[i] = followers->of[i] * (followers->of[i] & 1);
        any |= inherited.of[i];
    }
    if (any && bpf_map_update_elem(&followed, &tid, &inherited, BPF_ANY))
        __sync_fetch_and_add(&lost_tasks, 1);
    return 0;
}

SEC("tp_btf/sched_process_exit")
int on_exit(__u64 *arguments)
{
    int tid = ((struct task_struct *)arguments[0])->pid;

    if (follow_tasks)
        bpf_map_delete_elem(&followed, &tid);
    return 0;
}

/* The task is still on its old CPU. */
SEC("tp_btf/sched_migrate_task")
int on_migrate(__u64 *arguments)
{
    struct task_struct *task = (void *)arguments[0];
    struct waiter *waiter = waiter_of(task);

    if (!waiter || !waiter->since || !bpf_core_field_exists(sched_view(task)->wake_cpu))
        return 0;
    __u32 cpu = sched_view(task)->wake_cpu;
    __u64 now = bpf_ktime_get_ns();
    struct cpu_past *past = bpf_map_lookup_elem(&pasts, &cpu);
    if (past && note_holders)
        end_slice(past, past->running, now);
    end_wait(task, waiter, cpu, now);
    waiter->since = now;
    waiter->throttled = UNKNOWN;
    return 0;
}

SEC("tp_btf/sched_switch")
int on_switch(__u64 *arguments)
{
    struct task_struct *previous = (void *)arguments[1], *next = (void *)arguments[2];
    __u32 cpu = bpf_get_smp_processor_id();
    __u64 now = bpf_ktime_get_ns();
    struct cpu_past *past = note_holders ? bpf_map_lookup_elem(&pasts, &cpu) : NULL;
    struct waiter *waiter;

    if (past) {
        end_slice(past, previous->pid ? cgroup_of(previous) : 0, now);
        past->running = next->pid ? cgroup_of(next) : 0;
    }
    if (previous->pid) {
        bool preempted = (__u8)arguments[0];

        waiter = waiter_of(previous);
        if (preempted || is_runnable(previous))
            begin_wait(previous, waiter, now);
        else if (waiter && sched_view(previous)->exit_state)
            bpf_map_delete_elem(&waiters, &(int){ previous->pid });
        else if (waiter)
            waiter->since = 0;
    }
    waiter = next->pid ? waiter_of(next) : NULL;
    if (waiter && waiter->since) {
        end_wait(next, waiter, cpu, now);
        waiter->since = 0;
    }
    return 0;
}
