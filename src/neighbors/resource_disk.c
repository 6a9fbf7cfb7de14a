/* The resources `disk` and `own-disk-limit`. */
#include "base/text.h"
#include "neighbors/judge.h"

/* Beyond this, too little of its time is left to tell how fast it would be. */
enum { MAX_KNOWN_SPEEDUP = 20 };

static void add_limit(const struct finding *finding, char text[SENTENCE_SIZE])
{
    double bytes = finding->evidence.details.limit_bytes;
    double requests = finding->evidence.details.limit_requests;
    char number[NUMBER_SIZE];

    if (!(bytes > 0 || requests > 0))
        return;
    sentence_add(text, " The limit is ");
    if (bytes > 0)
        sentence_add(text, "%sB%s", number_short(bytes, 1000, number), requests > 0 ? " and " : "");
    if (requests > 0)
        sentence_add(text, "%.0f requests", requests);
    if (finding->impact < 1 - 1.0 / MAX_KNOWN_SPEEDUP)
        sentence_add(text, " a second. About %.2g times that would be enough.",
                     1 / (1 - finding->impact));
    else
        sentence_add(text, " a second. It could use over %d times that.", MAX_KNOWN_SPEEDUP);
}

static void add_evidence(const struct finding *finding, char text[SENTENCE_SIZE])
{
    const struct evidence *evidence = &finding->evidence;
    char own[NUMBER_SIZE], other[NUMBER_SIZE];

    number_short(evidence->details.waiter_bytes, 1000, own);
    if (finding->resource == RESOURCE_OWN_DISK_LIMIT) {
        sentence_add(
            text, " %s: each second it is held back for %.0f ms, runs for %.0f ms and moves %sB.",
            evidence->where, evidence->wait_ms, evidence->run_ms, own);
        add_limit(finding, text);
        return;
    }
    sentence_add(text,
                 " %s: each second the victim waits %.0f ms behind it and runs for %.0f ms. "
                 "The culprit moves %sB/s there, the victim %sB/s.",
                 evidence->where, evidence->wait_ms, evidence->run_ms,
                 number_short(evidence->details.holder_bytes, 1000, other), own);
    if (evidence->details.inferred)
        sentence_add(
            text,
            " Most of the wait is for the journal, for dirty pages or for room in the queue.");
}

static void add_remedy(const struct finding *finding, char text[SENTENCE_SIZE])
{
    sentence_add(text, " Raise the limit on the disk %s.", finding->evidence.where);
    add_limit(finding, text);
}

const struct judge disk_judge = { .add_evidence = add_evidence,
                                  .add_remedy = add_remedy,
                                  .waits_span_frames = true };
