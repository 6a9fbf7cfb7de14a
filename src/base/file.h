/* Small files, such as those of sysfs. `path` is relative to `dir`, which may be AT_FDCWD. */
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <stddef.h>
#include <stdint.h>

/* The whole file as a string to free. Returns its length; -EFBIG above `limit` bytes. */
long file_read(int dir, const char *path, size_t limit, char **text);

/* The first line, without its newline. */
int file_read_line(int dir, const char *path, char *line, size_t size);
int file_read_number(int dir, const char *path, int64_t *number);

/* The number after `key` in a file of "key number" lines, such as cpu.stat. */
int file_read_keyed(int dir, const char *path, const char *key, uint64_t *number);

/* One write() to a file that exists. */
int file_write(int dir, const char *path, const char *text);

int directory_open(int dir, const char *path, DIR **listing);
/* The next entry other than "." and "..", or NULL. */
struct dirent *directory_next(DIR *listing);
