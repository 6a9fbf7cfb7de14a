#include "cli/neighbor_feed.h"

#include "monitor/runqueue_source.h"

int neighbor_feed_open(struct cgperf_monitor *monitor, const struct neighbors_options *options,
                       struct neighbors **neighbors)
{
    runqueue_note_holders(monitor);
    return neighbors_new(options, neighbors);
}

int neighbor_feed(struct neighbors *neighbors, const struct cgperf_monitor *monitor,
                  const struct cgperf_frame *frame)
{
    return neighbors_feed(neighbors, frame, runqueue_waits(monitor));
}
