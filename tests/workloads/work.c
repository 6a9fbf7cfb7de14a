/* Workloads with known answers. `work STEP...` runs the steps in order:
 *
 *   join=DIR      move to that cgroup           cpu=N        stay on that CPU
 *   touch=PAGES   fault that many fresh pages   spin=MS      burn that much CPU time
 *   busy=MS       spin for that much real time  sleep=MS
 *   churn=MS      keep touching fresh memory    naps=N       sleep 1 ms, N times
 *   yields=MS     give way as often as it can, for that much real time
 *   epoll=MS      sleep in epoll_wait(), and fail if it is interrupted
 *   hold=PAGES    fault that many fresh pages, and keep them
 *   threads=N     run the remaining steps in N threads
 *   say           print a line                  wait         read a line, or the end, of the input
 */
#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { CHURN_PAGES = 16384, MAX_THREADS = 256 };

static double now_ms(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

/* No-ops take time on the lab's clock, but cost its emulator nothing. */
static void spin(clockid_t clock, long ms)
{
    for (double end = now_ms(clock) + ms; now_ms(clock) < end;)
        for (int i = 0; i < 200; i++)
            __asm__ volatile(".rept 250; nop; .endr");
}

static void touch(long pages, bool keep)
{
    size_t page = getpagesize(), size = (pages + 1) * page;
    volatile char *memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (memory == MAP_FAILED)
        err(1, "mmap");
    madvise((void *)memory, size, MADV_NOHUGEPAGE);
    for (long i = 0; i < pages; i++)
        memory[i * page] = 1;
    if (!keep)
        munmap((void *)memory, size);
}

static void join(const char *cgroup)
{
    char path[4200];

    snprintf(path, sizeof path, "%s/cgroup.procs", cgroup);
    FILE *procs = fopen(path, "w");
    if (!procs || fputs("0", procs) < 0 || fclose(procs))
        err(1, "%s", path);
}

static void pin(long cpu)
{
    cpu_set_t cpus;

    CPU_ZERO(&cpus);
    CPU_SET(cpu, &cpus);
    if (sched_setaffinity(0, sizeof cpus, &cpus))
        err(1, "cpu=%ld", cpu);
}

static void sleep_in_epoll(long ms)
{
    if (epoll_wait(epoll_create1(0), &(struct epoll_event){ 0 }, 1, ms) < 0)
        err(1, "epoll_wait");
}

static void run_step(const char *step, const char *value, long n)
{
    char line[64];

    if (!strncmp(step, "join=", 5))
        join(value);
    else if (!strncmp(step, "cpu=", 4))
        pin(n);
    else if (!strncmp(step, "touch=", 6))
        touch(n, false);
    else if (!strncmp(step, "hold=", 5))
        touch(n, true);
    else if (!strncmp(step, "epoll=", 6))
        sleep_in_epoll(n);
    else if (!strncmp(step, "spin=", 5))
        spin(CLOCK_THREAD_CPUTIME_ID, n);
    else if (!strncmp(step, "busy=", 5))
        spin(CLOCK_MONOTONIC, n);
    else if (!strncmp(step, "sleep=", 6))
        nanosleep(&(struct timespec){ n / 1000, n % 1000 * 1000000 }, NULL);
    else if (!strncmp(step, "churn=", 6))
        for (double end = now_ms(CLOCK_MONOTONIC) + n; now_ms(CLOCK_MONOTONIC) < end;)
            touch(CHURN_PAGES, false);
    else if (!strncmp(step, "yields=", 7))
        for (double end = now_ms(CLOCK_MONOTONIC) + n; now_ms(CLOCK_MONOTONIC) < end;)
            sched_yield();
    else if (!strncmp(step, "naps=", 5))
        while (n-- > 0)
            usleep(1000);
    else if (!strcmp(step, "say"))
        dprintf(STDOUT_FILENO, "%d\n", gettid());
    else if (!strcmp(step, "wait"))
        (void)!fgets(line, sizeof line, stdin);
    else
        errx(2, "unknown step %s", step);
}

static void *run_steps(void *steps)
{
    for (char **step = steps; *step; step++) {
        const char *value = strchr(*step, '=') ? strchr(*step, '=') + 1 : "";
        long n = strtol(value, NULL, 10), started = 0;
        pthread_t threads[MAX_THREADS];

        if (strncmp(*step, "threads=", 8) != 0) {
            run_step(*step, value, n);
            continue;
        }
        for (; started < n; started++)
            if (started == MAX_THREADS ||
                pthread_create(&threads[started], NULL, run_steps, step + 1))
                errx(1, "cannot start %s", *step);
        while (started > 0)
            pthread_join(threads[--started], NULL);
        break;
    }
    return NULL;
}

int main(int argc, char **argv)
{
    (void)argc;
    run_steps(argv + 1);
}
