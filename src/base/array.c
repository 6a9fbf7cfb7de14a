#include "base/array.h"

#include <stdlib.h>

#include "base/error.h"

int array_reserve(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
    if (wanted <= *capacity)
        return 0;
    size_t grown = MAX(MAX(wanted, 2 * *capacity), 4);
    void *moved = reallocarray(*(void **)items, grown, item_size);
    if (!moved)
        return fail_memory();
    *(void **)items = moved;
    *capacity = grown;
    return 0;
}
