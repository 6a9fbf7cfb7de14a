#include "host/cgroup_mount.h"

#include <linux/magic.h>
#include <mntent.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

enum { ROOT_INODE = 1, MAX_LISTING = 1 << 17 };

DEFINE_CLEANUP(FILE *, endmntent)

/* The v1 hierarchy that holds the controller, or 0. */
static int hierarchy_of(const char *controller)
{
    AUTO_FREE char *listing = NULL;

    long length = file_read(AT_FDCWD, "/proc/self/cgroup", MAX_LISTING, &listing);
    if (length == -ENOENT)
        return fail(ENOENT, "this kernel has no cgroups (CONFIG_CGROUPS), or /proc is not mounted");
    TRY(length);
    FIELDS_FOREACH(line, listing, "\n") {
        const char *id = strsep(&line, ":");
        FIELDS_FOREACH(name, strsep(&line, ":"), ",")
            if (!strcmp(name, controller))
                return strtol(id, NULL, 10);
    }
    return 0;
}

int cgroup_mount_find(const char *controller, struct cgroup_mount *mount)
{
    int hierarchy = controller ? TRY(hierarchy_of(controller)) : 0;
    AUTO(endmntent) FILE *table = setmntent("/proc/self/mounts", "re");
    char strings[2 * PATH_MAX];
    struct mntent entry;
    bool found = false;

    if (!table)
        return fail_errno("cannot read /proc/self/mounts");
    while (getmntent_r(table, &entry, strings, sizeof strings)) {
        struct statfs system;
        struct stat root;

        if (strcmp(entry.mnt_type, hierarchy ? "cgroup" : "cgroup2") != 0 ||
            (hierarchy && !hasmntopt(&entry, controller)))
            continue;
        /* A mount may be hidden under a later one, or show only a subtree. */
        if (statfs(entry.mnt_dir, &system) || stat(entry.mnt_dir, &root) ||
            system.f_type != (hierarchy ? CGROUP_SUPER_MAGIC : CGROUP2_SUPER_MAGIC) ||
            (found && root.st_ino != ROOT_INODE))
            continue;
        snprintf(mount->path, sizeof mount->path, "%s", entry.mnt_dir);
        mount->v1 = hierarchy;
        mount->hierarchy = hierarchy;
        found = true;
        if (root.st_ino == ROOT_INODE)
            break;
    }
    if (found)
        return 0;
    if (hierarchy)
        return fail(
            ENOENT,
            "the cgroup v1 hierarchy of %s is not mounted: run `mount -t cgroup -o %s none DIR`",
            controller, controller);
    return fail(ENOENT,
                "no cgroup hierarchy is mounted: run `mount -t cgroup2 none /sys/fs/cgroup`");
}

int cgroup_path_of_name(const struct cgroup_mount *mount, const char *name, char path[PATH_MAX])
{
    size_t prefix = strlen(mount->path);
    char copy[PATH_MAX], *end = path;

    if (starts_with(name, mount->path) && (!name[prefix] || name[prefix] == '/'))
        name += prefix;
    if (strlen(name) >= PATH_MAX - 1)
        return fail(EINVAL, "cgroup '%.40s...' is longer than %d bytes", name, PATH_MAX - 2);
    memcpy(copy, name, strlen(name) + 1);
    FIELDS_FOREACH(step, copy, "/") {
        if (!strcmp(step, ".."))
            return fail(EINVAL, "bad cgroup '%s': give its path from the root, without '..'", name);
        if (*step && strcmp(step, ".") != 0) {
            *end++ = '/';
            end = stpcpy(end, step);
        }
    }
    if (end == path)
        memcpy(path, "/", 2);
    return 0;
}

int cgroup_path_of_task(const struct cgroup_mount *mount, pid_t tid, char path[PATH_MAX])
{
    AUTO_FREE char *listing = NULL;
    char file[64];

    snprintf(file, sizeof file, "/proc/%d/cgroup", tid);
    TRY(file_read(AT_FDCWD, file, MAX_LISTING, &listing));
    FIELDS_FOREACH(line, listing, "\n") {
        const char *id = strsep(&line, ":");
        if (strsep(&line, ":") && line && strtol(id, NULL, 10) == mount->hierarchy) {
            snprintf(path, PATH_MAX, "%s", line);
            return 0;
        }
    }
    return fail(ENOENT, "%s does not list the hierarchy at %s", file, mount->path);
}
