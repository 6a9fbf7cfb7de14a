/* Metrics over a frame. Both operands come from one row, so from one interval and one target. */
#include "frame/frame.h"

/* Time is the same whatever was counted in it. */
static bool can_divide(const struct column *above, const struct column *below)
{
    return above->variant == below->variant || below->quantity == Q_CPU_TIME;
}

static bool apply(const struct cgperf_frame *frame, size_t row, const struct metric *metric,
                  double *value)
{
    const struct column *columns = frame->columns.at;
    const struct cell *cells = frame_cell(frame, row, 0);

    for (size_t a = 0; a < frame->columns.count; a++) {
        if (columns[a].quantity != metric->numerator || !cell_ok(&cells[a]))
            continue;
        if (metric->denominator == Q_NONE || metric->denominator == Q_ELAPSED)
            return metric_compute(metric, cells[a].value, frame->seconds, value);
        for (size_t b = 0; b < frame->columns.count; b++)
            if (columns[b].quantity == metric->denominator && cell_ok(&cells[b]) &&
                can_divide(&columns[a], &columns[b]))
                return metric_compute(metric, cells[a].value, cells[b].value, value);
    }
    return false;
}

const struct metric *frame_metric(const struct cgperf_frame *frame, size_t row, const char *name,
                                  double *value)
{
    const struct metric *metric = metric_find(name);

    while (metric && !apply(frame, row, metric, value))
        metric = metric_alternative(metric);
    return metric;
}

static struct cell derive(const struct cgperf_frame *frame, size_t row, const struct column *column)
{
    const struct cell *above = frame_cell(frame, row, column->operands[0]);
    const struct cell *below =
        column->operands[1] < 0 ? above : frame_cell(frame, row, column->operands[1]);
    /* The result is as good as its worse operand. */
    bool worse = cell_ok(above) && (!cell_ok(below) || cell_coverage(below) < cell_coverage(above));
    struct cell cell = worse ? *below : *above;
    double denominator = column->operands[1] < 0 ? frame->seconds : below->value;

    if (cell_ok(&cell) && !metric_compute(column->metric, above->value, denominator, &cell.value))
        cell.status = CGPERF_UNAVAILABLE;
    return cell;
}

void frame_compute_metrics(struct cgperf_frame *frame)
{
    for (size_t i = 0; i < frame->columns.count; i++) {
        const struct column *column = &frame->columns.at[i];
        if (column->kind != COLUMN_METRIC || column->operands[0] < 0)
            continue;
        for (size_t row = 0; row < frame->rows.count; row++)
            *frame_cell(frame, row, i) = derive(frame, row, column);
    }
}
