#include "base/file.h"

#include <string.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/error.h"

long file_read(int dir, const char *path, size_t limit, char **text)
{
    AUTO_CLOSE int fd = openat(dir, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    AUTO_FREE char *buffer = NULL;
    size_t length = 0, capacity = 0;

    if (fd < 0)
        return fail_errno("cannot open %s", path);
    for (ssize_t got = 1; got; length += got) {
        if (length > limit)
            return fail(EFBIG, "%s is larger than %zu bytes", path, limit);
        TRY(array_reserve(&buffer, &capacity, length + 4096, 1));
        got = TEMP_FAILURE_RETRY(read(fd, buffer + length, capacity - length - 1));
        if (got < 0)
            return fail_errno("cannot read %s", path);
    }
    buffer[length] = '\0';
    *text = TAKE(buffer);
    return length;
}

int file_read_line(int dir, const char *path, char *line, size_t size)
{
    AUTO_CLOSE int fd = openat(dir, path, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd < 0 ? -1 : TEMP_FAILURE_RETRY(read(fd, line, size - 1));

    if (got < 0)
        return fail_errno("cannot read %s", path);
    line[got] = '\0';
    line[strcspn(line, "\n")] = '\0';
    return 0;
}

int file_read_number(int dir, const char *path, int64_t *number)
{
    char line[64], *end;

    TRY(file_read_line(dir, path, line, sizeof line));
    int64_t value = strtoll(line, &end, 10);
    if (end == line || *end)
        return fail(EINVAL, "%s holds '%s', not a number", path, line);
    *number = value;
    return 0;
}

int file_read_keyed(int dir, const char *path, const char *key, uint64_t *number)
{
    AUTO_FREE char *text = NULL;
    size_t length = strlen(key);

    TRY(file_read(dir, path, 1 << 20, &text));
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        if (!strncmp(line, key, length) && (line[length] == ' ' || line[length] == '\t')) {
            *number = strtoull(line + length, NULL, 10);
            return 0;
        }
    }
    return fail(ENODATA, "%s has no %s", path, key);
}

int file_write(int dir, const char *path, const char *text)
{
    AUTO_CLOSE int fd = openat(dir, path, O_WRONLY | O_CLOEXEC | O_TRUNC);

    if (fd < 0 || TEMP_FAILURE_RETRY(write(fd, text, strlen(text))) < 0)
        return fail_errno("cannot write %s", path);
    return 0;
}

int directory_open(int dir, const char *path, DIR **listing)
{
    AUTO_CLOSE int fd = openat(dir, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!*listing)
        return fail_errno("cannot list %s", path);
    (void)TAKE_FD(fd);
    return 0;
}

struct dirent *directory_next(DIR *listing)
{
    struct dirent *entry = readdir(listing);

    while (entry && (!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, "..")))
        entry = readdir(listing);
    return entry;
}
