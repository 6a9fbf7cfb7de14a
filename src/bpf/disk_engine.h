/* Loads disk.bpf.c, and takes out what it has counted. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "bpf/disk.h"

struct disk_engine;

/* `hierarchy` is as in struct cgroup_mount. */
int disk_engine_open(int hierarchy, struct disk_engine **engine);
void disk_engine_close(struct disk_engine *engine);
DEFINE_CLEANUP(struct disk_engine *, disk_engine_close)

struct disk_count {
    struct disk_key key;
    struct disk_sums sums;
    struct page_sketch cached_reads;
};

/* The engine owns it, and changes it at the next drain. A key may come more than once. */
struct disk_counts {
    ARRAY(struct disk_count) list;
    bool lost;
};

/* What was completed since the last drain. */
int disk_engine_drain(struct disk_engine *engine, const struct disk_counts **counts);

/* The parent of a cgroup that has been counted, or 0. */
uint64_t disk_engine_parent(const struct disk_engine *engine, uint64_t cgroup);

/* The kernel's name of a disk that has been counted, even of a hidden one. Else "". */
void disk_engine_name(const struct disk_engine *engine, uint32_t device,
                      char name[KERNEL_DISK_NAME_SIZE]);

/* Starts or stops counting the writes queued for the device, in accounts with DISK_TO_COPY. */
int disk_engine_watch_copies(struct disk_engine *engine, uint32_t device, bool wanted);

/* Calls `found` with the cgroup of each process whose bios an I/O limit now holds. */
int disk_engine_list_throttled(struct disk_engine *engine,
                               void (*found)(void *context, uint64_t cgroup), void *context);
