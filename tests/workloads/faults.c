/* Page faults with known places. `faults STEP...` runs the steps in order:
 *
 *   split=N   3N faults in three_quarters() and N in one_quarter()
 *   data      one fault in each of the 256 pages of `table`, and of 512 anonymous ones
 *   jit=N     N faults in code made at run time, which /tmp/perf-PID.map calls "Jitted::run"
 *   fork      go on in a child, and wait for it
 *   say       print a line            wait   read a line, or the end, of the input
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, no_icf, optimize("O0")))
#ifdef __clang__
#undef KEEP
#define KEEP __attribute__((noinline, optnone))
#endif

enum { PAGE = 4096, BATCH = 256 };

static volatile char table[BATCH * PAGE] __attribute__((aligned(PAGE)));

static char *fresh(long pages, int protection)
{
    char *memory = mmap(NULL, pages * PAGE, protection | PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (memory == MAP_FAILED)
        err(1, "mmap");
    madvise(memory, pages * PAGE, MADV_NOHUGEPAGE);
    return memory;
}

KEEP static void three_quarters(volatile char *memory, long pages)
{
    for (long i = 0; i < pages; i++)
        memory[i * PAGE] = 3; /* the line of three_quarters */
}

KEEP static void one_quarter(volatile char *memory, long pages)
{
    for (long i = 0; i < pages; i++)
        memory[i * PAGE] = 1; /* the line of one_quarter */
}

KEEP static void split(long pages)
{
    char *memory = fresh(4 * BATCH, 0);

    for (long done = 0; done < pages; done += BATCH) {
        long batch = pages - done < BATCH ? pages - done : BATCH;

        three_quarters(memory, 3 * batch);
        one_quarter(memory + 3 * batch * PAGE, batch);
        madvise(memory, 4 * BATCH * PAGE, MADV_DONTNEED);
    }
}

static void data(void)
{
    char *memory = fresh(2 * BATCH, 0);

    fprintf(stderr, "%p %p\n", (void *)table, memory);
    one_quarter(table + 200, BATCH);
    three_quarters(memory + 70, 2 * BATCH);
}

/* one_quarter() calls nothing and uses no global, so a copy of it runs anywhere. */
static void jit(long pages)
{
    enum { CODE_SIZE = 256 };
    char *code = fresh(1, PROT_EXEC), path[64];

    memcpy(code, (void *)one_quarter, CODE_SIZE);
    __builtin___clear_cache(code, code + CODE_SIZE);
    ((void (*)(volatile char *, long))code)(fresh(pages, 0), pages);
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    if (!map || fprintf(map, "%lx %x Jitted::run\n", (unsigned long)code, CODE_SIZE) < 0 ||
        fclose(map))
        err(1, "%s", path);
}

KEEP int main(int argc, char **argv)
{
    char line[64];

    for (int i = 1; i < argc; i++) {
        if (!strncmp(argv[i], "split=", 6))
            split(strtol(argv[i] + 6, NULL, 10));
        else if (!strncmp(argv[i], "jit=", 4))
            jit(strtol(argv[i] + 4, NULL, 10));
        else if (!strcmp(argv[i], "data"))
            data();
        else if (!strcmp(argv[i], "say"))
            dprintf(STDOUT_FILENO, "%d\n", getpid());
        else if (!strcmp(argv[i], "wait"))
            (void)!fgets(line, sizeof line, stdin);
        else if (strcmp(argv[i], "fork") != 0)
            errx(2, "unknown step %s", argv[i]);
        else if (fork())
            return wait(NULL) < 0;
    }
}
