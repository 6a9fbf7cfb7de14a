/* Processes and threads, from /proc. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/array.h"

typedef ARRAY(pid_t) pid_list;

/* These append to the list. */
int pids_parse(const char *text, pid_list *pids);  /* "12,34", each once */
int process_threads(pid_t pid, pid_list *threads); /* -ESRCH if it is gone */
int all_processes(pid_list *pids);

enum { COMM_SIZE = 64 };

int thread_name(pid_t tid, char name[COMM_SIZE]);

/* A zombie is not alive. A process is, as long as any of its threads is. */
bool thread_alive(pid_t tid);
bool process_alive(pid_t pid);
