/* Work whose size in hardware events is known, for scripts/check-hardware.
 *
 *   known loop N            N turns of a loop of two instructions, one of them a branch
 *   known read MIB PASSES   reads every cache line of a buffer; 0 passes: until it is ended
 *
 * `read` prints a line once the buffer is in memory, and waits for a line before it begins.
 */
#include <err.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LINE_BYTES = 64 };

static __attribute__((noinline)) void count_down(uint64_t turns)
{
#if defined(__x86_64__)
    __asm__ volatile("1: dec %0; jnz 1b" : "+r"(turns)::"cc");
#elif defined(__aarch64__)
    __asm__ volatile("1: subs %0, %0, 1; b.ne 1b" : "+r"(turns)::"cc");
#else
    errx(1, "no loop of %llu turns is written for this processor", (unsigned long long)turns);
#endif
}

static void read_lines(size_t size, uint64_t passes)
{
    char *buffer = malloc(size), line[8];

    if (!buffer)
        err(1, "malloc");
    /* Pages that were never written would all be the one page of zeros. */
    memset(buffer, 1, size);
    puts("ready");
    fflush(stdout);
    (void)!fgets(line, sizeof line, stdin);
    for (uint64_t pass = 0; !passes || pass < passes; pass++)
        for (size_t at = 0; at < size; at += LINE_BYTES)
            (void)((volatile char *)buffer)[at];
    free(buffer);
}

int main(int argc, char **argv)
{
    if (argc == 3 && !strcmp(argv[1], "loop"))
        count_down(strtoull(argv[2], NULL, 10) ?: 1);
    else if (argc == 4 && !strcmp(argv[1], "read"))
        read_lines(strtoull(argv[2], NULL, 10) << 20, strtoull(argv[3], NULL, 10));
    else
        errx(2, "usage: known loop N | known read MIB PASSES");
}
