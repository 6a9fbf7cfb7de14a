#include "output/perf_metric.h"

static const struct {
    enum quantity denominator;
    double factor;
    int decimals;
    const char *unit;
} ratios[QUANTITIES] = {
    [Q_CPU_TIME] = { Q_ELAPSED, 1e-3, 3, "CPUs utilized" },
    [Q_CYCLES] = { Q_CPU_TIME, 1e-6, 3, "GHz" },
    [Q_INSTRUCTIONS] = { Q_CYCLES, 1, 2, "insn per cycle" },
    [Q_LLC_MISSES] = { Q_LLC_REFERENCES, 100, 2, "of all cache refs" },
    [Q_LLC_LOAD_MISSES] = { Q_LLC_LOADS, 100, 2, "of all LL-cache accesses" },
    [Q_BRANCH_MISSES] = { Q_BRANCHES, 100, 2, "of all branches" },
    [Q_L1D_MISSES] = { Q_L1D_LOADS, 100, 2, "of all L1-dcache accesses" },
    [Q_L1I_MISSES] = { Q_L1I_LOADS, 100, 2, "of all L1-icache accesses" },
    [Q_DTLB_MISSES] = { Q_DTLB_LOADS, 100, 2, "of all dTLB cache accesses" },
    [Q_ITLB_MISSES] = { Q_ITLB_LOADS, 100, 2, "of all iTLB cache accesses" },
    [Q_FRONTEND_STALLS] = { Q_CYCLES, 100, 2, "frontend cycles idle" },
    [Q_BACKEND_STALLS] = { Q_CYCLES, 100, 2, "backend cycles idle" },
};

/* 0 if the row has none that goes with `column`. */
static double operand(const struct cgperf_frame *frame, size_t row, size_t column,
                      enum quantity quantity)
{
    if (quantity == Q_ELAPSED)
        return frame->seconds;
    for (size_t i = 0; i < frame->columns.count; i++) {
        const struct column *other = &frame->columns.at[i];
        if (other->quantity == quantity && cell_ok(frame_cell(frame, row, i)) &&
            (quantity == Q_CPU_TIME || other->variant == frame->columns.at[column].variant))
            return frame_cell(frame, row, i)->value;
    }
    return 0;
}

static struct perf_metric rate(double count, double cpu_ms)
{
    static const char *const units[] = { "/sec", "K/sec", "M/sec", "G/sec" };
    size_t step = 0;

    if (!cpu_ms)
        return (struct perf_metric){ .decimals = -1 };
    for (count *= 1000 / cpu_ms; count > 1000 && step + 1 < COUNT_OF(units); step++)
        count /= 1000;
    return (struct perf_metric){ units[step], count, 3 };
}

struct perf_metric perf_metric_of(const struct cgperf_frame *frame, size_t row, size_t column)
{
    const struct cell *cell = frame_cell(frame, row, column);
    enum quantity quantity = frame->columns.at[column].quantity;

    if (!cell_ok(cell))
        return (struct perf_metric){ "", .decimals = -1 };
    if (frame->columns.at[column].kind != COLUMN_COUNT)
        return (struct perf_metric){ .decimals = -1 };
    if (!ratios[quantity].unit)
        return rate(cell->value, operand(frame, row, column, Q_CPU_TIME));
    double denominator = operand(frame, row, column, ratios[quantity].denominator);
    if (!denominator)
        return (struct perf_metric){ ratios[quantity].unit, .decimals = -1 };
    return (struct perf_metric){ ratios[quantity].unit,
                                 ratios[quantity].factor * cell->value / denominator,
                                 ratios[quantity].decimals };
}

struct perf_metric perf_second_metric_of(const struct cgperf_frame *frame, size_t row,
                                         size_t column)
{
    const struct cell *cell = frame_cell(frame, row, column);

    if (frame->columns.at[column].quantity != Q_INSTRUCTIONS || !cell_ok(cell) || !cell->value)
        return (struct perf_metric){ .decimals = -1 };
    double front = operand(frame, row, column, Q_FRONTEND_STALLS),
           back = operand(frame, row, column, Q_BACKEND_STALLS);
    return (struct perf_metric){ "stalled cycles per insn", MAX(front, back) / cell->value,
                                 front || back ? 2 : -1 };
}
