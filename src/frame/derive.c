/* Metrics over a frame. Both operands come from one row, so from one interval and one target. */
#include "frame/frame.h"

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
