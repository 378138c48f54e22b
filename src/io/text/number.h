/* Decimal numbers in a text (text.h), whatever the locale. A number is first scanned, and
 * then read as an exact integer or as a correctly rounded float. */
#ifndef WH_IO_TEXT_NUMBER_H
#define WH_IO_TEXT_NUMBER_H

#include "base/util.h"
#include "io/text/text.h"

#include <string.h>

/* This many digits always fit in a uint64_t. */
enum { WH_EXACT_DIGITS = 19 };

/* The magnitude is digits * 10^exponent, and a little more if `inexact`. */
typedef struct {
    wh_span text;
    uint64_t digits;
    int64_t exponent;
    bool negative, inexact;
    enum { WH_FINITE, WH_INFINITE, WH_NAN } kind;
} wh_number;

/* The number that has a digit in each byte of `word`, the leading one lowest. */
static inline uint64_t wh_eight_digits(uint64_t word)
{
    word = (word * (10 << 8 | 1)) >> 8 & 0x00ff00ff00ff00ffU;
    word = (word * (100 << 16 | 1)) >> 16 & 0x0000ffff0000ffffU;
    return (word * (UINT64_C(10000) << 32 | 1)) >> 32;
}

/* Appends the digits at `p` to `*value`, modulo 2^64, and returns their end. It takes eight
 * bytes at a time, since a loop over digits mispredicts its exit at every change of length. */
WH_INLINE const char *wh_scan_digits(const char *p, uint64_t *value)
{
    static const uint32_t scale[] = {1, 10, 100, 1000, 10000, 100000, 1000000, 10000000};
    const uint64_t each = 0x0101010101010101U;
    for (;; p += 8) {
        uint64_t word;
        memcpy(&word, p, sizeof word);
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
        word = __builtin_bswap64(word);
#endif
        word ^= each * '0';
        uint64_t others = (word | (word + each * (0x80 - 10))) & each * 0x80;
        if (others) {
            int count = __builtin_ctzll(others) / 8;
            *value = *value * scale[count] + wh_eight_digits(word << (63 - 8 * count) << 1);
            return p + count;
        }
        *value = *value * 100000000 + wh_eight_digits(word);
    }
}

/* Scans the number at `p`, whose decimal mark is `mark`, and returns its end; NULL if there
 * is none. Takes inf, nan and Fortran's exponents (1.5D+02, 1.5-300). */
const char *wh_scan_number(const char *p, char mark, wh_number *number);

/* Whether all of `field` is a number. */
bool wh_parse_number(wh_span field, char mark, wh_number *number);

/* Whether `digits` is the magnitude itself, as it is for most integers. */
static inline bool wh_is_plain(const wh_number *number)
{
    return number->exponent == 0 && !number->inexact && number->kind == WH_FINITE;
}

bool wh_is_whole(const wh_number *number);

/* False if the number is not whole, or is 2^64 or more. */
bool wh_magnitude_of(const wh_number *number, uint64_t *magnitude);

/* False if the number is not whole, or does not fit. */
static inline bool wh_number_to_int(const wh_number *number, int64_t *value)
{
    uint64_t magnitude = number->digits;
    if (!wh_is_plain(number) && !wh_magnitude_of(number, &magnitude))
        return false;
    *value = (int64_t)(number->negative ? 0 - magnitude : magnitude);
    return magnitude <= (uint64_t)INT64_MAX + number->negative;
}

/* The nearest double, which is infinite on overflow. */
double wh_number_to_double(const wh_number *number);

/* The nearest float, without the double rounding of going through a double. */
float wh_number_to_float(const wh_number *number);

/* At most 17 digits, and mostly the fewest, that give back `value`, which is finite and positive.
 * The result has no text. */
wh_number wh_number_of(double value);

/* These need WH_PRINTED_BYTES of room, and return the end of what they print. */
enum { WH_PRINTED_BYTES = 32 };
char *wh_print_integer(char *p, int64_t value);
char *wh_print_double(char *p, double value);

/* Whether `field` is like 1,234 or 12.345, whose mark may be a thousands separator. */
bool wh_may_be_grouped(wh_span field);

/* A search for a table's decimal mark, which is that of the first number that leaves no doubt. */
typedef struct {
    char separator;
    int first_column, end_column; /* those that hold values */
    bool comma_is_likely;         /* breaks the tie if every number is ambiguous */
    char mark;                    /* the best guess so far; at first a point */
} wh_mark_search;

/* Whether a number in `text` could have a decimal mark. */
bool wh_may_hold_marks(wh_lines text, char separator);

/* Searches the next lines of the table, and returns whether the mark is now settled. */
bool wh_find_decimal_mark(wh_mark_search *search, wh_lines text, bool is_last);

#endif
