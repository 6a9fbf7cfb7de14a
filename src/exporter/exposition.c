#include "exporter/exposition.h"

#include "base/cleanup.h"
#include "base/error.h"
#include "base/text.h"

void exposition_clear(struct exposition *page)
{
    free(page->text.at);
    free(page->samples.at);
    *page = (struct exposition){ 0 };
}

void exposition_reset(struct exposition *page)
{
    *page = (struct exposition){ .text = page->text, .samples = page->samples };
    page->text.count = page->samples.count = 0;
}

char *labels_format(const char *const *pairs)
{
    char *text = NULL, printable[TEXT_SIZE];
    size_t size;
    FILE *file = open_memstream(&text, &size);

    if (!file)
        return NULL;
    for (const char *const *pair = pairs; *pair; pair += 2) {
        fprintf(file, "%s%s=\"", pair == pairs ? "" : ",", *pair);
        /* The format has no escape for controls, and people read pages in a terminal. */
        for (const char *at = text_printable(or_empty(pair[1]), printable, sizeof printable); *at;
             at++) {
            if (*at == '"' || *at == '\\')
                putc_unlocked('\\', file);
            putc_unlocked(*at, file);
        }
        putc_unlocked('"', file);
    }
    if (ferror(file) | fclose(file))
        free(TAKE(text));
    return text;
}

static bool make_room(struct exposition *page, size_t length)
{
    if (!page->error && page->text.count + length > page->text.capacity)
        page->error = ARRAY_RESERVE(page->text, page->text.count + length);
    if (!page->error && page->text.count + length > UINT32_MAX)
        page->error = fail(EFBIG, "the page of metrics is above 4 GiB: lower --max-targets");
    return !page->error;
}

static struct text_span store(struct exposition *page, const char *text, size_t length)
{
    struct text_span span = { page->text.count, length };

    if (!length || !make_room(page, length))
        return NO_LABELS;
    memcpy(page->text.at + span.offset, text, length);
    page->text.count += length;
    return span;
}

static void store_words(struct exposition *page, const char *const *words)
{
    for (; *words; words++)
        store(page, *words, strlen(*words));
}
#define STORE_WORDS(page, ...) store_words(page, (const char *const[]){ __VA_ARGS__, NULL })

/* Labels are stored behind a comma, which is left out where they come first. */
struct text_span exposition_keep(struct exposition *page, const char *formatted)
{
    struct text_span comma = store(page, ",", 1);

    return (struct text_span){ comma.offset, 1 + store(page, formatted, strlen(formatted)).length };
}

struct text_span exposition_labels(struct exposition *page, const char *const *pairs)
{
    AUTO_FREE char *formatted = labels_format(pairs);

    if (formatted)
        return exposition_keep(page, formatted);
    page->error = fail_memory();
    return NO_LABELS;
}

/* The start of a sample's line, up to its brace. */
static struct text_span name_of(struct exposition *page, const struct family *family,
                                const char *suffix)
{
    uint32_t start = page->text.count;
    size_t slot = 0;

    if (EXCHANGE(page->family, family) != family) {
        memset(page->names, 0, sizeof page->names);
        STORE_WORDS(page, "# HELP ", family->name, " ", family->help, "\n# TYPE ", family->name,
                    " ", family->type, "\n");
    }
    for (; slot < KEPT_NAMES && page->names[slot].suffix; slot++)
        if (page->names[slot].suffix == suffix)
            return page->names[slot].span;
    uint32_t name = page->text.count;
    STORE_WORDS(page, family->name, suffix, "{");
    if (slot < KEPT_NAMES) {
        page->names[slot].suffix = suffix;
        page->names[slot].span = (struct text_span){ name, page->text.count - name };
    }
    return (struct text_span){ start, page->text.count - start };
}

void exposition_add(struct exposition *page, const struct family *family, struct text_span labels,
                    struct text_span more_labels, double value)
{
    exposition_add_part(page, family, "", labels, more_labels, value);
}

void exposition_add_part(struct exposition *page, const struct family *family, const char *suffix,
                         struct text_span labels, struct text_span more_labels, double value)
{
    struct sample sample = { .name = name_of(page, family, suffix), .value = value };

    if (labels.length) {
        sample.labels = (struct text_span){ labels.offset + 1, labels.length - 1 };
        sample.more_labels = more_labels;
    } else {
        sample.name.length--;
    }
    if (!page->error && page->samples.count == page->samples.capacity)
        page->error = ARRAY_RESERVE(page->samples, page->samples.count + 1);
    if (!page->error)
        page->samples.at[page->samples.count++] = sample;
}

static size_t length_of(const struct sample *sample)
{
    return (size_t)sample->name.length + sample->labels.length + sample->more_labels.length +
           sample->end.length;
}

int exposition_finish(struct exposition *page)
{
    for (; !page->error && page->finished < page->samples.count; page->finished++) {
        struct sample *sample = &page->samples.at[page->finished];

        if (!make_room(page, NUMBER_SIZE + 2))
            break;
        char *start = page->text.at + page->text.count, *end = start;
        if (sample->labels.length)
            *end++ = '}';
        *end++ = ' ';
        end = number_put_exact(end, sample->value);
        *end++ = '\n';
        sample->end = (struct text_span){ page->text.count, end - start };
        page->text.count += end - start;
        page->size += length_of(sample);
    }
    return page->error;
}

size_t exposition_read(const struct exposition *page, struct exposition_cursor *cursor,
                       char *buffer, size_t size)
{
    size_t used = 0;

    for (; cursor->sample < page->finished; cursor->sample++) {
        const struct sample *sample = &page->samples.at[cursor->sample];
        const struct text_span spans[] = { sample->name, sample->labels, sample->more_labels,
                                           sample->end };
        size_t skip = cursor->offset, before = used;

        for (size_t i = 0; i < COUNT_OF(spans); i++) {
            size_t skipped = MIN(skip, spans[i].length);
            size_t length = MIN(size - used, spans[i].length - skipped);

            memcpy(buffer + used, page->text.at + spans[i].offset + skipped, length);
            skip -= skipped;
            used += length;
        }
        cursor->offset += used - before;
        if (cursor->offset < length_of(sample))
            break;
        cursor->offset = 0;
    }
    return used;
}
