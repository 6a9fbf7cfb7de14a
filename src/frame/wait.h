/* Who waited for a CPU behind whom during a frame's interval. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"

/* Both are targets of the frame: the nearest that contains the task. A pair may come many times. */
struct wait {
    uint64_t waiter, holder;
    double ms;
    bool throttled; /* by the waiter's own quota; there is no holder */
};

struct waits {
    ARRAY(struct wait) list;
};
