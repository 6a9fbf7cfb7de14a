#include "report/why_requests.h"

#include <math.h>

#include "base/error.h"
#include "base/text.h"
#include "neighbors/thresholds.h"
#include "report/why_text.h"

#define MIN_LISTED 0.02      /* of a set's time, for a line on the screen */
#define MIN_SLOW_RATIO 2     /* of the mean: slow requests below it are like the others */
#define MIN_GROWTH_RATIO 1.5 /* of the usual latency, to be a change */
#define MIN_LEFT_OUT 0.05    /* of the answers; any connection's opening is left out */

enum { BAR_WIDTH = 20, MAX_LINES = 6, MAX_TIERS = 8, MAX_LISTED_CALLEES = 3, MAX_LABEL = 40 };

static const char *const set_names[] = { [ALL_REQUESTS] = "all", [SLOW_REQUESTS] = "slow" };

static const char *const left_out_words[] = {
    [LEFT_OUT_NO_TURNS] = "on connections that do not take turns (streams, pipelining, HTTP/2)",
    [LEFT_OUT_LONG_POLL] = "to long polls",
    [LEFT_OUT_OPENING] = "that may be part of a handshake or a login",
    [LEFT_OUT_NO_ROOM] = "that cgperf had no room to follow",
};

/* Two or three digits: 0.42, 1.7, 53. */
static int decimals_of(double value)
{
    return value < 0.995 ? 2 : value < 9.95;
}
#define FIGURE(value) decimals_of(value), (value)

static const char *peer_of(const struct workload_name *name, const struct address *address,
                           char text[ADDRESS_TEXT_SIZE])
{
    return name->path ? workload_label(name) : address_text(address, text);
}

/* "web → app → db". The share that a tier has most of tells who called it. */
static void add_tiers(const struct ranked_shares *ranked, const struct request_share *share,
                      int depth, char text[SENTENCE_SIZE])
{
    const struct request_share *above = ranked->list.at, *end = above + ranked->list.count;

    if (share->caller.path && depth < MAX_TIERS) {
        while (above < end && strcmp(above->at.path, share->caller.path) != 0)
            above++;
        if (above < end)
            add_tiers(ranked, above, depth + 1, text);
        else
            sentence_add(text, "%.200s", workload_label(&share->caller));
        sentence_add(text, MB_CUR_MAX > 1 ? " → " : " -> ");
    }
    sentence_add(text, "%.200s", workload_label(&share->at));
}

static void add_meaning(const struct request_share *share, char text[SENTENCE_SIZE])
{
    char address[ADDRESS_TEXT_SIZE];
    const char *peer = peer_of(&share->other, &share->address, address);

    if (share_has_culprit(share))
        sentence_add(text, "behind %.200s, for %s", peer, resources[share->cause].noun);
    else if (share->cause == RESOURCE_CPU)
        sentence_add(text, "waiting for a CPU, with no one neighbour to blame");
    else if (share->cause == CAUSE_REMOTE && peer)
        sentence_add(text, "waiting for %.200s", peer);
    else if (share->cause == CAUSE_NETWORK && peer)
        sentence_add(text, "on the way to or from %.200s", peer);
    else
        sentence_add(text, "%s", resources[share->cause].no_culprit);
}

static const char *describe(const struct ranked_shares *ranked, const struct request_share *share,
                            char text[SENTENCE_SIZE])
{
    *text = '\0';
    add_tiers(ranked, share, 0, text);
    sentence_add(text, ": ");
    add_meaning(share, text);
    return text;
}

/* The peer of a share in the network, if its accept queue was full; else NULL. */
static const struct workload_name *overflowing_peer(const struct why *why,
                                                    const struct request_share *share)
{
    return share->cause == CAUSE_NETWORK &&
                   request_shares_facts(why->requests, &share->other).listen_overflows > 0
               ? &share->other
               : NULL;
}

/* A tier can use no more than its throttled tasks would. Nor can its clients, who wait for each
 * answer, speed up by more than their requests do. */
static double enough_cpus(const struct request_shares *requests, const struct request_share *share,
                          const struct tier_facts *facts)
{
    double mean_ms = requests->latencies.ms / requests->latencies.count;
    double by_tasks = facts->quota_cpus + facts->throttled_ms / 1000 / requests->frame_seconds;

    return share->ms < mean_ms ? fmin(by_tasks, facts->quota_cpus * mean_ms / (mean_ms - share->ms))
                               : by_tasks;
}

