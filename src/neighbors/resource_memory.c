/* The resources `memory` and `own-memory-limit`. */
#include "base/text.h"
#include "neighbors/judge.h"

/* The estimate of a set of pages is seldom too low by more. */
#define SET_MARGIN 1.3

static void add_limit(const struct evidence *evidence, char text[SENTENCE_SIZE])
{
    char size[NUMBER_SIZE];

    number_short(evidence->details.memory_limit, 1024, size);
    if (strcmp(evidence->where, "/"))
        sentence_add(text, "the limit of %sB on %s", size, evidence->where);
    else
        sentence_add(text, "the host's %sB", size);
}

/* The pages that it keeps may all be in use too, so those that it reads back come on top. */
static void add_enough(const struct wait_details *details, char text[SENTENCE_SIZE])
{
    char size[NUMBER_SIZE];

    if (details->reread_set > 0)
        sentence_add(
            text, " About %sB would be enough.",
            number_short(details->memory_limit + SET_MARGIN * details->reread_set, 1024, size));
}

static void add_waits(const struct evidence *evidence, char text[SENTENCE_SIZE])
{
    char again[NUMBER_SIZE];

    sentence_add(text,
                 "waits %.0f ms for memory, runs for %.0f ms and reads %sB of its pages again.",
                 evidence->wait_ms, evidence->run_ms,
                 number_short(evidence->details.waiter_bytes, 1000, again));
}

static void add_evidence(const struct finding *finding, char text[SENTENCE_SIZE])
{
    const struct evidence *evidence = &finding->evidence;
    char held[NUMBER_SIZE], rate[NUMBER_SIZE];

    if (finding->resource == RESOURCE_OWN_MEMORY_LIMIT) {
        sentence_add(text, ", as it needs more than ");
        add_limit(evidence, text);
        sentence_add(text, ": each second it ");
        add_waits(evidence, text);
        add_enough(&evidence->details, text);
        return;
    }
    sentence_add(text, ": each second the victim ");
    add_waits(evidence, text);
    sentence_add(text, " The culprit brings in %sB/s, and holds %sB of ",
                 number_short(evidence->details.holder_bytes, 1000, rate),
                 number_short(evidence->details.holder_memory, 1024, held));
    add_limit(evidence, text);
    sentence_add(text, ".");
}

static void add_remedy(const struct finding *finding, char text[SENTENCE_SIZE])
{
    sentence_add(text, " It needs more than ");
    add_limit(&finding->evidence, text);
    sentence_add(text, ".");
    add_enough(&finding->evidence.details, text);
}

const struct judge memory_judge = { .add_evidence = add_evidence,
                                    .add_remedy = add_remedy,
                                    .waits_span_frames = true };
