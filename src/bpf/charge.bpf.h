/* Charges each CPU's counters to the cgroup that runs on it. Every CPU has two tables of charges:
 * it fills one while user space reads and empties the other. All writers of a CPU's state run on
 * that CPU with interrupts or preemption off, so there are no locks and no atomic operations. */
#pragma once

#include "bpf/charge.h"
#include "bpf/counters_in_place.bpf.h"
#include "bpf/read_budget.bpf.h"
#include "bpf/task_switch.bpf.h"

#define PROBES 8
#define MOVES 256
#define CLOCK_SYNC_NS 1000000
#define CLOCK_JITTER_NS 2000 /* between reads of two clocks */
#define GAPS_PER_CALIBRATION 32

const volatile __u32 counters = 0, exact_counters = 0; /* the exact ones come first */
const volatile __u64 leaders = 0;                      /* the counters that have times, as bits */
const volatile __u32 words = FIXED_WORDS, budgeted_words = 0;
const volatile __u32 cgroup_rows = 1; /* in each table; a power of two */
const volatile bool has_read_value = true;

/* User space sets this once it reads the ring. */
bool sends_messages;

/* The messages that the ring had no room for, and the first cgroup whose creation was among them.
 * Cgroups from that id on are charged to an ancestor, until user space has looked for them. */
__u64 lost_messages, first_unannounced = ALL_ANNOUNCED;

/* When a process was last moved, by its id. */
static __u64 moved_at[MOVES];

struct cpu_state {
    /* The running slice. */
    __u64 cgroup;  /* 0 on a CPU that is not watched */
    __u64 charged; /* that cgroup, or its nearest ancestor that user space knows */
    __u64 began, switches;
    __u64 one_in;      /* from pick_slice() */
    __u32 row, thread; /* the last thread that was seen to start */

    __u32 cpu, table;
    __u64 first_event_slot;
    __u64 clock_offset, clock_synced;
    struct read_budget budget;
    __u64 gap_began, gaps;
    __u64 read_time, calibration_time; /* at the slice's start */
    __u64 last[MAX_COUNTER_WORDS];
    __s64 off_pmu[MAX_BPF_COUNTERS];
} __attribute__((aligned(CACHE_LINE)));

/* A lookup in a per-CPU array is a call before Linux 6.10, and one in a plain array never is. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __type(key, __u32);
    __type(value, struct cpu_state);
} states SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(key_size, sizeof(__u32));
} tables SEC(".maps");

/* A struct row_index for each table. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(key_size, sizeof(__u32));
} row_indexes SEC(".maps");

/* For each CPU: the counters, a cpu-clock for each one's group, and a cpu-clock of its own. */
struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(__u32));
} events SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} messages SEC(".maps");

static __always_inline struct cpu_state *this_cpu(void)
{
    __u32 cpu = bpf_get_smp_processor_id();

    return bpf_map_lookup_elem(&states, &cpu);
}

static __always_inline struct charge *row_at(const struct cpu_state *state, __u32 row)
{
    __u32 key = state->table * (FIXED_ROWS + cgroup_rows) + row;

    return bpf_map_lookup_elem(&tables, &key);
}

static __always_inline __u64 event_key(const struct cpu_state *state, __u32 index)
{
    return state->cpu * (2 * counters + 1) + index;
}

/* A counter starts again from 0 after its CPU was offline. */
static __always_inline __u64 advance(struct cpu_state *state, __u32 word, __u64 now)
{
    __s64 difference = now - state->last[word - FIXED_WORDS];

    state->last[word - FIXED_WORDS] = now;
    return difference & ~(difference >> 63);
}

static __always_inline void add_budgeted(struct cpu_state *state, struct charge *row, __u32 word,
                                         __u64 now, __u64 weight)
{
    __u64 difference = advance(state, word, now);

    row->words[word] += difference;
    row->words[word + budgeted_words] += difference * weight;
}

/* For kernels that refuse bpf_perf_event_read_value. A cpu-clock in a group runs only while the
 * group is on the PMU, so its lag behind a free one is the time off the PMU. It is read second: a
 * delay between the reads then shortens the lag, and the longest lag so far is the true one. */
