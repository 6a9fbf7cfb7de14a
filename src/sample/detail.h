/* The field of a tracepoint that tells what it was about, such as an interrupt's name. */
#pragma once

#include <stdbool.h>

#include "sample/record.h"

enum detail_kind { DETAIL_NONE, DETAIL_TEXT, DETAIL_SOFTIRQ, DETAIL_FUNCTION, DETAIL_NUMBER };

struct detail {
    enum detail_kind kind;
    unsigned offset, size;
    bool indirect; /* the field holds the text's offset and length */
};

/* `event` is "system:name", perhaps with modifiers. One that has no such field gets DETAIL_NONE. */
void detail_find(const char *event, struct detail *detail);

enum { DETAIL_SIZE = 128 };

/* Gives the address for a DETAIL_FUNCTION; else 0, and the text. */
uint64_t detail_read(const struct detail *detail, const struct sample *sample,
                     char text[DETAIL_SIZE]);
