#include "output/perf.h"

#include <inttypes.h>

#include "base/error.h"
#include "base/text.h"
#include "output/json.h"
#include "output/perf_metric.h"

struct line {
    FILE *file;
    const struct perf_layout *layout;
    const struct cgperf_frame *frame;
    const struct row *row;
    const struct column *column;
    const struct cell *cell;
};

static const char *const json_labels[] = {
    [CGPERF_SPLIT_CPU] = "cpu",       [CGPERF_SPLIT_CORE] = "core",
    [CGPERF_SPLIT_CACHE] = "cache",   [CGPERF_SPLIT_SOCKET] = "socket",
    [CGPERF_SPLIT_THREAD] = "thread",
};

static bool has_cpu_count(const struct line *line)
{
    return line->layout->split >= CGPERF_SPLIT_CORE && line->layout->split <= CGPERF_SPLIT_SOCKET;
}

static unsigned cpu_count(const struct line *line)
{
    return line->cell->status == CGPERF_NOT_SUPPORTED ? 0 : line->row->cpus;
}

static const char *value_text(const struct line *line, int decimals, char text[NUMBER_SIZE])
{
    if (!cell_ok(line->cell))
        return line->cell->status == CGPERF_NOT_SUPPORTED ? "<not supported>" : "<not counted>";
    number_put(text, line->cell->value, decimals);
    return text;
}

/* perf names a cgroup that it found itself without the first slash. */
static const char *cgroup_text(const struct row *row)
{
    return row->cgroup && row->cgroup == row->path && row->path[1] ? row->path + 1
                                                                   : or_empty(row->cgroup);
}

static const char *event_suffix(const struct line *line)
{
    const char *name = line->column->name;

    if (!line->layout->user_only || line->column->kind != COLUMN_COUNT || line->column->variant & 3)
        return "";
    return strchr(name, '/') ? "u" : ":u";
}

/* perf divides whole numbers. */
static double percent_running(const struct cell *cell)
{
    return cell->running < cell->enabled ? (unsigned)(100 * cell_coverage(cell)) : 100;
}

static void put(const struct line *line, const char *text)
{
    const char *separator = line->layout->separator;

    fputs_unlocked(text, line->file);
    if (separator[0] && !separator[1])
        putc_unlocked(*separator, line->file);
    else
        fputs_unlocked(separator, line->file);
}

static void put_number(const struct line *line, double value, int decimals)
{
    char text[NUMBER_SIZE];

    number_put(text, value, decimals);
    put(line, text);
}

/* perf quotes nothing. A name that the user did not type must not be able to add fields. */
static void put_found_name(const struct line *line, const char *name)
{
    const char *separator = line->layout->separator;
    char buffer[TEXT_SIZE];

    name = text_printable(name, buffer, sizeof buffer);
    for (const char *at; *separator && *separator != '/' && (at = strstr(name, separator));
         name = at + 1)
        fprintf(line->file, "%.*s\\x%02x", (int)(at - name), name, (unsigned char)*at);
    put(line, name);
}

static void put_csv_start(const struct line *line)
{
    if (!line->frame->total)
        put_number(line, line->frame->time, 9);
    else if (line->layout->intervals)
        put(line, "summary");
    if (line->layout->split == CGPERF_SPLIT_THREAD)
        put_found_name(line, or_empty(line->row->scope));
    else if (line->layout->split)
        put(line, or_empty(line->row->scope));
    if (has_cpu_count(line))
        put_number(line, cpu_count(line), 0);
}

static void put_csv_metric(const struct line *line, struct perf_metric metric)
{
    if (metric.decimals < 0) {
        put(line, "");
    } else {
        put_number(line, metric.value, metric.decimals);
        fputs_unlocked(metric.unit, line->file);
    }
    putc_unlocked('\n', line->file);
}

