/* What the meter and the regions need in order to survive fork(). */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/* How often this process has forked since forks_watch(). */
extern _Atomic uint64_t fork_count;

int forks_watch(void);

/* A lock that is held across fork(), so that a child finds it free and what it guards whole. */
int shared_lock(void);
void shared_unlock(const int *held);
#define HOLD_SHARED_LOCK __attribute__((cleanup(shared_unlock), unused)) int held_ = shared_lock()

int fail_forked(void);
