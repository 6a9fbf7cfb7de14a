#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char message[1024];

static void compose(int code, const char *format, va_list arguments)
{
    char line[sizeof message], reason[128];
    size_t length = vsnprintf(line, sizeof line, format, arguments);

    if (code && length < sizeof line)
        snprintf(line + length, sizeof line - length, ": %s%s",
                 strerror_r(code, reason, sizeof reason),
                 code == EMFILE ? "; raise the limit with `ulimit -n`" : "");
    memcpy(message, line, strlen(line) + 1);
}

void error_set(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    compose(0, format, arguments);
    va_end(arguments);
}

void error_set_errno(int code, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    compose(code, format, arguments);
    va_end(arguments);
}

const char *cgperf_last_error(void)
{
    return message;
}
