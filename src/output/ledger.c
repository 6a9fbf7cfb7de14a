#include "output/ledger.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "frame/totals.h"
#include "output/exposition.h"

void ledger_init(struct ledger *ledger, const struct ledger_options *options)
{
    *ledger = (struct ledger){ .options = *options };
    TAILQ_INIT(&ledger->live);
    TAILQ_INIT(&ledger->finished);
}

static void account_free(struct account *account)
{
    void *held[] = { account->container,     account->image,  account->pod,
                     account->pod_namespace, account->labels, account->pod_labels,
                     account->cells.at,      account };

    for (size_t i = 0; i < COUNT_OF(held); i++)
        free(held[i]);
}

void ledger_clear(struct ledger *ledger)
{
    MAP_FOREACH(slot, &ledger->by_path)
        account_free(slot->value);
    map_clear(&ledger->by_path);
    map_clear(&ledger->by_target);
    free(ledger->sums.at);
}

/* Forgets the oldest finished account, if it ended by `time`. */
static bool forget_one(struct ledger *ledger, double time)
{
    struct account *oldest = TAILQ_FIRST(&ledger->finished);

    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it does not see TAILQ_REMOVE change the head
    if (!oldest || oldest->finished_at > time)
        return false;
    TAILQ_REMOVE(&ledger->finished, oldest, link);
    map_remove_text(&ledger->by_path, oldest->path);
    account_free(oldest);
    return true;
}

/* Leaves `found` NULL where there is no room. */
static int open_account(struct ledger *ledger, const struct row *row, double time,
                        struct account **found)
{
    char printable[TEXT_SIZE];
    /* Two paths that give the same label must not give two series. */
    const char *path = text_printable(or_empty(row->path), printable, sizeof printable);
    struct account *account = map_get_text(&ledger->by_path, path);

    if (!account) {
        if (ledger->by_path.count >= ledger->options.max_accounts) {
            if (!forget_one(ledger, time))
                return 0;
            ledger->evicted++;
        }
        AUTO_FREE struct account *fresh = calloc(1, sizeof *fresh + strlen(path) + 1);
        if (!fresh)
            return fail_memory();
        memcpy(fresh->path, path, strlen(path) + 1);
        TRY(map_put_text(&ledger->by_path, fresh->path, fresh));
        account = TAKE(fresh);
    } else if (!account->targets) {
        TAILQ_REMOVE(&ledger->finished, account, link);
    }
    if (!account->targets++) {
        TAILQ_INSERT_TAIL(&ledger->live, account, link);
        ledger->live_count++;
    }
    *found = account;
    return map_put(&ledger->by_target, row->target, account);
}

static void end_target(struct ledger *ledger, const struct row *row, double time)
{
    struct account *account = map_remove(&ledger->by_target, row->target);

    if (--account->targets)
        return;
    account->finished_at = time;
    TAILQ_REMOVE(&ledger->live, account, link);
    TAILQ_INSERT_TAIL(&ledger->finished, account, link);
    ledger->live_count--;
}

/* Names can come late: a container's is known only once its runtime has written it down. */
static int update_names(struct account *account, const struct row *row)
{
    char **kept[] = { &account->container, &account->image, &account->pod,
                      &account->pod_namespace };
    const char *now[] = { row->container, row->image, row->pod, row->pod_namespace };
    bool changed = !account->labels;

    for (size_t i = 0; i < COUNT_OF(kept); i++) {
        if (!now[i] || (*kept[i] && !strcmp(*kept[i], now[i])))
            continue;
        free(*kept[i]);
        *kept[i] = strdup(now[i]);
        if (!*kept[i])
            return fail_memory();
        changed = true;
    }
    if (!changed)
        return 0;
    free(account->labels);
    free(TAKE(account->pod_labels));
    account->labels = labels_format((const char *[]){ "id", account->path, "image", account->image,
                                                      "name", account->container, NULL });
    if (account->container)
        account->pod_labels = labels_format(
            (const char *[]){ "namespace", account->pod_namespace, "pod", account->pod, NULL });
    return account->labels && (account->pod_labels || !account->container) ? 0 : fail_memory();
}

static bool accumulates(const struct column *column)
{
    return column->kind == COLUMN_COUNT || column->kind == COLUMN_RATE;
}

/* A total that stood still while nothing was measured would read as a rate of 0, so each interval
 * has to earn its place on the page. A target's last interval cannot take the totals away. */
static void begin_interval(struct account *account, const struct cgperf_frame *frame, bool last)
{
    for (size_t i = 0; i < account->cells.count; i += frame->columns.count) {
        for (size_t column = 0; column < frame->columns.count; column++) {
            struct cell *cell = &account->cells.at[i + column];

            if (!accumulates(&frame->columns.at[column]))
                *cell = (struct cell){ .absent = true };
            else if (!last)
                cell->absent = true;
        }
    }
}

