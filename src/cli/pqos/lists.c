/* pqos's lists of cores and processes. */
#include <strings.h>

#include "base/error.h"
#include "base/text.h"
#include "cli/pqos/pqos.h"

enum { MAX_IDS = MAX_CPUS };

static bool has_id(const pid_list *ids, pid_t id)
{
    for (size_t i = 0; i < ids->count; i++)
        if (ids->at[i] == id)
            return true;
    return false;
}

int pqos_parse_ids(const char *text, pid_list *ids)
{
    AUTO_FREE char *copy = strdup(text);

    if (!copy)
        return fail_memory();
    FIELDS_FOREACH(range, copy, ",") {
        uint64_t first, last;
        const char *start = strsep(&range, "-");

        TRY(parse_integer(start + strspn(start, " "), "core or process", 0, INT_MAX, &first));
        last = first;
        if (range)
            TRY(parse_integer(range, "core or process", 0, INT_MAX, &last));
        if (MAX(first, last) - MIN(first, last) + ids->count >= MAX_IDS)
            return fail(EINVAL, "the list '%s' has more than %d entries", text, MAX_IDS);
        for (uint64_t id = MIN(first, last); id <= MAX(first, last); id++)
            if (!has_id(ids, id))
                TRY(ARRAY_PUSH(*ids, id));
    }
    return 0;
}

/* Finds the row of exactly these ids, if there is one. */
static int find_row(struct pqos *pqos, const pid_list *ids, struct pqos_row **found)
{
    for (size_t r = 0; r < pqos->rows.count; r++) {
        struct pqos_row *row = &pqos->rows.at[r];
        size_t common = 0;

        for (size_t i = 0; i < ids->count; i++)
            common += has_id(&row->ids, ids->at[i]);
        if (common && (common != ids->count || common != row->ids.count))
            return fail(EINVAL, "'%s' overlaps another group: each %s can be in only one",
                        row->label, pqos->processes ? "process" : "core");
        if (common)
            *found = row;
    }
    return 0;
}

static int add_row(struct pqos *pqos, const char *label, unsigned asked)
{
    CLEAR(members_clear) pid_list ids = { 0 };
    struct pqos_row *row = NULL;

    TRY(pqos_parse_ids(label, &ids));
    TRY(find_row(pqos, &ids, &row));
    if (!row && pqos->rows.count == MAX_IDS)
        return fail(EINVAL, "cannot monitor more than %d groups", MAX_IDS);
    if (!row) {
        TRY(ARRAY_PUSH(pqos->rows, (struct pqos_row){ .ids = ids }));
        ids = (pid_list){ 0 };
        row = &pqos->rows.at[pqos->rows.count - 1];
        row->label = strdup(label);
        char *at = row->list = calloc(row->ids.count + 1, sizeof "2147483647,");
        if (!row->label || !at)
            return fail_memory();
        for (size_t i = 0; i < row->ids.count; i++)
            at += sprintf(at, "%s%d", i ? "," : "", row->ids.at[i]);
    }
    row->asked |= asked;
    row->all |= !asked;
    return 0;
}

static int add_each(struct pqos *pqos, const char *range, unsigned asked)
{
    CLEAR(members_clear) pid_list ids = { 0 };
    char label[NUMBER_SIZE];

    TRY(pqos_parse_ids(range, &ids));
    for (size_t i = 0; i < ids.count; i++) {
        integer_put(label, ids.at[i]);
        TRY(add_row(pqos, label, asked));
    }
    return 0;
}

static int add_entry(struct pqos *pqos, char *entry)
{
    static const struct {
        const char *name;
        unsigned asked;
    } events[] = {
        { "all", 0 },
        { "", 0 },
        { "llc", 1 << PQOS_OCCUPANCY },
        { "mbl", 1 << PQOS_LOCAL },
        { "mbr", 1 << PQOS_REMOTE },
        { "mbt", 1 << PQOS_TOTAL },
        { "llc_ref", 1 << PQOS_REFERENCES },
    };
    const char *name = strsep(&entry, ":");
    size_t event = 0;

    while (event < COUNT_OF(events) && strcasecmp(events[event].name, name) != 0)
        event++;
    if (event == COUNT_OF(events) || !entry || !*entry)
        return fail(EINVAL,
                    "bad event '%s': write EVENT:LIST with all, llc, mbl, mbr, mbt or llc_ref",
                    name);
    while (entry && *entry) {
        if (*entry != '[') {
            TRY(add_each(pqos, strsep(&entry, ","), events[event].asked));
            continue;
        }
        const char *group = strsep(&entry, "]") + 1;
        if (!entry)
            return fail(EINVAL, "the group '[%s' lacks its ']'", group);
        TRY(add_row(pqos, group, events[event].asked));
        entry += *entry == ',';
    }
    return 0;
}

int pqos_add_rows(struct pqos *pqos, const char *text, bool processes)
{
    AUTO_FREE char *copy = strdup(text);

    if (!copy)
        return fail_memory();
    if (pqos->rows.count && pqos->processes != processes)
        return fail(EINVAL, "-m and -p cannot be used together");
    pqos->processes = processes;
    FIELDS_FOREACH(entry, copy, ";")
        if (*entry)
            TRY(add_entry(pqos, entry + strspn(entry, " ")));
    return pqos->rows.count ? 0 : fail(EINVAL, "%s needs EVENT:LIST", processes ? "-p" : "-m");
}

void pqos_rows_clear(struct pqos *pqos)
{
    for (size_t r = 0; r < pqos->rows.count; r++) {
        free(pqos->rows.at[r].label);
        free(pqos->rows.at[r].list);
        members_clear(&pqos->rows.at[r].ids);
    }
    free(pqos->rows.at);
}
