/* Arrays that grow. */
#pragma once

#include <stddef.h>
#include <sys/param.h> /* MIN, MAX */

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* ARRAY(pid_t) threads = { 0 }; Release it with free(threads.at). */
#define ARRAY(type)             \
    struct {                    \
        type *at;               \
        size_t count, capacity; \
    }

int array_reserve(void *items, size_t *capacity, size_t wanted, size_t item_size);

/* Both give 0 or -ENOMEM. */
#define ARRAY_RESERVE(array, wanted) \
    array_reserve(&(array).at, &(array).capacity, (wanted), sizeof *(array).at)
#define ARRAY_PUSH(array, ...)                                                              \
    ({                                                                                      \
        int pushed_ =                                                                       \
            (array).count < (array).capacity ? 0 : ARRAY_RESERVE(array, (array).count + 1); \
        if (pushed_ == 0)                                                                   \
            (array).at[(array).count++] = (__VA_ARGS__);                                    \
        pushed_;                                                                            \
    })
