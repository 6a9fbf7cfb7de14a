/* A piece of a line. The readers work on these, so that trying a layout changes nothing. */
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <strings.h>

struct span {
    const char *at, *end;
};

static inline struct span span_of(const char *text)
{
    return (struct span){ text, text + strlen(text) };
}

static inline size_t span_length(struct span span)
{
    return span.end - span.at;
}

static inline bool span_empty(struct span span)
{
    return span.at == span.end;
}

static inline bool span_starts(struct span span, const char *text)
{
    return span_length(span) >= strlen(text) && !memcmp(span.at, text, strlen(text));
}

static inline bool span_ends(struct span span, char last)
{
    return !span_empty(span) && span.end[-1] == last;
}

static inline bool span_is(struct span span, const char *text)
{
    return span_length(span) == strlen(text) && span_starts(span, text);
}

static inline bool span_is_any_case(struct span span, const char *text)
{
    return span_length(span) == strlen(text) && !strncasecmp(span.at, text, strlen(text));
}

static inline const char *span_find(struct span span, const char *text)
{
    return span.at ? memmem(span.at, span_length(span), text, strlen(text)) : NULL;
}

static inline const char *span_find_char(struct span span, char wanted)
{
    return span.at ? memchr(span.at, wanted, span_length(span)) : NULL;
}

/* <ctype.h> would follow the locale. */
static inline bool is_digit(char c)
{
    return (unsigned char)(c - '0') < 10;
}

static inline bool is_letter(char c)
{
    return (unsigned char)((c | 0x20) - 'a') < 26;
}

static inline bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

static inline bool is_one_of(char c, const char *set)
{
    return c && strchr(set, c);
}

/* A big log is mostly digits, so they are taken eight at a time where there are that many. */
#define EACH_BYTE(byte) (0x0101010101010101ULL * (unsigned char)(byte))

static inline uint64_t eight_bytes(const char *at)
{
    uint64_t word;

    memcpy(&word, at, sizeof word);
    return le64toh(word);
}

static inline bool eight_digits(const char *at, const char *end)
{
    return end - at >= 8 &&
           !(((eight_bytes(at) + EACH_BYTE(0x7f - '9')) | (eight_bytes(at) - EACH_BYTE('0'))) &
             EACH_BYTE(0x80));
}

static inline const char *skip_digits(const char *at, const char *end)
{
    if (eight_digits(at, end))
        at += 8;
    while (at < end && is_digit(*at))
        at++;
    return at;
}

static inline const char *skip_blanks(const char *at, const char *end)
{
    while (at < end && is_blank(*at))
        at++;
    return at;
}

static inline bool span_digits(struct span span)
{
    return !span_empty(span) && skip_digits(span.at, span.end) == span.end;
}

static inline struct span span_trim(struct span span)
{
    span.at = skip_blanks(span.at, span.end);
    while (span.end > span.at && is_blank(span.end[-1]))
        span.end--;
    return span;
}

/* Takes the next word off the front of `rest`; it is empty at the end. */
static inline struct span span_word(struct span *rest)
{
    const char *start = rest->at = skip_blanks(rest->at, rest->end);

    while (rest->at < rest->end && !is_blank(*rest->at))
        rest->at++;
    return (struct span){ start, rest->at };
}