static void add_remedy(const struct why *why, const struct request_share *share,
                       char text[SENTENCE_SIZE])
{
    const struct workload_name *peer = overflowing_peer(why, share);
    struct tier_facts facts = request_shares_facts(why->requests, peer ?: &share->at);

    if (peer)
        sentence_add(text,
                     " The listeners of %.200s dropped %.0f packets, as they do when the accept "
                     "queue is full. Raise its backlog, or have it accept sooner.",
                     workload_label(peer), facts.listen_overflows);
    else if (share->cause == RESOURCE_OWN_QUOTA && facts.quota_cpus > 0)
        sentence_add(text, " The quota is %.3g CPUs. Raise it: about %.2g would be enough.",
                     facts.quota_cpus, enough_cpus(why->requests, share, &facts));
    else if (facts.limit.impact > 0 && share->cause == facts.limit.resource)
        judge_of(share->cause)->add_remedy(&facts.limit, text);
    else if (resources[share->cause].own_limit && share->cause != RESOURCE_STEAL)
        sentence_add(text, " Raise that limit.");
}

/* Records */

static int add_set(struct records *records, const struct why *why, enum request_set set)
{
    CLEAR(ranked_shares_clear) struct ranked_shares ranked = { 0 };
    char ms[NUMBER_SIZE], part[NUMBER_SIZE], address[ADDRESS_TEXT_SIZE], evidence[SENTENCE_SIZE];

    TRY(request_shares_rank(why->requests, set, &ranked));
    for (size_t i = 0; i < ranked.list.count; i++) {
        const struct request_share *share = &ranked.list.at[i];
        bool inferred = share->cause < RESOURCES && resources[share->cause].class == CLASS_STALL;
        const char *peer = share->cause < RESOURCES
                               ? NULL
                               : share->other.path ?: address_text(&share->address, address);

        number_put(ms, share->ms, 6);
        number_put(part, share->ms / ranked.mean_ms, 6);
        describe(&ranked, share, evidence);
        sentence_add(evidence, " (%.*f of %.*f ms, over %.0f requests).", FIGURE(share->ms),
                     FIGURE(ranked.mean_ms), ceil(ranked.count));
        add_remedy(why, share, evidence);
        TRY(records_add(
            records,
            (const char *[]){
                why->shares->path, why->shares->container, set_names[set], share->at.path,
                resource_name(share->cause), share_has_culprit(share) ? share->other.path : NULL,
                peer, ms, part, cgperf_status_name(CGPERF_OK),
                confidence_name(inferred ? CONFIDENCE_LIKELY : CONFIDENCE_MEASURED), evidence }));
    }
    return 0;
}

/* False if all was judged. */
static bool describe_unjudged(const struct why *why, double min_share, char text[SENTENCE_SIZE])
{
    const struct request_shares *shares = why->requests;
    double all = shares->latencies.count + server_counts_left_out(&shares->counts);

    *text = '\0';
    for (int i = 0; i < LEFT_OUT_REASONS; i++)
        if (shares->counts.left_out[i] > min_share * all)
            sentence_add(text, "%s%.0f answers %s",
                         *text ? "; " : "Not judged: ", shares->counts.left_out[i],
                         left_out_words[i]);
    if (shares->counts.overdue > 0)
        sentence_add(text, "%s%.0f requests that had waited over a second and still had no answer",
                     *text ? "; " : "Not judged: ", shares->counts.overdue);
    if (shares->lacks_unix)
        sentence_add(text, "%srequests on Unix sockets, which this kernel does not show",
                     *text ? "; " : "Not judged: ");
    if (!(shares->seconds > 0))
        sentence_add(text, why->start ? "Not judged: requests, which were not recorded"
                                      : "Not judged: requests, which take BPF");
    return *text;
}

int why_write_requests(FILE *file, enum cgperf_format format, const struct why *why)
{
    static const struct field fields[] = {
        TEXT_FIELD("cgroup"), TEXT_FIELD("container"),  TEXT_FIELD("set"),
        TEXT_FIELD("at"),     TEXT_FIELD("cause"),      TEXT_FIELD("culprit"),
        TEXT_FIELD("peer"),   NUMBER_FIELD("ms"),       NUMBER_FIELD("share"),
        TEXT_FIELD("status"), TEXT_FIELD("confidence"), TEXT_FIELD("evidence"),
    };
    CLEAR(records_clear) struct records records;
    char text[SENTENCE_SIZE];

    records_begin(&records, file, format, fields, COUNT_OF(fields));
    TRY(add_set(&records, why, ALL_REQUESTS));
    TRY(add_set(&records, why, SLOW_REQUESTS));
    if (describe_unjudged(why, 0, text) || !request_shares_are_known(why->requests)) {
        enum cgperf_status status =
            why->requests->seconds > 0 ? CGPERF_NOT_COUNTED : CGPERF_NOT_SUPPORTED;

        sentence_add(text, *text ? "." : "It answered no requests.");
        TRY(records_add(&records,
                        (const char *[]){ why->shares->path, why->shares->container,
                                          set_names[ALL_REQUESTS], NULL, NULL, NULL, NULL, NULL,
                                          NULL, cgperf_status_name(status), NULL, text }));
    }
    return records_flush(&records);
}

