/* A log's events as a frame's columns, in their quantities' own units. */
#pragma once

#include "frame/frame.h"
#include "logs/log.h"

/* It borrows the reading's texts. */
struct column column_of_reading(const struct log_reading *reading);

/* What a value in `unit` is multiplied by; NaN if it cannot be converted. */
double unit_scale(enum quantity quantity, const char *unit);
