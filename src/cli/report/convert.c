/* Any log in the recording format, reading by reading. */
#include "cli/cli.h"
#include "cli/report/report.h"
#include "output/readings.h"

/* A number that seldom changes from one reading to the next. */
struct memo {
    double value;
    char text[NUMBER_SIZE];
};

static const char *time_text(struct memo *memo, double value)
{
    if (isnan(value))
        return NULL;
    if (value != memo->value || !*memo->text)
        number_put(memo->text, memo->value = value, 9);
    return memo->text;
}

static const char *exact_text(struct memo *memo, double value)
{
    if (isnan(value))
        return NULL;
    return value != memo->value || !*memo->text ? number_exact(memo->value = value, memo->text)
                                                : memo->text;
}

static int convert_log(struct log *log, struct sink *sink, struct records *records)
{
    const struct log_reading *reading;
    struct memo time = { 0 }, seconds = { 0 }, coverage = { 0 }, runs = { 0 }, spread = { 0 };

    while (!ferror_unlocked(sink->file) && TRY(log_next(log, &reading))) {
        if (!records->file)
            records_begin(records, sink->file, sink->format, reading_fields,
                          isnan(reading->spread) && !reading->repeats ? READING_FIELDS
                                                                      : READING_FIELDS_REPEATED);
        const char *values[READING_FIELDS_REPEATED] = {
            [READING_TIME] = time_text(&time, reading->time),
            [READING_SCOPE] = *reading->scope ? reading->scope : NULL,
            [READING_CGROUP] = *reading->cgroup ? reading->cgroup : NULL,
            [READING_CONTAINER] = *reading->container ? reading->container : NULL,
            [READING_EVENT] = reading->event,
            [READING_VALUE] = reading->status == CGPERF_OK ? reading->digits : NULL,
            [READING_UNIT] = *reading->unit ? reading->unit : NULL,
            [READING_STATUS] = cgperf_status_name(reading->status),
            [READING_COVERAGE] = exact_text(&coverage, reading->coverage),
            [READING_SECONDS] = reading->seconds > 0 ? time_text(&seconds, reading->seconds) : NULL,
            [READING_RUNS] = reading->repeats ? exact_text(&runs, reading->repeats) : NULL,
            [READING_SPREAD] = exact_text(&spread, reading->spread),
        };
        TRY(records_add(records, values));
        say_notes(log, false);
        if (log_may_wait(log))
            fflush(sink->file);
    }
    return 0;
}

int convert(char *const *paths, size_t count, const struct log_options *options, struct sink *sink)
{
    struct records records = { 0 };
    int status = 0;

    for (size_t i = 0; i < count; i++) {
        AUTO(log_close) struct log *log = NULL;
        int error = log_open(paths[i], options, &log) ?: convert_log(log, sink, &records);
        fflush(sink->file);
        if (log)
            say_notes(log, !error);
        if (error < 0)
            status = cli_failed(error);
    }
    return status;
}
