/* A ledger as Prometheus metrics, under cAdvisor's names where it has one. */
#pragma once

#include "output/exposition.h"
#include "output/ledger.h"

/* `frame` is the last that the ledger took in. */
int prometheus_write(struct exposition *page, const struct ledger *ledger,
                     const struct cgperf_frame *frame);
