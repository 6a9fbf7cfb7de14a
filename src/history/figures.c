#include "history/figures.h"

#include <math.h>
#include <stddef.h>

#include "base/text.h"

enum figure_type { REAL, UNSIGNED, FLAG, TEXT };

struct figure {
    const char *name;
    enum figure_type type;
    size_t offset, size;
};

#define FIGURE(name, type, member)                                                        \
    {                                                                                     \
        name, type, offsetof(struct finding, member), sizeof((struct finding *)0)->member \
    }
#define BEFORE_AND_NOW(name, member) \
    FIGURE(name "-before", REAL, evidence.member.before), FIGURE(name, REAL, evidence.member.now)
#define LOCATION(prefix, member)                                   \
    FIGURE(prefix "has-socket", FLAG, evidence.member.has_socket), \
        FIGURE(prefix "socket", UNSIGNED, evidence.member.socket), \
        FIGURE(prefix "has-l3", FLAG, evidence.member.has_l3),     \
        FIGURE(prefix "l3", UNSIGNED, evidence.member.l3)

/* The evidence's wait_ms and run_ms follow from the time. */
static const struct figure figures[] = {
    FIGURE("seconds", REAL, time.seconds),
    FIGURE("total-ms", REAL, time.total_ms),
    FIGURE("running-ms", REAL, time.running_ms),
    FIGURE("lost-ms", REAL, time.lost_ms),
    FIGURE("several", FLAG, several),
    FIGURE("p99-ms", REAL, evidence.p99_ms),
    FIGURE("max-ms", REAL, evidence.max_ms),
    FIGURE("where", TEXT, evidence.where),
    FIGURE("device", UNSIGNED, evidence.details.device),
    FIGURE("victim-bytes", REAL, evidence.details.waiter_bytes),
    FIGURE("culprit-bytes", REAL, evidence.details.holder_bytes),
    FIGURE("culprit-memory", REAL, evidence.details.holder_memory),
    FIGURE("memory-limit", REAL, evidence.details.memory_limit),
    FIGURE("reread-set", REAL, evidence.details.reread_set),
    FIGURE("limit-bytes", REAL, evidence.details.limit_bytes),
    FIGURE("limit-requests", REAL, evidence.details.limit_requests),
    FIGURE("quota-cpus", REAL, evidence.details.quota_cpus),
    FIGURE("inferred", FLAG, evidence.details.inferred),
    FIGURE("ipc-loss", REAL, evidence.ipc_loss),
    BEFORE_AND_NOW("ipc", ipc),
    BEFORE_AND_NOW("mpki", mpki),
    BEFORE_AND_NOW("occupancy", occupancy),
    BEFORE_AND_NOW("culprit-misses", culprit_misses),
    BEFORE_AND_NOW("culprit-mpki", culprit_mpki),
    BEFORE_AND_NOW("culprit-bandwidth", culprit_bandwidth),
    BEFORE_AND_NOW("culprit-occupancy", culprit_occupancy),
    FIGURE("culprit-l3-traffic", REAL, evidence.culprit_l3_traffic),
    FIGURE("generic-misses", FLAG, evidence.generic_misses),
    FIGURE("correlation", REAL, evidence.correlation),
    FIGURE("from-start", FLAG, evidence.from_start),
    FIGURE("from-history", FLAG, evidence.from_history),
    FIGURE("probed", FLAG, evidence.probed),
    FIGURE("doubt", UNSIGNED, evidence.doubt),
    LOCATION("", location),
    LOCATION("victim-", victim_location),
    FIGURE("domain", TEXT, evidence.domain),
};

_Static_assert(DOUBT_TIED == 1 && DOUBT_NOT_EVICTED == 2 && DOUBT_SLOWING_BEFORE == 3,
               "a doubt is stored as its number");

/* "" for a field that is zero. */
static const char *value_text(const struct figure *figure, const void *field,
                              char number[NUMBER_SIZE])
{
    if (figure->type == TEXT)
        return field;
    double value = figure->type == REAL       ? *(const double *)field
                   : figure->type == UNSIGNED ? *(const uint32_t *)field
                                              : *(const bool *)field;
    return value == 0 ? "" : number_exact(value, number);
}

const char *figures_write(const struct finding *finding, char text[FIGURES_SIZE])
{
    char number[NUMBER_SIZE];
    size_t length = 0;

    *text = '\0';
    for (const struct figure *figure = figures; figure < figures + COUNT_OF(figures); figure++) {
        const char *value = value_text(figure, (const char *)finding + figure->offset, number);

        if (!*value || length + strlen(figure->name) + strlen(value) + sizeof "=\n" > FIGURES_SIZE)
            continue;
        char *line = text + length;
        length += sprintf(line, "%s=%s\n", figure->name, value);
        /* A process may have a newline in its name. */
        for (; line < text + length - 1; line++)
            *line = *line == '\n' ? ' ' : *line;
    }
    return text;
}

static void read_value(const struct figure *figure, const char *value, size_t length, void *field)
{
    if (figure->type == TEXT) {
        snprintf(field, figure->size, "%.*s", (int)length, value);
        return;
    }
    double number = parse_double(value, NULL);
    if (figure->type == REAL)
        *(double *)field = number;
    else if (figure->type == UNSIGNED)
        *(uint32_t *)field = number >= 0 && number <= UINT32_MAX ? number : 0;
    else
        *(bool *)field = number;
}

void figures_read(const char *text, struct finding *finding)
{
    for (const char *line = text; *line; line += strspn(line, "\n")) {
        size_t name = strcspn(line, "=\n"), length = strcspn(line, "\n");

        for (size_t i = 0; name < length && i < COUNT_OF(figures); i++) {
            if (strncmp(figures[i].name, line, name) != 0 || figures[i].name[name])
                continue;
            read_value(&figures[i], line + name + 1, length - name - 1,
                       (char *)finding + figures[i].offset);
            break;
        }
        line += length;
    }
    if (finding->evidence.doubt > DOUBT_SLOWING_BEFORE)
        finding->evidence.doubt = DOUBT_NONE;
}
