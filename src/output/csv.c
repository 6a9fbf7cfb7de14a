#include "output/csv.h"

#include <stdbool.h>
#include <string.h>

void csv_put_text(FILE *file, const char *text)
{
    char first = *text == '\'' ? text[strspn(text, "'")] : *text;
    bool formula = first && strchr("=+-@\t\r", first);

    if (!formula && !strpbrk(text, ",\"\r\n")) {
        fputs_unlocked(text, file);
        return;
    }
    fputs_unlocked(formula ? "\"'" : "\"", file);
    for (; *text; text++) {
        if (*text == '"')
            putc_unlocked('"', file);
        putc_unlocked(*text, file);
    }
    putc_unlocked('"', file);
}
