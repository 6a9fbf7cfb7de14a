#include "base/cpuset.h"

#include <ctype.h>
#include <string.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/error.h"
#include "base/file.h"

static long parse_cpu(const char **at)
{
    return isdigit((unsigned char)**at) ? strtol(*at, (char **)at, 10) : -1;
}

int cpuset_parse(const char *text, struct cpuset *set)
{
    struct cpuset parsed = { 0 };

    for (const char *at = text; *at;) {
        long first = parse_cpu(&at), last = first;
        if (*at == '-') {
            at++;
            last = parse_cpu(&at);
        }
        if (first < 0 || last < first || last >= MAX_CPUS || (*at && (*at++ != ',' || !*at)))
            return fail(EINVAL, "bad CPU list '%s': give numbers and ranges below %d, as in 0-3,8",
                        text, MAX_CPUS);
        for (long cpu = first; cpu <= last; cpu++)
            cpuset_add(&parsed, cpu);
    }
    *set = parsed;
    return 0;
}

int cpuset_read(int dir, const char *path, struct cpuset *set)
{
    AUTO_FREE char *text = NULL;

    TRY(file_read(dir, path, 1 << 16, &text));
    text[strcspn(text, "\n")] = '\0';
    return cpuset_parse(text, set);
}

char *cpuset_format(const struct cpuset *set, char *text, size_t size)
{
    size_t used = 0;

    *text = '\0';
    for (int cpu = cpuset_next(set, -1); cpu >= 0 && used < size; cpu = cpuset_next(set, cpu)) {
        int first = cpu;
        while (cpuset_has(set, cpu + 1))
            cpu++;
        used += snprintf(text + used, size - used, cpu > first ? "%s%d-%d" : "%s%d",
                         used ? "," : "", first, cpu);
    }
    return text;
}

int cpuset_next(const struct cpuset *set, int cpu)
{
    for (cpu++; cpu < MAX_CPUS; cpu = (cpu | 63) + 1) {
        uint64_t rest = set->words[cpu / 64] >> cpu % 64;
        if (rest)
            return cpu + __builtin_ctzll(rest);
    }
    return -1;
}

int cpuset_count(const struct cpuset *set)
{
    int count = 0;

    for (size_t i = 0; i < COUNT_OF(set->words); i++)
        count += __builtin_popcountll(set->words[i]);
    return count;
}

void cpuset_intersect(struct cpuset *set, const struct cpuset *other)
{
    for (size_t i = 0; i < COUNT_OF(set->words); i++)
        set->words[i] &= other->words[i];
}

void cpuset_subtract(struct cpuset *set, const struct cpuset *other)
{
    for (size_t i = 0; i < COUNT_OF(set->words); i++)
        set->words[i] &= ~other->words[i];
}
