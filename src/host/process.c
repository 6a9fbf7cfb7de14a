#include "host/process.h"

#include <ctype.h>
#include <limits.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

int pids_parse(const char *text, pid_list *pids)
{
    AUTO_FREE char *copy = strdup(text);

    if (!copy)
        return fail_memory();
    FIELDS_FOREACH(field, copy, ",") {
        uint64_t pid;
        size_t known = 0;

        TRY(parse_integer(field, "process id", 1, INT_MAX, &pid));
        while (known < pids->count && pids->at[known] != (pid_t)pid)
            known++;
        if (known == pids->count)
            TRY(ARRAY_PUSH(*pids, pid));
    }
    return 0;
}

static int list_numbers(const char *path, pid_list *pids)
{
    AUTO_DIR DIR *listing = NULL;

    TRY(directory_open(AT_FDCWD, path, &listing));
    for (struct dirent *entry; (entry = directory_next(listing));)
        if (isdigit((unsigned char)*entry->d_name))
            TRY(ARRAY_PUSH(*pids, strtol(entry->d_name, NULL, 10)));
    return 0;
}

int process_threads(pid_t pid, pid_list *threads)
{
    char path[64];

    snprintf(path, sizeof path, "/proc/%d/task", pid);
    int error = list_numbers(path, threads);
    return error == -ENOENT ? fail(ESRCH, "there is no process %d", pid) : error;
}

int all_processes(pid_list *pids)
{
    return list_numbers("/proc", pids);
}

int thread_name(pid_t tid, char name[COMM_SIZE])
{
    char path[64];

    snprintf(path, sizeof path, "/proc/%d/comm", tid);
    int error = file_read_line(AT_FDCWD, path, name, COMM_SIZE);
    return error == -ENOENT ? fail(ESRCH, "there is no thread %d", tid) : error;
}

bool thread_alive(pid_t tid)
{
    AUTO_FREE char *stat = NULL;
    char path[64];

    snprintf(path, sizeof path, "/proc/%d/task/%d/stat", tid, tid);
    long length = file_read(AT_FDCWD, path, 4096, &stat);
    if (length < 0)
        return length != -ENOENT && length != -ESRCH;
    const char *name_end = strrchr(stat, ')');
    return name_end && name_end[1] && name_end[2] != 'Z' && name_end[2] != 'X';
}

bool process_alive(pid_t pid)
{
    pid_list threads = { 0 };

    if (thread_alive(pid))
        return true;
    bool others = process_threads(pid, &threads) == 0 && threads.count > 1;
    free(threads.at);
    return others;
}
