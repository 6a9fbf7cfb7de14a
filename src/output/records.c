#include "output/records.h"

#include <libsmartcols.h>
#include <strings.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/error.h"
#include "base/text.h"
#include "output/csv.h"
#include "output/json.h"

int format_parse(const char *name, enum cgperf_format *format)
{
    static const char *const names[] = { "table", "csv", "json" };

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (!strcasecmp(name, names[i])) {
            *format = i;
            return 0;
        }
    }
    return fail(EINVAL, "unknown format '%s': choose table, csv or json", name);
}

void records_resume(struct records *records, FILE *file, enum cgperf_format format,
                    const struct field *fields, size_t count)
{
    *records = (struct records){ file, format, fields, count, .terminal = isatty(fileno(file)) };
}

void records_begin(struct records *records, FILE *file, enum cgperf_format format,
                   const struct field *fields, size_t count)
{
    records_resume(records, file, format, fields, count);
    for (size_t i = 0; format == CGPERF_FORMAT_CSV && i < count; i++)
        fprintf(file, "%s%c", fields[i].key, i + 1 < count ? ',' : '\n');
}

bool records_are_plain(const struct records *records, const char *const *values, uint8_t *lengths)
{
    if (records->format != CGPERF_FORMAT_CSV || records->count > PLAIN_FIELDS)
        return false;
    for (size_t i = 0; i < records->count; i++) {
        const char *value = or_empty(values[i]), *end = value;

        while ((*end > ',' && *end < 0x7f) || *end == ' ')
            end++;
        if (*end || end - value > UINT8_MAX || *value == '=' || *value == '-' || *value == '@')
            return false;
        lengths[i] = end - value;
    }
    return true;
}

/* A line goes out in one call: a call a field was a quarter of a conversion. */
void records_add_plain(const struct records *records, const char *const *values,
                       const uint8_t *lengths)
{
    char line[PLAIN_FIELDS * (UINT8_MAX + 1)], *at = line;

    for (size_t i = 0, count = records->count; i < count; i++) {
        if (lengths[i])
            at = mempcpy(at, values[i], lengths[i]);
        *at++ = i + 1 < count ? ',' : '\n';
    }
    fwrite_unlocked(line, 1, at - line, records->file);
}

static void add_csv(const struct records *records, const char *const *values)
{
    char buffer[TEXT_SIZE];

    for (size_t i = 0; i < records->count; i++) {
        const char *value = or_empty(values[i]);

        if (records->fields[i].number)
            fputs_unlocked(value, records->file);
        else
            csv_put_text(records->file,
                         records->terminal ? text_printable(value, buffer, sizeof buffer) : value);
        putc_unlocked(i + 1 < records->count ? ',' : '\n', records->file);
    }
}

static int add_json(const struct records *records, const char *const *values)
{
    AUTO(json_object_put) json_object *object = json_object_new_object();

    if (!object)
        return fail_memory();
    for (size_t i = 0; i < records->count; i++) {
        const char *value = or_empty(values[i]);
        json_object *member = NULL;

        if (*value || !records->fields[i].number) {
            member = records->fields[i].number ? json_object_new_double_s(0, value)
                                               : json_text(value, records->terminal);
            if (!member)
                return fail_memory();
        }
        if (json_object_object_add_ex(object, records->fields[i].key, member,
                                      JSON_C_OBJECT_ADD_KEY_IS_NEW |
                                          JSON_C_OBJECT_KEY_IS_CONSTANT)) {
            json_object_put(member);
            return fail_memory();
        }
    }
    TRY(json_put(records->file, object));
    putc_unlocked('\n', records->file);
    return 0;
}

static int begin_table(struct records *records)
{
    char buffer[TEXT_SIZE];

    records->table = scols_new_table();
    if (!records->table)
        return fail_memory();
    scols_table_set_stream(records->table, records->file);
    scols_table_set_column_separator(records->table, "  ");
    scols_table_set_termforce(records->table, SCOLS_TERMFORCE_NEVER);
    scols_table_enable_noencoding(records->table, 1);
    for (size_t i = 0; i < records->count; i++) {
        const struct field *field = &records->fields[i];
        const char *title = text_printable(field->title ?: field->key, buffer, sizeof buffer);
        if (!scols_table_new_column(records->table, title, 0, field->number ? SCOLS_FL_RIGHT : 0))
            return fail_memory();
    }
    return 0;
}

static int add_table(struct records *records, const char *const *values)
{
    char buffer[TEXT_SIZE];

    if (!records->table)
        TRY(begin_table(records));
    struct libscols_line *line = scols_table_new_line(records->table, NULL);
    if (!line)
        return fail_memory();
    for (size_t i = 0; i < records->count; i++)
        if (values[i] &&
            scols_line_set_data(line, i, text_printable(values[i], buffer, sizeof buffer)))
            return fail_memory();
    return 0;
}

int records_add(struct records *records, const char *const *values)
{
    uint8_t lengths[PLAIN_FIELDS];

    if (records_are_plain(records, values, lengths)) {
        records_add_plain(records, values, lengths);
        return 0;
    }
    if (records->format == CGPERF_FORMAT_CSV) {
        add_csv(records, values);
        return 0;
    }
    return records->format == CGPERF_FORMAT_JSON ? add_json(records, values)
                                                 : add_table(records, values);
}

int records_flush(struct records *records)
{
    int error = records->table ? scols_print_table(records->table) : 0;

    records_clear(records);
    return error ? fail(-error, "cannot lay out the table") : 0;
}

void records_clear(struct records *records)
{
    scols_unref_table(TAKE(records->table));
}
