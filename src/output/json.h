#pragma once

#include <json_object.h>
#include <stdbool.h>

#include "base/cleanup.h"

DEFINE_CLEANUP(json_object *, json_object_put)

/* A string from any bytes; `printable` for one that goes to a terminal. NULL without memory. */
json_object *json_text(const char *text, bool printable);

/* On one line, without a newline. */
int json_put(FILE *file, json_object *value);
