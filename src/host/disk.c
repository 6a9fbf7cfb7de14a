#include "host/disk.h"

#include <math.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "host/cgroup_tree.h"

enum { MINOR_BITS = 20, MAX_FILE_BYTES = 1 << 20, UUID_SIZE = 256 };

char *disk_number(uint32_t device, char text[DISK_NAME_SIZE])
{
    snprintf(text, DISK_NAME_SIZE, "%u:%u", device >> MINOR_BITS,
             device & ((1U << MINOR_BITS) - 1));
    return text;
}

/* The device whose number `text` begins with, or 0. */
static uint32_t parse_device(const char *text)
{
    char *end;
    uint32_t major = strtoul(text, &end, 10);

    return *end == ':' ? major << MINOR_BITS | strtoul(end + 1, NULL, 10) : 0;
}

/* The device in a `dev` file of sysfs, or 0. */
static uint32_t read_device(int dir, const char *file)
{
    char line[DISK_NAME_SIZE];

    return file_read_line(dir, file, line, sizeof line) < 0 ? 0 : parse_device(line);
}

bool disk_name(uint32_t device, char name[DISK_NAME_SIZE])
{
    char path[64], link[PATH_MAX] = "";

    snprintf(path, sizeof path, "/sys/dev/block/%s", disk_number(device, name));
    if (readlink(path, link, sizeof link - 1) <= 0 || !strrchr(link, '/'))
        return false;
    snprintf(name, DISK_NAME_SIZE, "%.31s", strrchr(link, '/') + 1);
    return true;
}

uint32_t disk_of_hidden_path(const char *name)
{
    const char *controller = starts_with(name, "nvme") ? strchr(name, 'c') : NULL;
    const char *namespace = controller ? strchr(controller, 'n') : NULL;
    char path[PATH_MAX];

    if (!namespace)
        return 0;
    snprintf(path, sizeof path, "/sys/block/%.*s%s/dev", (int)(controller - name), name, namespace);
    return read_device(AT_FDCWD, path);
}

/* The whole disk of an entry of a `slaves` folder, which may be a partition. */
static uint32_t read_whole_disk(int slaves, const char *name)
{
    AUTO_CLOSE int dir = openat(slaves, name, O_PATH | O_CLOEXEC);

    return dir < 0 ? 0 : read_device(dir, faccessat(dir, "partition", F_OK, 0) ? "dev" : "../dev");
}

size_t disk_lower_devices(uint32_t device, uint32_t *devices, size_t capacity)
{
    char path[64], number[DISK_NAME_SIZE];
    size_t count = 1;

    devices[0] = device;
    for (size_t next = 0; next < count; next++) {
        AUTO_DIR DIR *slaves = NULL;

        snprintf(path, sizeof path, "/sys/dev/block/%s/slaves", disk_number(devices[next], number));
        if (directory_open(AT_FDCWD, path, &slaves) < 0)
            continue;
        for (struct dirent *entry; count < capacity && (entry = directory_next(slaves));) {
            uint32_t lower = read_whole_disk(dirfd(slaves), entry->d_name);
            size_t known = 0;

            while (known < count && devices[known] != lower)
                known++;
            if (lower && known == count)
                devices[count++] = lower;
        }
    }
    return count;
}

/* LVM builds RAID, caches and thin volumes from hidden volumes of its own. */
static bool is_on_lvm_volumes(int dir)
{
    AUTO_DIR DIR *slaves = NULL;
    char path[PATH_MAX], uuid[UUID_SIZE];

    if (directory_open(dir, "slaves", &slaves) < 0)
        return false;
    for (struct dirent *entry; (entry = directory_next(slaves));) {
        snprintf(path, sizeof path, "%s/dm/uuid", entry->d_name);
        if (file_read_line(dirfd(slaves), path, uuid, sizeof uuid) >= 0 &&
            starts_with(uuid, "LVM-"))
            return true;
    }
    return false;
}

/* The device mapper tells its targets only to CAP_SYS_ADMIN, which the services give up. A UUID
 * tells which tool made the device. */
static enum disk_copies copies_of(int dir)
{
    char line[UUID_SIZE];

