#include "base/text.h"

#include <ctype.h>
#include <stdio.h>

#include "base/array.h"

/* The length of the valid UTF-8 sequence at `at`, or 0. mbrtowc() would follow the locale. */
static int decode(const unsigned char *at, uint32_t *code)
{
    static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
    int length = *at < 0x80   ? 1
                 : *at < 0xc0 ? 0
                 : *at < 0xe0 ? 2
                 : *at < 0xf0 ? 3
                 : *at < 0xf8 ? 4
                              : 0;

    *code = length > 1 ? *at & 0x7f >> length : *at;
    for (int i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (at[i] & 0x3f);
    }
    bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < smallest[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

static bool steers_terminal(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

static const char *escape(const char *text, bool controls, char *buffer, size_t size)
{
    const unsigned char *at = (const unsigned char *)text;
    size_t used = 0;

    while (*at >= 0x20 && *at < 0x7f)
        at++;
    if (!*at)
        return text;
    for (at = (const unsigned char *)text; *at && used + 5 <= size;) {
        uint32_t code;
        int length = decode(at, &code);
        if (!length || (controls && steers_terminal(code))) {
            used += sprintf(buffer + used, "\\x%02x", *at++);
        } else {
            memcpy(buffer + used, at, length);
            used += length;
            at += length;
        }
    }
    buffer[used] = '\0';
    return buffer;
}

const char *text_printable(const char *text, char *buffer, size_t size)
{
    return escape(text, true, buffer, size);
}

const char *text_valid_utf8(const char *text, char *buffer, size_t size)
{
    return escape(text, false, buffer, size);
}

size_t text_distance(const char *a, const char *b)
{
    size_t row[128], width = strnlen(b, COUNT_OF(row) - 1);

    for (size_t j = 0; j <= width; j++)
        row[j] = j;
    for (size_t i = 0; a[i] && i < COUNT_OF(row) - 1; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= width; j++) {
            size_t replace =
                diagonal + (tolower((unsigned char)a[i]) != tolower((unsigned char)b[j - 1]));
            diagonal = row[j];
            row[j] = MIN(replace, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[width];
}
