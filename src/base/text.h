/* Names and numbers as text, the same in every locale. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline bool starts_with(const char *text, const char *prefix)
{
    return !strncmp(text, prefix, strlen(prefix));
}

static inline bool ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), tail = strlen(suffix);

    return length >= tail && !strcmp(text + length - tail, suffix);
}

/* Whether `path` is `top` or lies below it. Both begin with a slash. */
static inline bool path_within(const char *path, const char *top)
{
    size_t length = strlen(top);

    return length == 1 || (starts_with(path, top) && (!path[length] || path[length] == '/'));
}

/* Cuts "/a/b" to "/a", and "/a" to "/". False for "/", which stays. */
static inline bool path_to_parent(char *path)
{
    char *slash = strrchr(path, '/');

    if (!slash || !path[1])
        return false;
    slash[slash == path] = '\0';
    return true;
}

static inline const char *or_empty(const char *text)
{
    return text ? text : "";
}

/* Visits each `field` of a writable string, which it cuts at any of `separators`. */
#define FIELDS_FOREACH(field, text, separators) \
    for (char *field##_rest = (text), *field; (field = strsep(&field##_rest, separators));)

/* Room for any cgroup path with every byte escaped. */
enum { TEXT_SIZE = 4 * 4096 + 1 };

/* An untrusted name made safe for a terminal: controls, direction overrides and invalid UTF-8
 * become \xNN. Returns `text` itself if it is clean, else `buffer`. */
const char *text_printable(const char *text, char *buffer, size_t size);
/* The same for invalid UTF-8 alone, for formats that have their own escapes. */
const char *text_valid_utf8(const char *text, char *buffer, size_t size);

/* The edit distance, ignoring case, for "did you mean". Looks at the first 127 bytes. */
size_t text_distance(const char *a, const char *b);

enum { NUMBER_SIZE = 48 };

/* As "%.*f" with at most 9 decimals. Returns the end of the text. */
char *number_put(char *at, double value, int decimals);
char *integer_put(char *at, uint64_t value);
/* An integer as it is; else about nine significant digits, without trailing zeros. */
char *number_exact(double value, char text[NUMBER_SIZE]);
char *number_put_exact(char *at, double value); /* the same, but it returns the end */
/* For people: 1,234,567.89 */
char *number_grouped(double value, int decimals, char text[NUMBER_SIZE]);
/* For narrow columns: 1.23M with base 1000, 1.18Mi with base 1024. */
char *number_short(double value, int base, char text[NUMBER_SIZE]);

/* The whole text must be the number; `what` names it in the message. */
int parse_integer(const char *text, const char *what, uint64_t min, uint64_t max, uint64_t *value);
/* "10", "10s", "1.5m", "250ms", "2h": above 0; seconds where no unit is given. */
int parse_duration(const char *text, uint64_t *ns);
/* strtod() in the C locale. */
double parse_double(const char *text, char **end);