static int book(struct ledger *ledger, struct account *account, int domain, size_t column,
                const struct cell *cell)
{
    if (cell->absent || (domain != ALL_DOMAINS && cell->status == CGPERF_NOT_SUPPORTED))
        return 0;
    while (account->cells.count < (domain + 2) * ledger->width)
        TRY(ARRAY_PUSH(account->cells, (struct cell){ .absent = true }));

    struct cell *total = account_cell(ledger, account, domain, column);
    total->enabled += cell->enabled;
    total->running += cell->running;
    if (cell_ok(cell) && cell->value > 0)
        total->value += cell->value;
    if (!cell_ok(total))
        total->status = cell->status;
    total->absent = false;
    return 0;
}

/* The position among the host's domains, from a scope such as "S1-D0-L3-ID8". */
static int domain_of(const struct ledger *ledger, const struct row *row)
{
    const char *mark = strstr(or_empty(row->scope), "-L3-ID");
    int position = 0;

    if (!mark)
        return ALL_DOMAINS;
    long id = strtol(mark + strlen("-L3-ID"), NULL, 10);
    for (int other = 0; other < MIN(id, MAX_CPUS); other++)
        position += cpuset_has(&ledger->options.domains, other);
    return position;
}

static int book_resctrl(struct ledger *ledger, struct account *account,
                        const struct cgperf_frame *frame, size_t row, size_t column)
{
    struct cell cell = *frame_cell(frame, row, column);
    bool level = frame->columns.at[column].kind == COLUMN_LEVEL;

    if (cell.status == CGPERF_NOT_SUPPORTED)
        return book(ledger, account, ALL_DOMAINS, column, &cell);
    if (!level)
        cell.value *= cell.running ? (double)cell.running / NS_PER_SECOND : frame->seconds;
    cell.absent |= level && (cell.warming || frame->rows.at[row].last);
    return book(ledger, account, domain_of(ledger, &frame->rows.at[row]), column, &cell);
}

/* A ratio of the sums, and not a sum of the domains' ratios. */
static void set_metric(const struct ledger *ledger, const struct column *column, double seconds,
                       struct cell *cell)
{
    const int *operands = column->operands;
    const struct cell *sums = ledger->sums.at;

    cell->absent =
        operands[0] < 0 || !cell_ok(&sums[operands[0]]) ||
        (operands[1] >= 0 && !cell_ok(&sums[operands[1]])) ||
        !metric_compute(column->metric, sums[operands[0]].value,
                        operands[1] < 0 ? seconds : sums[operands[1]].value, &cell->value);
}

/* Rows `first` up to `end` are the parts of one target. */
static int book_rows(struct ledger *ledger, struct account *account,
                     const struct cgperf_frame *frame, size_t first, size_t end)
{
    const struct column *columns = frame->columns.at;

    for (size_t i = 0; i < ledger->width; i++) {
        struct cell *sum = &ledger->sums.at[i];

        *sum = (struct cell){ .absent = true };
        for (size_t row = first; row < end; row++) {
            if (columns[i].kind == COLUMN_COUNT)
                cell_add(sum, frame_cell(frame, row, i), COLUMN_COUNT);
            else if (columns[i].kind != COLUMN_METRIC)
                TRY(book_resctrl(ledger, account, frame, row, i));
        }
        TRY(book(ledger, account, ALL_DOMAINS, i, sum));
    }
    for (size_t i = 0; i < ledger->width && account->cells.count; i++)
        if (columns[i].kind == COLUMN_METRIC && !frame->rows.at[first].last)
            set_metric(ledger, &columns[i], frame->seconds, &account->cells.at[i]);
    return 0;
}

static int add_target(struct ledger *ledger, const struct cgperf_frame *frame, size_t first,
                      size_t end)
{
    const struct row *row = &frame->rows.at[first];
    struct account *account = map_get(&ledger->by_target, row->target);

    if (!account)
        TRY(open_account(ledger, row, frame->time, &account));
    if (!account) {
        ledger->missed += row->last;
        ledger->over_limit += !row->last;
        return 0;
    }
    if (account->frame != ledger->frames)
        begin_interval(account, frame, row->last);
    account->frame = ledger->frames;
    TRY(update_names(account, row));
    TRY(book_rows(ledger, account, frame, first, end));
    if (row->last)
        end_target(ledger, row, frame->time);
    return 0;
}

int ledger_add(struct ledger *ledger, const struct cgperf_frame *frame)
{
    ledger->frames++;
    ledger->over_limit = 0;
    ledger->width = frame->columns.count;
    TRY(ARRAY_RESERVE(ledger->sums, ledger->width));
    while (forget_one(ledger, frame->time - ledger->options.keep_seconds))
        ;
    for (size_t first = 0, end = 0; first < frame->rows.count; first = end) {
        while (end < frame->rows.count &&
               frame->rows.at[end].target == frame->rows.at[first].target)
            end++;
        TRY(add_target(ledger, frame, first, end));
    }
    return 0;
}
