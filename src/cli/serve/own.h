/* What the exporter says of itself: its cost, and all that it dropped or refused. */
#pragma once

#include <cgperf/monitor.h>

#include "cli/serve/http.h"
#include "output/ledger.h"

void own_metrics_write(struct exposition *page, const struct cgperf_monitor *monitor,
                       const struct ledger *ledger, struct http *http);
