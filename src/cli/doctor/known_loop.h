/* A loop of known length. In a guest whose host has no counter to spare, the guest's kernel reports
 * a counter as running all the time while it hardly moves: only a known answer shows that. */
#pragma once

#include <stdint.h>

enum { KNOWN_LOOP_TURNS = 50000000, KNOWN_LOOP_INSTRUCTIONS = 2 * KNOWN_LOOP_TURNS };

#if defined(__x86_64__)
#define KNOWN_LOOP "1: dec %0\n\tjnz 1b"
#elif defined(__aarch64__)
#define KNOWN_LOOP "1: subs %0, %0, #1\n\tb.ne 1b"
#endif

#ifdef KNOWN_LOOP
static inline void known_loop_run(void)
{
    uint64_t left = KNOWN_LOOP_TURNS;

    __asm__ volatile(KNOWN_LOOP : "+r"(left) : : "cc");
}
#endif

enum loop_count { LOOP_TOO_FEW = -1, LOOP_RIGHT, LOOP_TOO_MANY };

/* A count that was scaled up from part of the time is an estimate, and gets more room. */
static inline enum loop_count known_loop_judge(double instructions, double coverage)
{
    double share = instructions / KNOWN_LOOP_INSTRUCTIONS, room = coverage < 0.999 ? 1.5 : 1.02;

    return share < 1 / room ? LOOP_TOO_FEW : share > room ? LOOP_TOO_MANY : LOOP_RIGHT;
}
