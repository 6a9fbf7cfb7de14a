/* Tells about how many different pages were read, however often each was. This is Flajolet and
 * Martin's probabilistic counting, with a standard error of 14%. bpf/disk.bpf.c fills it, so it has
 * only Linux's types. */
#pragma once

#include <linux/types.h>

enum { SKETCH_PAGE_SIZE = 4096, SKETCH_BITMAPS = 32 };

/* Zeroed, it is empty. */
struct page_sketch {
    __u32 bitmaps[SKETCH_BITMAPS];
};

static inline __attribute__((always_inline)) void page_sketch_add(struct page_sketch *sketch,
                                                                  __u64 hash_of_page)
{
    __u32 low = hash_of_page;

    sketch->bitmaps[hash_of_page >> 32 & (SKETCH_BITMAPS - 1)] |= low & -low;
}

void page_sketch_merge(struct page_sketch *sketch, const struct page_sketch *more);

/* Below a megabyte it is too high. */
double page_sketch_bytes(const struct page_sketch *sketch);