static __always_inline long read_with_clocks(struct cpu_state *state, __u32 counter, __u32 word,
                                             struct bpf_perf_event_value *now)
{
    __s64 enabled = bpf_perf_event_read(&events, event_key(state, 2 * counters));
    __s64 on_pmu = bpf_perf_event_read(&events, event_key(state, counters + counter));
    __s64 value = bpf_perf_event_read(&events, event_key(state, counter));
    __s64 lag = enabled - on_pmu, *off_pmu = &state->off_pmu[counter];
    const __u64 *last = &state->last[word - FIXED_WORDS];

    if ((enabled | on_pmu | value) < 0)
        return -1;
    if (lag > *off_pmu + CLOCK_JITTER_NS || (__u64)enabled < last[1] || !last[1])
        *off_pmu = lag;
    *now = (struct bpf_perf_event_value){ .counter = value,
                                          .enabled = enabled,
                                          .running = enabled - *off_pmu };
    return 0;
}

/* Charges the budgeted counters to a row, and returns how long that took. */
__noinline int read_budgeted(__u32 row_number, __u64 weight)
{
    struct cpu_state *state = this_cpu();
    struct charge *row = state ? row_at(state, row_number) : NULL;
    __u64 began = read_spacing_factor ? bpf_ktime_get_ns() : 0;

    if (!row)
        return 0;
    for (__u32 i = exact_counters, word = FIXED_WORDS + i; i < counters; i++, word++) {
        if (leaders >> i & 1) {
            struct bpf_perf_event_value now;

            if (!(has_read_value
                      ? bpf_perf_event_read_value(&events, event_key(state, i), &now, sizeof now)
                      : read_with_clocks(state, i, word, &now))) {
                add_budgeted(state, row, word, now.counter, weight);
                add_budgeted(state, row, word + 1, now.enabled, weight);
                add_budgeted(state, row, word + 2, now.running, weight);
            }
            word += 2;
        } else {
            /* This helper does not read the clock, which is most of the other's cost. */
            __s64 now = bpf_perf_event_read(&events, event_key(state, i));

            if (now >= 0)
                add_budgeted(state, row, word, now, weight);
        }
    }
    return read_spacing_factor ? record_read(&state->budget, began, bpf_ktime_get_ns()) : 0;
}

/* Ends a gap, so that the slice that has just begun can be read. A slice that is read also counts
 * the read's own instructions, which unread slices lack. An occasional second read measures them.
 */
__noinline int close_gap(int may_calibrate)
{
    struct cpu_state *state = this_cpu();
    struct charge *gaps = state ? row_at(state, ROW_GAPS) : NULL;

    if (!gaps)
        return 0;
    gaps->words[WORD_TIME] += state->began - state->gap_began;
    state->gap_began = 0;
    state->read_time = read_budgeted(ROW_GAPS, 0);
    state->calibration_time = 0;
    if (may_calibrate && state->gaps++ % GAPS_PER_CALIBRATION == 0) {
        state->calibration_time = read_budgeted(ROW_GAPS, 1);
        gaps->words[WORD_WEIGHTED_READ_TIME] +=
            time_running(&state->budget, state->calibration_time);
    }
    return 0;
}

static __always_inline void add_budgeted_slice(struct cpu_state *state, struct charge *row,
                                               __u32 row_number, __u64 time)
{
    bool is_long = is_long_slice(&state->budget, time);

    row->words[WORD_SLICES]++;
    if (!state->one_in && !is_long) {
        row->words[WORD_UNREAD_TIME] += time;
        state->gap_began = state->gap_began ?: state->began;
        return;
    }
    __u64 weight = is_long ? 0 : state->one_in - 1;
    row->words[WORD_MERGED_GAP_TIME] += state->gap_began ? state->began - state->gap_began : 0;
    row->words[WORD_WEIGHTED_TIME] += weight * (time - state->read_time - state->calibration_time);
    row->words[WORD_WEIGHTED_READ_TIME] += weight * time_running(&state->budget, state->read_time);
    state->read_time = read_budgeted(row_number, weight);
    state->gap_began = state->calibration_time = 0;
}

