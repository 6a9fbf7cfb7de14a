/* Block devices, how they are stacked, and the limits that cgroups have on them. A device is
 * major << 20 | minor. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/array.h"

enum { DISK_NAME_SIZE = 32 };

/* "nvme0n1". False if sysfs does not have the device, and `name` is then its number. */
bool disk_name(uint32_t device, char name[DISK_NAME_SIZE]);
/* "259:0" */
char *disk_number(uint32_t device, char text[DISK_NAME_SIZE]);

/* With NVMe multipath, requests go to hidden disks such as nvme0c1n1. For such a name this gives
 * the disk that users see and limit, nvme0n1; else 0. */
uint32_t disk_of_hidden_path(const char *name);

/* Fills `devices` with the device and the whole disks that it is stacked on, at any depth. Returns
 * how many those are, at most `capacity`. */
size_t disk_lower_devices(uint32_t device, uint32_t *devices, size_t capacity);

/* A device that writes copies, from pages of its own, hides whose data the requests below carry. */
struct stacked_disk {
    uint32_t device;
    enum disk_copies {
        DISK_PASSES_ON,
        DISK_MAY_COPY, /* LVM's RAID, thin and cached volumes, and what dmsetup made */
        DISK_COPIES,   /* cryptsetup's devices, and md's RAID 4 to 6 */
    } copies;
};

typedef ARRAY(struct stacked_disk) stacked_disk_list;

/* Adds those that copy, or may. */
int disk_list_copying(stacked_disk_list *list);

/* Whether any task of the host sleeps for I/O at this moment. True if that is unknown. */
bool host_waits_for_io(void);

/* A cgroup's limits on one device. Reads come first, then writes; infinite where there is none. */
struct io_max {
    uint32_t device;
    double bytes[2], requests[2]; /* a second */
};

typedef ARRAY(struct io_max) io_max_list;

/* Adds those of the cgroup at `path` below `root`, the io controller's mount. */
int io_max_read(int root, bool v1, const char *path, io_max_list *limits);

/* Copies the line of a cgroup's file that begins with `device` ("8:0"). -ENODATA without one. */
int disk_line_read(int dir, const char *file, const char *device, char *line, size_t size);
