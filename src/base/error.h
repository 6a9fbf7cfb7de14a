/* A failure is a negative errno, and one line that cgperf_last_error() gives back. The line is set
 * where the most is known, and says what failed, on what, why, and what to do. */
#pragma once

#include <cgperf/base.h>
#include <errno.h>

#define PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

/* Sets the line. Its arguments may include cgperf_last_error(), to add context. */
void error_set(const char *format, ...) PRINTF(1, 2);
/* The same, followed by ": " and the text of the positive `code`. */
void error_set_errno(int code, const char *format, ...) PRINTF(2, 3);

/* return fail(EINVAL, "bad CPU list '%s'", text); */
#define fail(code, ...)            \
    ({                             \
        int code_ = (code);        \
        error_set(__VA_ARGS__);    \
        code_ > 0 ? -code_ : -EIO; \
    })

/* After a failed system call: return fail_errno("cannot open %s", path); */
#define fail_errno(...)                      \
    ({                                       \
        int code_ = errno;                   \
        error_set_errno(code_, __VA_ARGS__); \
        code_ > 0 ? -code_ : -EIO;           \
    })

#define fail_memory() fail(ENOMEM, "out of memory")

/* Returns from the caller if `call` gives a negative errno, else is its value. */
#define TRY(call)                     \
    ({                                \
        __auto_type result_ = (call); \
        if (result_ < 0)              \
            return (int)result_;      \
        result_;                      \
    })