/* The nearest ancestor that user space has heard of, for the cgroup at `address`. A cgroup is
 * younger than its ancestors, so ids rise with the level, and a binary search finds it. */
__noinline __u64 announced_ancestor(__u64 address)
{
    struct cgroup *cgroup = (struct cgroup *)address;
    __u64 level = BPF_CORE_READ(cgroup, level), known = 0;

    for (__u64 step = 128; step; step /= 2)
        if (known + step <= level && ancestor_id(cgroup, known + step) < first_unannounced)
            known += step;
    return ancestor_id(cgroup, known);
}

static __always_inline __u64 cgroup_to_charge(__u64 cgroup, struct task_struct *task)
{
    return cgroup < first_unannounced || cgroup == IDLE_TASK_ID
               ? cgroup
               : announced_ancestor((__u64)probe_cgroup(task));
}

static __always_inline struct row_index *row_index_of(const struct cpu_state *state)
{
    __u32 table = state->table;

    return bpf_map_lookup_elem(&row_indexes, &table);
}

static __always_inline __u64 hash_slot(__u64 cgroup, __u32 probe)
{
    __u64 hash = cgroup * GOLDEN;

    return ((hash >> 44) + probe * (hash >> 24 | 1)) & (SLOTS_PER_ROW * cgroup_rows - 1);
}

/* Finds or adds the row for the slice that has just begun. Returns ROW_MESSAGE if there is no room.
 */
__noinline int find_row(void)
{
    struct cpu_state *state = this_cpu();
    struct row_index *index = state ? row_index_of(state) : NULL;

    for (__u32 probe = 0; index && probe < PROBES; probe++) {
        __u16 *slot = &index->rows[hash_slot(state->charged, probe)];
        __u32 number = *slot ?: FIXED_ROWS + index->count;
        struct charge *row = number < FIXED_ROWS + cgroup_rows ? row_at(state, number) : NULL;

        if (!row)
            break;
        if (!*slot) {
            *slot = number;
            index->count++;
            row->cgroup = state->charged;
        }
        if (row->cgroup == state->charged)
            return number;
    }
    return ROW_MESSAGE;
}

/* Sends ROW_MESSAGE and empties it. `moved_to` is 0 if the task stayed in its cgroup. */
__noinline int send_slice(__u64 moved_to, __u64 moved_after)
{
    struct cpu_state *state = this_cpu();
    struct charge *row = state ? row_at(state, ROW_MESSAGE) : NULL;
    struct charge *lost = state ? row_at(state, ROW_LOST) : NULL;
    struct slice_message *message;

    if (!row || !lost)
        return 0;
    message = bpf_ringbuf_reserve(&messages, sizeof *message - (MAX_WORDS - words) * 8, 0);
    if (!message) {
        for (__u32 i = 0; i < words; i++) {
            lost->words[i] += row->words[i];
            row->words[i] = 0;
        }
        return 0;
    }
    for (__u32 i = 0; i < words; i++) {
        message->charge.words[i] = row->words[i];
        row->words[i] = 0;
    }
    message->kind = MESSAGE_SLICE;
    message->table = state->table;
    message->moved_to = moved_to;
    message->moved_after = moved_after;
    message->charge.cgroup = row->cgroup;
    bpf_ringbuf_submit(message, 0);
    return 0;
}

/* The slice began in another cgroup than the one that `task` is in. Returns when that changed. */
static __always_inline __u64 time_of_change(struct cpu_state *state, struct task_struct *task,
                                            __u64 now)
{
    __u32 thread = BPF_CORE_READ(task, pid);

    if (thread == state->thread)
        return moved_at[(__u32)BPF_CORE_READ(task, tgid) % MOVES];
    /* Some kernels leave a switch untraced now and then. The scheduler knows how long the task has
     * been running, unless it is the idle task. prev_sum_exec_runtime is the poorer source, as it
     * starts anew when the task changes its group or exits. */
    __u64 ran =
        BPF_CORE_READ(task, se.sum_exec_runtime) - BPF_CORE_READ(task, se.prev_sum_exec_runtime);

    if (bpf_core_field_exists(task->sched_info.last_arrival))
        ran = now - state->clock_offset - BPF_CORE_READ(task, sched_info.last_arrival);
    return thread && ran < now - state->began ? now - ran : state->began;
}

