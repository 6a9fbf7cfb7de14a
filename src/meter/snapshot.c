/* Taking a snapshot. */
#include "base/clock.h"
#include "meter/forks.h"
#include "meter/meter.h"

__attribute__((always_inline)) static inline int sample(const struct cgperf_meter *meter)
{
    if (meter->timed)
        meter->state->now[SNAPSHOT_TIME] = now_ns();
    return own_counters_sample(&meter->own, meter->state->now + SNAPSHOT_OWN);
}

int meter_skip(struct cgperf_meter *meter)
{
    struct read_state *state = meter->state;
    size_t end = SNAPSHOT_OWN + meter->own.words;

    memcpy(state->earlier, state->now, end * sizeof *state->now);
    TRY(sample(meter));
    for (size_t i = SNAPSHOT_TIME; i < end; i++)
        state->skipped[i] += state->now[i] - state->earlier[i];
    return 0;
}

static int read_others(struct cgperf_meter *meter, uint64_t *words)
{
    if (meter->wide_at) {
        TRY(wide_counters_read(&meter->wide));
        words[meter->wide_at] = meter->wide.gaps;
        memcpy(&words[meter->wide_at + 1], meter->wide.totals,
               meter->plan->counters.count * sizeof *meter->wide.totals);
    }
    if (meter->gauges_at) {
        TRY(gauges_read(&meter->gauges));
        memcpy(&words[meter->gauges_at], &meter->gauges.now, sizeof meter->gauges.now);
    }
    return 0;
}

static const void **written_slot(struct read_state *state, const uint64_t *words)
{
    return &state->written[(uintptr_t)words / sizeof(struct cgperf_snapshot) %
                           COUNT_OF(state->written)];
}

/* Writing to a snapshot for the first time may be a page fault. It cannot be kept out of the region
 * by its timing, because a read does not know whether it begins a region or ends one. So it is
 * measured with a second sample, and left out; and so is the reading of slower sources. */
__attribute__((noinline)) static int finish_slowly(struct cgperf_meter *meter, uint64_t *words)
{
    struct read_state *state = meter->state;

    words[SNAPSHOT_METER] = 0;
    TRY(read_others(meter, words));
    /* fork() has made every page copy-on-write. */
    if (state->forks != fork_count) {
        state->forks = fork_count;
        memset(state->written, 0, sizeof state->written);
    }
    *written_slot(state, words) = words;
    if (pthread_equal(pthread_self(), meter->own.thread))
        TRY(meter_skip(meter));
    words[SNAPSHOT_METER] = meter->id;
    return 0;
}

/* A meter of more than one thread invites sharing, and two reads at once would count twice. */
__attribute__((noinline)) static int read_wide(struct cgperf_meter *meter, uint64_t *words)
{
    struct read_state *state = meter->state;

    words[SNAPSHOT_METER] = 0;
    if (atomic_exchange(&state->busy, true))
        return fail(EBUSY, "another thread is reading this meter: give each thread its own");
    words[SNAPSHOT_READS] = ++state->reads;
    words[SNAPSHOT_TIME] = now_ns();
    int error = read_others(meter, words);
    state->busy = false;
    words[SNAPSHOT_METER] = error ? 0 : meter->id;
    return error;
}

int cgperf_meter_read(struct cgperf_meter *meter, struct cgperf_snapshot *snapshot)
{
    uint64_t *words = snapshot->opaque;

    if (!meter || !meter->state->live) {
        words[SNAPSHOT_METER] = 0;
        return meter ? fail_forked() : fail(EINVAL, "the meter is not open");
    }
    if (meter->scope.kind != CGPERF_SCOPE_THREAD)
        return read_wide(meter, words);

    struct read_state *state = meter->state;
    int error = sample(meter);
    words[SNAPSHOT_METER] = error ? 0 : meter->id;
    words[SNAPSHOT_READS] = ++state->reads;
    for (size_t i = SNAPSHOT_TIME, end = SNAPSHOT_OWN + meter->own.words; i < end; i++)
        words[i] = state->now[i] - state->skipped[i];
    if (!error && (*written_slot(state, words) != words || state->forks != fork_count ||
                   meter->wide_at || meter->gauges_at))
        return finish_slowly(meter, words);
    return error;
}
