/* Texts kept once each, so that equal texts are equal pointers. */
#pragma once

#include "base/map.h"

struct names {
    struct map texts;
};

/* NULL without memory, with the error set. */
const char *names_keep(struct names *names, const char *text);
void names_clear(struct names *names);
