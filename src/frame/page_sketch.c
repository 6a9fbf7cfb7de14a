#include "frame/page_sketch.h"

#include <math.h>

#define FLAJOLET_MARTIN_PHI 0.77351

void page_sketch_merge(struct page_sketch *sketch, const struct page_sketch *more)
{
    for (int i = 0; i < SKETCH_BITMAPS; i++)
        sketch->bitmaps[i] |= more->bitmaps[i];
}

double page_sketch_bytes(const struct page_sketch *sketch)
{
    double lowest_zeros = 0;

    for (int i = 0; i < SKETCH_BITMAPS; i++)
        lowest_zeros += __builtin_ctzll(~(__u64)sketch->bitmaps[i]);
    return exp2(lowest_zeros / SKETCH_BITMAPS) * SKETCH_BITMAPS / FLAJOLET_MARTIN_PHI *
           SKETCH_PAGE_SIZE;
}