/* The screen */

static bool is_listed(const struct ranked_shares *ranked, size_t i)
{
    return i < ranked->list.count && i < MAX_LINES &&
           (!i || ranked->list.at[i].ms >= MIN_LISTED * ranked->mean_ms);
}

static void write_lines(FILE *file, const struct ranked_shares *ranked)
{
    char text[SENTENCE_SIZE], buffer[TEXT_SIZE];
    int width = 0;

    for (size_t i = 0; is_listed(ranked, i); i++)
        width = MAX(width, (int)strnlen(workload_label(&ranked->list.at[i].at), MAX_LABEL));
    putc('\n', file);
    for (size_t i = 0; is_listed(ranked, i); i++) {
        const struct request_share *share = &ranked->list.at[i];

        fprintf(file, "  %-*s  %-16s %3.0f%% %5.*f ms  ", width,
                text_printable(workload_label(&share->at), buffer, sizeof buffer),
                resource_name(share->cause), 100 * share->ms / ranked->mean_ms, FIGURE(share->ms));
        write_blocks(file, share->ms / ranked->mean_ms, BAR_WIDTH);
        *text = '\0';
        add_meaning(share, text);
        fprintf(file, "  %s\n", text_printable(text, buffer, sizeof buffer));
    }
    putc('\n', file);
}

/* Whether an operator could take the share away: it has a culprit, a limit or a lossy network. */
static bool is_a_loss(const struct ranked_shares *ranked, const struct request_share *share,
                      double floor_ms)
{
    bool is_limit = resources[share->cause].own_limit;

    return share_has_culprit(share) ||
           (share->ms >= 2 * MIN_WAIT_IMPACT * ranked->mean_ms &&
            (is_limit || (share->cause == CAUSE_NETWORK && share->ms >= floor_ms)));
}

static const struct request_share *first_loss(const struct ranked_shares *ranked, double floor_ms)
{
    for (size_t i = 0; i < ranked->list.count; i++)
        if (is_a_loss(ranked, &ranked->list.at[i], floor_ms))
            return &ranked->list.at[i];
    return NULL;
}

static void add_verdict(const struct why *why, const struct ranked_shares *ranked,
                        const struct request_share *share, const char *whose,
                        char text[SENTENCE_SIZE])
{
    char where[SENTENCE_SIZE];

    sentence_add(text, "%s%s %.*f ms (%.0f%%) in %.900s.", *text ? " " : "", whose,
                 FIGURE(share->ms), 100 * share->ms / ranked->mean_ms,
                 describe(ranked, share, where));
    add_remedy(why, share, text);
}

/* The time of all shares with that one's tier and cause. A tier keeps its name across restarts. */
static double ms_like(const struct ranked_shares *ranked, const struct request_share *share)
{
    double ms = 0;

    for (size_t i = 0; i < ranked->list.count; i++)
        if (ranked->list.at[i].cause == share->cause &&
            !strcmp(workload_label(&ranked->list.at[i].at), workload_label(&share->at)))
            ms += ranked->list.at[i].ms;
    return ms;
}

static void add_growth(const struct ranked_shares *now, const struct ranked_shares *usual,
                       char text[SENTENCE_SIZE])
{
    const struct request_share *most = now->list.at;

    if (!usual->list.count || now->mean_ms < MAX(MIN_GROWTH_RATIO * usual->mean_ms,
                                                 usual->mean_ms + MIN_REQUEST_DELAY_MS))
        return;
    for (const struct request_share *at = most; at < now->list.at + now->list.count; at++)
        if (ms_like(now, at) - ms_like(usual, at) > ms_like(now, most) - ms_like(usual, most))
            most = at;
    double before = ms_like(usual, most), after = ms_like(now, most);
    sentence_add(text, "What grew is %s in %.200s, from %.*f ms to %.*f.",
                 resource_name(most->cause), workload_label(&most->at), FIGURE(before),
                 FIGURE(after));
}

static void write_heading(FILE *file, const struct why *why, double mean_ms, double slow_ms,
                          const struct ranked_shares *usual)
{
    const struct request_shares *shares = why->requests;
    double rate = shares->latencies.count / shares->seconds;
    char text[SENTENCE_SIZE];

    why_heading(why, text);
    sentence_add(text, "%.*f requests a second", FIGURE(rate));
    if (usual->list.count)
        sentence_add(text, " (usually %.*f)", FIGURE(usual->count / why->usual->seconds));
    sentence_add(text, ", %.*f ms each", FIGURE(mean_ms));
    if (usual->list.count)
        sentence_add(text, " (usually %.*f)", FIGURE(usual->mean_ms));
    sentence_add(text, ", and %.*f ms for the slowest 1%%.", FIGURE(slow_ms));
    if (shares->seconds < 0.95 * why->shares->seconds)
        sentence_add(text, " They were timed for %.0f%% of the span.",
                     100 * shares->seconds / why->shares->seconds);
    sentence_add(text, " Of that time:");
    write_paragraph(file, text);
}

