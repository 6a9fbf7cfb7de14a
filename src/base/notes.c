#include "base/notes.h"

#include <stdarg.h>
#include <string.h>

#include "base/cleanup.h"

enum { REMEMBERED = 64 };

void notes_add(struct notes *notes, const char *format, ...)
{
    char *note;
    va_list arguments;

    va_start(arguments, format);
    int length = vasprintf(&note, format, arguments);
    va_end(arguments);
    if (length < 0)
        return;
    for (size_t i = 0; i < notes->said.count; i++) {
        if (!strcmp(notes->said.at[i], note)) {
            free(note);
            return;
        }
    }
    if (notes->said.count == REMEMBERED) {
        free(notes->said.at[0]);
        memmove(notes->said.at, notes->said.at + 1, --notes->said.count * sizeof *notes->said.at);
        notes->next -= notes->next > 0;
    }
    if (ARRAY_PUSH(notes->said, note) < 0)
        free(note);
}

const char *notes_next(struct notes *notes)
{
    return notes->next < notes->said.count ? notes->said.at[notes->next++] : NULL;
}

void notes_clear(struct notes *notes)
{
    for (size_t i = 0; i < notes->said.count; i++)
        free(notes->said.at[i]);
    free(notes->said.at);
    *notes = (struct notes){ 0 };
}
