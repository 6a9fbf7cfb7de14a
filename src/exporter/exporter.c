#include "exporter/exporter.h"

#include "base/clock.h"
#include "base/error.h"
#include "exporter/finding_metrics.h"
#include "exporter/request_metrics.h"
#include "exporter/self_metrics.h"
#include "exporter/target_metrics.h"

/* A page is stale after this many intervals and seconds together. */
enum { STALE_INTERVALS = 3, STALE_SECONDS = 10 };

static const struct family history_writing = { "cgperf_history_writing", "gauge",
                                               "0 while the history cannot be written." };
static const struct family history_seconds = { "cgperf_history_kept_seconds", "gauge",
                                               "Recorded time that the history holds." };
static const struct family history_cut_short = {
    "cgperf_history_cut_short", "gauge",
    "1 while that limit of space makes the history keep less time than --keep."
};

struct exporter {
    struct registry registry;
    struct request_metrics requests;
    struct http *http;
    enum cgperf_engine engine;
    uint64_t fresh_ns;
    bool has_history;
    struct history_state history;
    void (*write_more)(void *context, struct exposition *page);
    void *context;
    struct exposition next_page;
};

int exporter_open(struct exporter **opened, const struct exporter_options *options)
{
    AUTO(exporter_close) struct exporter *exporter = calloc(1, sizeof *exporter);

    if (!exporter)
        return fail_memory();
    exporter->fresh_ns =
        STALE_INTERVALS * options->interval_ms * NS_PER_MS + STALE_SECONDS * NS_PER_SECOND;
    registry_init(&exporter->registry,
                  &(struct registry_options){ .max_entries = options->max_targets,
                                              .keep_seconds =
                                                  (double)options->keep_finished_ns / NS_PER_SECOND,
                                              .containers_only = options->containers_only,
                                              .domains = options->l3_ids });
    TRY(http_open(&exporter->http, options->address));
    *opened = TAKE(exporter);
    return 0;
}

void exporter_close(struct exporter *exporter)
{
    if (exporter->http)
        http_close(exporter->http);
    exposition_clear(&exporter->next_page);
    request_metrics_clear(&exporter->requests);
    registry_clear(&exporter->registry);
    free(exporter);
}

static void write_history(struct exposition *page, const struct history_state *history)
{
    exposition_add(page, &history_writing, NO_LABELS, NO_LABELS, history->writing);
    exposition_add(page, &history_seconds, NO_LABELS, NO_LABELS, history->seconds);
    exposition_add(page, &history_cut_short, LABELS(page, "limit", "max-size"), NO_LABELS,
                   history->cut_by_size);
    exposition_add(page, &history_cut_short, LABELS(page, "limit", "disk"), NO_LABELS,
                   history->cut_by_disk);
}

int exporter_add_frame(struct exporter *exporter, const struct cgperf_frame *frame,
                       const struct neighbors *neighbors)
{
    struct exposition *page = &exporter->next_page;

    exposition_reset(page);
    TRY(registry_add(&exporter->registry, frame));
    TRY(request_metrics_add(&exporter->requests, &exporter->registry, frame));
    TRY(target_metrics_write(page, &exporter->registry, frame));
    TRY(request_metrics_write(page, &exporter->requests, &exporter->registry));
    TRY(finding_metrics_write(page, neighbors, exporter->registry.options.containers_only));
    self_metrics_write(page, exporter->engine, &exporter->registry, exporter->http);
    if (exporter->has_history)
        write_history(page, &exporter->history);
    if (exporter->write_more)
        exporter->write_more(exporter->context, page);
    TRY(page->error);
    return http_publish(exporter->http, page, exporter->fresh_ns);
}

int exporter_start(struct exporter *exporter, const struct cgperf_frame *first,
                   const struct neighbors *neighbors, enum cgperf_engine engine)
{
    exporter->engine = engine;
    TRY(exporter_add_frame(exporter, first, neighbors));
    return http_start(exporter->http);
}

void exporter_set_history(struct exporter *exporter, struct history_state state)
{
    exporter->has_history = true;
    exporter->history = state;
}

void exporter_add_metrics(struct exporter *exporter,
                          void (*write)(void *context, struct exposition *page), void *context)
{
    exporter->write_more = write;
    exporter->context = context;
}

const char *exporter_address(const struct exporter *exporter)
{
    return http_address(exporter->http);
}

bool exporter_has_targets(const struct exporter *exporter)
{
    return exporter->registry.by_path.count;
}