    if (file_read_line(dir, "dm/uuid", line, sizeof line) >= 0)
        return starts_with(line, "CRYPT-")                                ? DISK_COPIES
               : starts_with(line, "mpath-") || starts_with(line, "part") ? DISK_PASSES_ON
               : !starts_with(line, "LVM-") || is_on_lvm_volumes(dir)     ? DISK_MAY_COPY
                                                                          : DISK_PASSES_ON;
    return file_read_line(dir, "md/level", line, sizeof line) >= 0 && starts_with(line, "raid") &&
                   line[4] >= '4' && line[4] <= '6'
               ? DISK_COPIES
               : DISK_PASSES_ON;
}

int disk_list_copying(stacked_disk_list *list)
{
    AUTO_DIR DIR *disks = NULL;

    if (directory_open(AT_FDCWD, "/sys/block", &disks) < 0)
        return 0;
    for (struct dirent *entry; (entry = directory_next(disks));) {
        if (!starts_with(entry->d_name, "dm-") && !starts_with(entry->d_name, "md"))
            continue;
        AUTO_CLOSE int dir = openat(dirfd(disks), entry->d_name, O_PATH | O_CLOEXEC);
        struct stacked_disk disk = { .copies = dir >= 0 ? copies_of(dir) : DISK_PASSES_ON };

        if (disk.copies != DISK_PASSES_ON && (disk.device = read_device(dir, "dev")))
            TRY(ARRAY_PUSH(*list, disk));
    }
    return 0;
}

bool host_waits_for_io(void)
{
    AUTO_FREE char *text = NULL;

    return file_read(AT_FDCWD, "/proc/stat", MAX_FILE_BYTES, &text) < 0 ||
           !strstr(text, "\nprocs_blocked 0\n");
}

int disk_line_read(int dir, const char *file, const char *device, char *line, size_t size)
{
    AUTO_FREE char *text = NULL;

    TRY(file_read(dir, file, MAX_FILE_BYTES, &text));
    FIELDS_FOREACH(at, text, "\n") {
        if (starts_with(at, device) && at[strlen(device)] == ' ') {
            snprintf(line, size, "%s", at);
            return 0;
        }
    }
    return -ENODATA;
}

/* The index of the device's entry from `first` on, which is added if there is none. */
static int find_io_max(io_max_list *limits, size_t first, uint32_t device)
{
    for (size_t i = first; i < limits->count; i++)
        if (limits->at[i].device == device)
            return i;
    TRY(ARRAY_PUSH(*limits, (struct io_max){ .device = device,
                                             .bytes = { INFINITY, INFINITY },
                                             .requests = { INFINITY, INFINITY } }));
    return limits->count - 1;
}

int io_max_read(int root, bool v1, const char *path, io_max_list *limits)
{
    static const struct {
        const char *v1_file, *v2_key;
        bool of_bytes, writes;
    } kinds[] = {
        { "blkio.throttle.read_bps_device", "rbps=", true, false },
        { "blkio.throttle.write_bps_device", "wbps=", true, true },
        { "blkio.throttle.read_iops_device", "riops=", false, false },
        { "blkio.throttle.write_iops_device", "wiops=", false, true },
    };
    AUTO_CLOSE int dir = openat(root, cgroup_relative(path), O_PATH | O_CLOEXEC);
    size_t first = limits->count;

    for (size_t i = 0; dir >= 0 && i < COUNT_OF(kinds); i++) {
        const char *key = v1 ? " " : kinds[i].v2_key;
        AUTO_FREE char *text = NULL;

        /* The cgroup may be gone, or lack the controller. An empty io.max has none of the kinds. */
        long size = file_read(dir, v1 ? kinds[i].v1_file : "io.max", MAX_FILE_BYTES, &text);
        if (size < 0 || (!size && !v1))
            break;
        FIELDS_FOREACH(line, text, "\n") {
            const char *at = strstr(line, key);
            double value = at ? strtoull(at + strlen(key), NULL, 10) : 0; /* "max" gives 0 */

            if (!value)
                continue;
            int index = TRY(find_io_max(limits, first, parse_device(line)));
            struct io_max *limit = &limits->at[index];
            (kinds[i].of_bytes ? limit->bytes : limit->requests)[kinds[i].writes] = value;
        }
    }
    return 0;
}
