/* Numbers are written by hand: printf follows the calling program's locale, and would be most of
 * the cost of an interval with thousands of rows. */
#include <ctype.h>
#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/error.h"
#include "base/text.h"

/* Writes the last `length` digits, two at a time. */
static inline char *digits_put(char *at, uint64_t value, int length)
{
#define TENS(d) d "0" d "1" d "2" d "3" d "4" d "5" d "6" d "7" d "8" d "9"
    static const char pairs[] = TENS("0") TENS("1") TENS("2") TENS("3") TENS("4") TENS("5")
        TENS("6") TENS("7") TENS("8") TENS("9");
    char *end = at + length, *first = end;

    for (; first - at >= 2; value /= 100)
        memcpy(first -= 2, pairs + 2 * (value % 100), 2);
    if (first > at)
        *at = '0' + value % 10;
    *end = '\0';
    return end;
}

char *integer_put(char *at, uint64_t value)
{
    int length = 1;

    for (uint64_t limit = 10; value >= limit && length < 20; limit *= 10)
        length++;
    return digits_put(at, value, length);
}

char *number_put(char *at, double value, int decimals)
{
    static const uint32_t powers[] = { 1,      10,      100,      1000,      10000,
                                       100000, 1000000, 10000000, 100000000, 1000000000 };

    if (!(fabs(value) < 0x1p64))
        return at + snprintf(at, NUMBER_SIZE - 16, fabs(value) < 1e30 ? "%.0f" : "%.0e", value);
    uint64_t whole = fabs(value);
    /* Adding 2^52 rounds as lrint() does, without a call. */
    uint32_t fraction = (fabs(value) - whole) * powers[decimals] + 0x1p52 - 0x1p52;
    if (fraction == powers[decimals]) {
        whole++;
        fraction = 0;
    }
    if (value < 0 && (whole || fraction))
        *at++ = '-';
    at = integer_put(at, whole);
    if (!decimals)
        return at;
    *at = '.';
    return digits_put(at + 1, fraction, decimals);
}

char *number_put_exact(char *at, double value)
{
    if (value == rint(value) || !isfinite(value))
        return number_put(at, value, 0);
    char *end = number_put(at, value, fabs(value) < 1 ? 9 : 6);
    while (end[-1] == '0')
        end--;
    end -= end[-1] == '.';
    *end = '\0';
    return end;
}

char *number_exact(double value, char text[NUMBER_SIZE])
{
    number_put_exact(text, value);
    return text;
}

char *number_grouped(double value, int decimals, char text[NUMBER_SIZE])
{
    char plain[NUMBER_SIZE], *out = text;

    number_put(plain, value, decimals);
    size_t sign = *plain == '-', whole = sign + strspn(plain + sign, "0123456789");
    for (size_t i = 0; plain[i]; i++) {
        if (i > sign && i < whole && (whole - i) % 3 == 0)
            *out++ = ',';
        *out++ = plain[i];
    }
    *out = '\0';
    return text;
}

char *number_short(double value, int base, char text[NUMBER_SIZE])
{
    int step = 0;

    for (; fabs(value) >= 999.5 && step < 6; step++)
        value /= base;
    bool whole = fabs(value) >= 99.95 || (!step && value == rint(value));
    char *end = number_put(text, value, whole ? 0 : fabs(value) >= 9.995 ? 1 : 2);
    if (step)
        sprintf(end, "%c%s", (base == 1024 ? " KMGTPE" : " kMGTPE")[step], base == 1024 ? "i" : "");
    return text;
}

double parse_double(const char *text, char **end)
{
    /* glibc gives its built-in object for "C": this neither allocates nor fails. */
    return strtod_l(text, end, newlocale(LC_ALL_MASK, "C", NULL));
}

int parse_integer(const char *text, const char *what, uint64_t min, uint64_t max, uint64_t *value)
{
    char *end;

    errno = 0;
    uint64_t parsed =
        strtoull(text, &end, starts_with(text, "0x") || starts_with(text, "0X") ? 16 : 10);
    if (!isdigit((unsigned char)*text) || *end || errno || parsed < min || parsed > max)
        return fail(EINVAL, "bad %s '%s': give a whole number from %" PRIu64 " to %" PRIu64, what,
                    text, min, max);
    *value = parsed;
    return 0;
}

int parse_duration(const char *text, uint64_t *ns)
{
    static const struct {
        const char *name;
        double ns;
    } units[] = { { "", 1e9 },   { "s", 1e9 },    { "ms", 1e6 },   { "us", 1e3 },
                  { "m", 60e9 }, { "min", 60e9 }, { "h", 3600e9 }, { "d", 86400e9 } };
    char *unit;
    double number = parse_double(text, &unit);

    for (size_t i = 0; i < COUNT_OF(units); i++) {
        double length = number * units[i].ns;
        if (!strcmp(unit, units[i].name) && length >= 1 && length < 0x1p62) {
            *ns = llrint(length);
            return 0;
        }
    }
    return fail(EINVAL, "bad duration '%s': give a time above 0, as in 10s, 250ms or 2m", text);
}
