#include "output/json.h"

#include "base/error.h"
#include "base/text.h"

json_object *json_text(const char *text, bool printable)
{
    char buffer[TEXT_SIZE];

    return json_object_new_string(
        (printable ? text_printable : text_valid_utf8)(text, buffer, sizeof buffer));
}

int json_put(FILE *file, json_object *value)
{
    const char *text = value ? json_object_to_json_string_ext(
                                   value, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE)
                             : NULL;

    if (!text)
        return fail_memory();
    fputs_unlocked(text, file);
    return 0;
}