/* Sends a slice whose task, the current one, has left the cgroup in which it began. */
__noinline int send_moved_slice(__u64 cgroup, __u64 now)
{
    struct task_struct *task = (struct task_struct *)bpf_get_current_task();
    struct cpu_state *state = this_cpu();

    if (!state)
        return 0;
    return send_slice(cgroup_to_charge(cgroup, task),
                      time_of_change(state, task, now) - state->began);
}

/* `cgroup` is where the slice's task is now. */
static __always_inline void end_slice(struct cpu_state *state, __u64 now, __u64 cgroup,
                                      __u64 cgroup_switches, bool reads_in_place)
{
    __u32 index = cgroup == state->cgroup ? state->row : ROW_MESSAGE;
    struct charge *row = row_at(state, index);
    __u64 time = now - state->began;

    if (!row)
        return;
    row->cgroup = state->charged;
    row->words[WORD_TIME] += time;
    row->words[WORD_SWITCHES] += state->switches;
    row->words[WORD_CGROUP_SWITCHES] += cgroup_switches;
    for (__u32 i = 0; i < exact_counters; i++) {
        __s64 value = reads_in_place ? count_in_slot(state->first_event_slot + i * sizeof(void *))
                                     : bpf_perf_event_read(&events, event_key(state, i));

        if (value >= 0)
            row->words[FIXED_WORDS + i] += advance(state, FIXED_WORDS + i, value);
    }
    if (budgeted_words)
        add_budgeted_slice(state, row, index, time);
    if (state->charged != state->cgroup && (row = row_at(state, ROW_UNANNOUNCED)))
        row->words[WORD_TIME] += time;
    if (cgroup != state->cgroup)
        send_moved_slice(cgroup, now);
    else if (index == ROW_MESSAGE)
        send_slice(0, 0);
    state->began = now;
    state->switches = 0;
}

static __always_inline struct charge *begin_slice(struct cpu_state *state, __u64 cgroup,
                                                  struct task_struct *task)
{
    const struct row_index *index = row_index_of(state);

    state->cgroup = cgroup;
    state->charged = cgroup_to_charge(cgroup, task);
    state->row = cgroup == IDLE_TASK_ID || !index ? ROW_IDLE : index->rows[hash_slot(cgroup, 0)];

    struct charge *row = row_at(state, state->row);
    if (cgroup == IDLE_TASK_ID || (row && row->cgroup == state->charged))
        return row;
    state->row = find_row();
    return row_at(state, state->row);
}

/* Ends the running slice and begins another for the same task. Returns the table that it was in. */
__noinline int cut_slice(int swap_tables)
{
    struct task_struct *task = (struct task_struct *)bpf_get_current_task();
    struct cpu_state *state = this_cpu();
    __u32 thread = BPF_CORE_READ(task, pid);
    __u64 now = bpf_ktime_get_ns(), cgroup = thread ? probe_cgroup_of(task) : IDLE_TASK_ID;

    if (!state)
        return 0;
    if (!state->cgroup) {
        state->cpu = bpf_get_smp_processor_id();
        state->table = 2 * state->cpu;
        state->first_event_slot = event_slot(&events, event_key(state, 0));
        state->budget.random = bpf_get_prandom_u32();
        state->cgroup = state->charged = cgroup;
    }
    end_slice(state, now > state->began ? now : state->began, cgroup, 0, false);
    if (budgeted_words && state->gap_began)
        close_gap(false);
    __u32 filled = state->table;
    state->table ^= swap_tables & 1;
    begin_slice(state, cgroup, task);
    state->one_in = 1;
    state->thread = thread;
    return filled;
}

