#include "monitor/copying_disks.h"

#include "base/error.h"
#include "host/disk.h"

static int forget_removed(const struct disk_stack *stack, struct disk_engine *engine,
                          const stacked_disk_list *found)
{
    for (size_t i = 0; i < stack->copying.count; i++) {
        uint32_t device = stack->copying.at[i].devices.at[0];
        bool remains = false;

        for (size_t j = 0; j < found->count; j++)
            remains |= found->at[j].device == device;
        if (!remains)
            TRY(disk_engine_watch_copies(engine, device, false));
    }
    return 0;
}

int copying_disks_update(struct disk_stack *stack, struct disk_engine *engine)
{
    stacked_disk_list list = { 0 };
    int error = disk_list_copying(&list);
    AUTO_FREE struct stacked_disk *found = list.at;

    TRY(error);
    TRY(forget_removed(stack, engine, &list));
    stack->copying.count = 0;
    for (size_t i = 0; i < MIN(list.count, MAX_DISKS); i++) {
        struct copying_disk disk = { 0 };

        disk.devices.count = disk_lower_devices(found[i].device, disk.devices.at, MAX_LOWER_DISKS);
        TRY(ARRAY_PUSH(stack->copying, disk));
    }
    /* Of two such devices on each other, only the upper one sees whose the data is. */
    for (size_t i = 0; i < stack->copying.count; i++) {
        bool is_top = true;

        for (size_t j = 0; j < stack->copying.count; j++) {
            struct copying_disk *upper = &stack->copying.at[j];

            if (!disk_set_has(&upper->devices, found[i].device))
                continue;
            is_top &= j == i;
            upper->is_certain |= found[i].copies == DISK_COPIES;
        }
        TRY(disk_engine_watch_copies(engine, found[i].device, is_top));
    }
    return 0;
}
