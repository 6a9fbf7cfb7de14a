/* Where the events are opened, so that they see the targets at the least cost. For sampler.c. */
#pragma once

#include "sample/sampler.h"

int scopes_open(struct sampler *sampler, const struct sampler_options *options);

/* Takes up the cgroups that have joined the targets. */
int scopes_follow_cgroups(struct sampler *sampler);

/* Whether every target was named, and all are gone. */
bool scopes_gone(const struct sampler *sampler);
