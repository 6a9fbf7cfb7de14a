#include "neighbors/finding.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/map.h"

const char *confidence_name(enum confidence confidence)
{
    static const char *const names[] = { "suspected", "likely", "measured" };

    return names[confidence];
}

uint64_t finding_key(const struct finding *finding)
{
    const uint64_t words[] = { finding->victim.target,
                               finding->several ? 0 : finding->culprit.target, finding->resource };

    return hash_bytes(words, sizeof words);
}

double finding_lost_ms(const struct finding *finding)
{
    return isnan(finding->time.running_ms) ? 0 : finding->time.lost_ms;
}

void finding_set_time(struct finding *finding, struct victim_time time)
{
    finding->time = time;
    if (isnan(finding->impact) || !(time.total_ms > 0 && time.seconds > 0))
        return;
    finding->impact = fmin(time.lost_ms / time.total_ms, 1);
    finding->evidence.wait_ms = time.lost_ms / time.seconds;
    finding->evidence.run_ms = time.running_ms / time.seconds;
}

static int take_evidence(struct merged_finding *merged, const struct finding *part)
{
    struct finding *sum = &merged->finding;

    merged->evidence_impact = sum->impact = part->impact;
    merged->evidence_timestamp = part->timestamp;
    sum->confidence = part->confidence;
    sum->evidence = part->evidence;
    free((char *)TAKE(sum->sentence));
    return !part->sentence || (sum->sentence = strdup(part->sentence)) ? 0 : fail_memory();
}

int merged_finding_add(struct merged_finding *merged, const struct finding *part)
{
    struct finding *sum = &merged->finding;

    if (!merged->parts++) {
        *sum = *part;
        sum->sentence = NULL;
        sum->time = (struct victim_time){ 0 };
        TRY(take_evidence(merged, part));
    }
    sum->until = part->until;
    sum->timestamp = part->timestamp;
    if (isnan(part->impact))
        return 0;
    const struct victim_time time = { .seconds = sum->time.seconds + part->time.seconds,
                                      .total_ms = sum->time.total_ms + part->time.total_ms,
                                      .running_ms = sum->time.running_ms + part->time.running_ms,
                                      .lost_ms = sum->time.lost_ms + part->time.lost_ms };
    double mean = time.lost_ms / time.total_ms;
    /* This takes time to learn, so the latest counts. */
    double reread_set = part->evidence.details.reread_set ?: sum->evidence.details.reread_set;

    if (!(fabs(part->impact - mean) > fabs(merged->evidence_impact - mean)))
        TRY(take_evidence(merged, part));
    sum->evidence.details.reread_set = reread_set;
    finding_set_time(sum, time);
    return 0;
}

void merged_finding_clear(struct merged_finding *merged)
{
    free((char *)merged->finding.sentence);
    *merged = (struct merged_finding){ 0 };
}

static int worst_first(const void *left, const void *right)
{
    const struct finding *a = left, *b = right;
    double first = fmax(a->impact, 0), second = fmax(b->impact, 0);

    if (first != second)
        return first > second ? -1 : 1;
    return strcmp(a->victim.path, b->victim.path)
               ?: strcmp(a->culprit.path, b->culprit.path) ?: (int)a->resource - (int)b->resource;
}

void findings_sort(struct finding *findings, size_t count)
{
    if (count)
        qsort(findings, count, sizeof *findings, worst_first);
}
