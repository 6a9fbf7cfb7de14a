#include "sample/names.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/error.h"

const char *names_keep(struct names *names, const char *text)
{
    char *kept = map_get_text(&names->texts, text);

    if (kept)
        return kept;
    kept = strdup(text);
    if (kept && map_put_text(&names->texts, kept, kept) == 0)
        return kept;
    free(kept);
    (void)fail_memory();
    return NULL;
}

void names_clear(struct names *names)
{
    MAP_FOREACH(slot, &names->texts)
        free(slot->value);
    map_clear(&names->texts);
}