static void write_csv(const struct line *line, struct perf_metric metric, struct perf_metric second)
{
    char text[NUMBER_SIZE];

    put_csv_start(line);
    put(line, value_text(line, !line->column->fractional ? 0 : line->column->metric ? 6 : 2, text));
    put(line, or_empty(line->column->unit));
    fputs_unlocked(line->column->name, line->file);
    put(line, event_suffix(line));
    if (line->layout->cgroups)
        (line->row->cgroup == line->row->path ? put_found_name : put)(line, cgroup_text(line->row));
    if (line->frame->runs > 1) {
        memcpy(number_put(text, 100 * line->cell->spread, 2), "%", 2);
        put(line, text);
    }
    integer_put(text, line->cell->running);
    put(line, text);
    put_number(line, percent_running(line->cell), 2);
    put_csv_metric(line, metric);
    if (second.decimals < 0)
        return;
    put_csv_start(line);
    for (int i = 0; i < 5 + line->layout->cgroups; i++)
        put(line, "");
    put_csv_metric(line, second);
}

static int put_json_text(const struct line *line, const char *key, const char *text)
{
    AUTO(json_object_put) json_object *string = json_text(text, true);

    fprintf(line->file, "\"%s\" : ", key);
    TRY(json_put(line->file, string));
    fputs_unlocked(", ", line->file);
    return 0;
}

static void put_json_number(const struct line *line, const char *key, double value, int decimals)
{
    char text[NUMBER_SIZE];

    number_put(text, value, decimals);
    fprintf(line->file, "\"%s\" : %s, ", key, text);
}

static int put_json_start(const struct line *line)
{
    enum cgperf_split split = line->layout->split;
    const char *scope = or_empty(line->row->scope);

    putc_unlocked('{', line->file);
    if (!line->frame->total)
        put_json_number(line, "interval", line->frame->time, 9);
    if (split)
        TRY(put_json_text(line, json_labels[split],
                          scope +
                              (split == CGPERF_SPLIT_CPU && starts_with(scope, "CPU") ? 3 : 0)));
    if (has_cpu_count(line))
        put_json_number(line, "aggregate-number", cpu_count(line), 0);
    return 0;
}

static void put_json_metric(const struct line *line, struct perf_metric metric)
{
    char text[NUMBER_SIZE];

    number_put(text, metric.value, 6);
    fprintf(line->file, "\"metric-value\" : \"%s\", \"metric-unit\" : \"%s\"}\n", text,
            metric.unit ?: "(null)");
}

static int write_json(const struct line *line, struct perf_metric metric, struct perf_metric second)
{
    char text[NUMBER_SIZE], event[2048];

    TRY(put_json_start(line));
    TRY(put_json_text(line, "counter-value", value_text(line, 6, text)));
    TRY(put_json_text(line, "unit", or_empty(line->column->unit)));
    snprintf(event, sizeof event, "%s%s", line->column->name, event_suffix(line));
    TRY(put_json_text(line, "event", event));
    if (line->layout->cgroups)
        TRY(put_json_text(line, "cgroup", cgroup_text(line->row)));
    if (line->frame->runs > 1)
        put_json_number(line, "variance", 100 * line->cell->spread, 2);
    fprintf(line->file, "\"event-runtime\" : %" PRIu64 ", ", line->cell->running);
    put_json_number(line, "pcnt-running", percent_running(line->cell), 2);
    put_json_metric(line, metric);
    if (second.decimals >= 0) {
        TRY(put_json_start(line));
        put_json_metric(line, second);
    }
    return 0;
}

int perf_write(FILE *file, const struct perf_layout *layout, const struct cgperf_frame *frame,
               size_t row, size_t column)
{
    const struct line line = { file,
                               layout,
                               frame,
                               &frame->rows.at[row],
                               &frame->columns.at[column],
                               frame_cell(frame, row, column) };
    struct perf_metric metric = perf_metric_of(frame, row, column),
                       second = perf_second_metric_of(frame, row, column);

    if (!layout->separator)
        return write_json(&line, metric, second);
    write_csv(&line, metric, second);
    return 0;
}
