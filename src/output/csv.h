#pragma once

#include <stdio.h>

/* One field, quoted as RFC 4180 asks. A spreadsheet would run a text that starts with = + - @, a
 * tab or a return: such a text, after any apostrophes, gets one apostrophe more before it. */
void csv_put_text(FILE *file, const char *text);
