/* Public structs begin with their size, so that old programs and new libraries fit together. */
#pragma once

#include <stddef.h>

/* Copies the caller's struct, which may be NULL, and zeroes the fields it lacks. A longer one is
 * refused if it sets a field that this library does not know. */
int options_copy(void *ours, size_t our_size, const void *theirs);
