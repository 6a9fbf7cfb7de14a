#include "base/options.h"

#include <string.h>

#include "base/array.h"
#include "base/error.h"

int options_copy(void *ours, size_t our_size, const void *theirs)
{
    size_t size = theirs ? *(const size_t *)theirs : 0;

    memset(ours, 0, our_size);
    if (!theirs)
        return 0;
    if (size < sizeof size || size > 4096)
        return fail(EINVAL, "the options' size is %zu: set it to sizeof the struct", size);
    for (size_t i = our_size; i < size; i++)
        if (((const char *)theirs)[i])
            return fail(E2BIG, "the options use a field that libcgperf " CGPERF_VERSION " lacks");
    memcpy(ours, theirs, MIN(size, our_size));
    return 0;
}