int write_request_screen(FILE *file, const struct why *why, struct request_share *main)
{
    CLEAR(ranked_shares_clear) struct ranked_shares all = { 0 };
    CLEAR(ranked_shares_clear) struct ranked_shares slow = { 0 };
    CLEAR(ranked_shares_clear) struct ranked_shares usual = { 0 };
    const struct server_counts *counts = &why->requests->counts;
    char text[SENTENCE_SIZE] = "";

    TRY(request_shares_rank(why->requests, ALL_REQUESTS, &all));
    TRY(request_shares_rank(why->requests, SLOW_REQUESTS, &slow));
    if (why->usual)
        TRY(request_shares_rank(why->usual, ALL_REQUESTS, &usual));
    if (!all.list.count)
        return fail(EINVAL, "the time of its requests has no parts");
    const struct request_share *loss = first_loss(&all, MIN_REQUEST_DELAY_MS), *slow_loss = NULL;
    const struct request_share *largest = all.list.at;

    write_heading(file, why, all.mean_ms, slow.mean_ms, &usual);
    write_lines(file, &all);
    if (slow.mean_ms >= MAX(MIN_SLOW_RATIO * all.mean_ms, MIN_SLOW_DELAY_MS)) {
        fputs("Of the slowest 1%:\n", file);
        write_lines(file, &slow);
        slow_loss = loss ? NULL : first_loss(&slow, MIN_SLOW_DELAY_MS);
    }
    add_growth(&all, &usual, text);
    add_verdict(why, &all, largest, "A request spends", text);
    if (loss && loss != largest)
        add_verdict(why, &all, loss, "It loses", text);
    if (slow_loss)
        add_verdict(why, &slow, slow_loss, "The slowest lose", text);
    if (!loss && !slow_loss && !(counts->overdue > 0))
        sentence_add(text, " No one neighbour or limit delays its requests much.");
    if (counts->listen_overflows > 0)
        sentence_add(text,
                     " Its listeners dropped %.0f packets, as they do when the accept queue "
                     "is full: clients on other hosts wait longer than this shows.",
                     counts->listen_overflows);
    write_paragraph(file, text);
    *main = *(loss ?: slow_loss ?: largest);
    return loss || slow_loss;
}

void write_request_step(FILE *file, const struct why *why, const struct request_share *share)
{
    char start[SENTENCE_SIZE], address[ADDRESS_TEXT_SIZE];
    const char *path = (overflowing_peer(why, share) ?: &share->at)->path;
    bool is_subject = why->name && !strcmp(path, or_empty(why->shares->path));
    const char *name = is_subject ? why->name : path;

    if (share->cause == CAUSE_REMOTE) {
        fprintf(file, "Next: look at %s, which is not on this host, and at the network to it\n",
                address_text(&share->address, address) ?: "the server that it calls");
    } else if (share_has_culprit(share) && !share->other.path[1]) {
        write_command(file, "sample --duration 5s --cgroup=", "/", "");
    } else if (share_has_culprit(share) && resources[share->cause].remedies[0]) {
        write_command(file, *name == '-' ? "guard --protect=" : "guard --protect ", name,
                      "    (says what it would try; --apply acts)");
    } else {
        snprintf(start, sizeof start, "%s --%s=", resources[share->cause].next_command,
                 is_subject && !why->name_is_path ? "container" : "cgroup");
        write_command(file, start, name, "");
    }
}

void add_callees(const struct why *why, char text[SENTENCE_SIZE])
{
    const struct request_shares *shares = why->requests;
    char address[ADDRESS_TEXT_SIZE];

    for (size_t i = 0; shares && i < shares->callees.count && i < MAX_LISTED_CALLEES; i++) {
        const struct callee_share *at = &shares->callees.at[i];

        sentence_add(text, "%s %.200s %.*f times a second, for %.*f ms each", i ? ";" : " It calls",
                     peer_of(&at->callee, &at->address, address) ?: "others",
                     FIGURE(at->count / shares->seconds), FIGURE(at->ms / at->count));
    }
    if (shares && shares->callees.count)
        sentence_add(text, ".");
}

void write_unjudged_requests(FILE *file, const struct why *why)
{
    char text[SENTENCE_SIZE];

    /* A history without requests is the usual one of older versions. */
    if (why->requests && (why->requests->seconds > 0 || !why->start) &&
        describe_unjudged(why, MIN_LEFT_OUT, text))
        write_paragraph(file, text);
}
