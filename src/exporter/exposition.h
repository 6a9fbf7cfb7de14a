/* A page in Prometheus's text format. Most of a page is the same labels again and again, so it is
 * kept as spans of text that are stored once. Most pages are never asked for, so the numbers are
 * written, and the whole is put together, only for a reader. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"

#define EXPOSITION_TYPE "text/plain; version=0.0.4; charset=utf-8"

struct text_span {
    uint32_t offset, length;
};

struct family {
    const char *name, *type, *help;
};

/* A line, after its family's HELP and TYPE lines if it is the first. */
struct sample {
    struct text_span name, labels, more_labels;
    union {
        double value;
        struct text_span end; /* from exposition_finish() on */
    };
};

enum { KEPT_NAMES = 3 }; /* those of a histogram's parts */

/* Zeroed, it is empty. The calls that write do nothing once `error` is set: check it at the end. */
struct exposition {
    ARRAY(char) text;
    ARRAY(struct sample) samples;
    size_t finished; /* samples */
    size_t size;     /* of those, when put together */
    int error;
    const struct family *family;
    struct {
        const char *suffix;
        struct text_span span; /* the family's name, the suffix and a brace */
    } names[KEPT_NAMES];
};

void exposition_clear(struct exposition *page);
/* Makes it empty, and keeps its memory. */
void exposition_reset(struct exposition *page);

/* `name="value",...` from names and untrusted values in turn, up to a NULL name. NULL is an empty
 * value. The result is to be freed, and is NULL without memory. */
char *labels_format(const char *const *pairs);

/* Both store labels for the samples to come. */
struct text_span exposition_keep(struct exposition *page, const char *formatted);
struct text_span exposition_labels(struct exposition *page, const char *const *pairs);
#define LABELS(page, ...) exposition_labels(page, (const char *const[]){ __VA_ARGS__, NULL })
#define NO_LABELS ((struct text_span){ 0 })

/* A family's samples must come one after another; its first brings the HELP and TYPE lines. */
void exposition_add(struct exposition *page, const struct family *family, struct text_span labels,
                    struct text_span more_labels, double value);

/* The same for a part of a histogram, whose name ends in `suffix`. */
void exposition_add_part(struct exposition *page, const struct family *family, const char *suffix,
                         struct text_span labels, struct text_span more_labels, double value);

/* Call it before reading, and not while another thread uses the page. Again, it does nothing. */
int exposition_finish(struct exposition *page);

/* Where a reader is; it starts zeroed. */
struct exposition_cursor {
    size_t sample, offset;
};

/* Returns how much it wrote: less than `size` only at the end. */
size_t exposition_read(const struct exposition *page, struct exposition_cursor *cursor,
                       char *buffer, size_t size);
