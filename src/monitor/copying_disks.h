/* Finds the stacked devices that write copies of what they get, and has their writes counted. */
#pragma once

#include "bpf/disk_engine.h"
#include "monitor/disk_stack.h"

/* Replaces the stack's list of them. */
int copying_disks_update(struct disk_stack *stack, struct disk_engine *engine);