/* The scheduler has just read its clock, so we need not. That clock drifts from the monotonic one,
 * which cut_slice() and user space go by. */
static __always_inline __u64 time_of_switch(struct cpu_state *state, __u64 clock)
{
    __u64 now = clock + state->clock_offset;

    if (now - state->clock_synced >= CLOCK_SYNC_NS) {
        now = state->clock_synced = bpf_ktime_get_ns();
        state->clock_offset = now - clock;
    }
    return now > state->began ? now : state->began;
}

/* The idle task is the root's. */
static __always_inline bool is_root(__u64 cgroup)
{
    return cgroup == ROOT_ID || cgroup == IDLE_TASK_ID;
}

static __always_inline void charge_switch(const struct task_switch *change)
{
    __u32 cpu = change->cpu;
    struct cpu_state *state = bpf_map_lookup_elem(&states, &cpu);
    __u64 from = change->from ?: IDLE_TASK_ID, to = change->to ?: IDLE_TASK_ID;

    if (!state || !state->cgroup)
        return;
    state->switches++;
    if (from != state->cgroup || to != from) {
        end_slice(state, time_of_switch(state, change->now), from,
                  from != to && !(is_root(from) && is_root(to)), change->reads_in_place);
        const struct charge *row = begin_slice(state, to, change->next);
        if (budgeted_words && row) {
            state->one_in = pick_slice(&state->budget, row, state->began);
            if (state->one_in && state->gap_began)
                close_gap(true);
        }
    }
    state->thread = change->next->pid;
}

/* User space runs this on each CPU in turn. Returns the table that the CPU has been filling. */
SEC("raw_tp")
int flush_charges(struct bpf_raw_tracepoint_args *ctx)
{
    return cut_slice(ctx->args[0] == FLUSH_SWAP);
}

static __always_inline bool send(void *message, __u64 size)
{
    if (!bpf_ringbuf_output(&messages, message, size, 0))
        return true;
    __sync_fetch_and_add(&lost_messages, 1);
    return false;
}

/* A task that moves itself is settled here and now. One that runs on another CPU is settled when
 * it stops or user space asks, and its slice is divided at the time noted here. */
SEC("tp_btf/cgroup_attach_task")
int BPF_PROG(on_move, struct cgroup *to, const char *path, struct task_struct *task)
{
    struct cpu_state *state = this_cpu();
    __u32 process = task->tgid;
    __u64 kind = MESSAGE_MOVED;

    (void)ctx, (void)path;
    if (to->root->hierarchy_id != hierarchy || !state || !sends_messages)
        return 0;
    if (state->cgroup && bpf_get_current_pid_tgid() >> 32 == process) {
        moved_at[process % MOVES] = 0; /* all of the slice is the old cgroup's */
        cut_slice(false);
    }
    moved_at[process % MOVES] = bpf_ktime_get_ns();
    send(&kind, sizeof kind);
    return 0;
}

SEC("tp_btf/cgroup_mkdir")
int BPF_PROG(on_mkdir, struct cgroup *cgroup)
{
    struct cgroup_message message = { .kind = MESSAGE_CREATED, .id = cgroup->kn->id };

    (void)ctx;
    if (cgroup->root->hierarchy_id != hierarchy || !sends_messages)
        return 0;
    message.parent = cgroup->self.parent->cgroup->kn->id;
    long length = bpf_probe_read_kernel_str(message.name, sizeof message.name,
                                            BPF_CORE_READ(cgroup, kn, name));
    if (!send(&message, CGROUP_MESSAGE_SIZE(length)) && message.id < first_unannounced)
        first_unannounced = message.id;
    return 0;
}

SEC("tp_btf/cgroup_rmdir")
int BPF_PROG(on_rmdir, struct cgroup *cgroup)
{
    __u64 message[] = { MESSAGE_REMOVED, cgroup->kn->id };

    (void)ctx;
    if (cgroup->root->hierarchy_id == hierarchy && sends_messages)
        send(message, sizeof message);
    return 0;
}
