#pragma once

#include "analysis/neighbors.h"
#include "output/exposition.h"

/* The worst findings that hold now, and which resources the analysis can see at all. */
int findings_write(struct exposition *page, const struct neighbors *neighbors);
