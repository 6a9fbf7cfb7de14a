/* The source of all that perf_event_open() counts. */
#pragma once

#include "monitor/source.h"

extern const struct source perf_source;
