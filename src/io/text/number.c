/* A conversion multiplies the first 19 digits by a 64-bit power of ten, after Eisel and
 * Lemire. The product's error is bounded, so it settles the rounding unless it lies next to
 * a tie. Those numbers, and subnormal ones, go to strtod, spelt with no decimal mark so that
 * the locale has no say. */
#include "io/text/number.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

__extension__ typedef unsigned __int128 uint128;

enum { LOWEST_POWER = -326, HIGHEST_POWER = 308 };

/* No tie between two doubles has more significant digits than this. */
enum { DECIDING_DIGITS = 768 };

/* 10^k is (bits + e) * 2^shift, with the top bit of `bits` set and 0 <= e < 1.001. */
typedef struct {
    uint64_t bits;
    int shift;
} power;
static power powers[HIGHEST_POWER - LOWEST_POWER + 1];

/* Steps with 124 bits, always rounding down. */
static void fill_powers(int step, int last)
{
    uint128 bits = (uint128)1 << 123;
    int shift = -123;
    for (int k = 0; k != last + step; k += step) {
        powers[k - LOWEST_POWER] = (power){(uint64_t)(bits >> 60), shift + 60};
        bits = step > 0 ? bits * 10 : (bits << 4) / 10;
        shift -= step > 0 ? 0 : 4;
        for (; bits >> 124; shift++)
            bits >>= 1;
    }
}

__attribute__((constructor)) static void start(void)
{
    fill_powers(1, HIGHEST_POWER);
    fill_powers(-1, LOWEST_POWER);
}

static const char *scan_word(const char *p, wh_number *number)
{
    const char *end = wh_match_word(p, "nan");
    number->kind = end ? WH_NAN : WH_INFINITE;
    if (!end)
        end = wh_match_word(p, "infinity");
    return end ? end : wh_match_word(p, "inf");
}

/* Keeps the first significant digits of a long number. */
static void shorten(wh_span digits, wh_number *number)
{
    int kept = 0;
    number->digits = 0;
    for (const char *p = digits.begin; p < digits.end; p++) {
        if (!wh_is_digit(*p))
            continue;
        if (kept < WH_EXACT_DIGITS) {
            number->digits = number->digits * 10 + (uint64_t)(*p - '0');
            kept += number->digits != 0;
        } else {
            number->exponent++;
            number->inexact |= *p != '0';
        }
    }
}

static const char *scan_exponent(const char *p, bool has_mark, wh_number *number)
{
    const int64_t beyond_any_text = INT64_C(1) << 56;
    bool lettered = (*p | 0x20) == 'e' || (*p | 0x20) == 'd' || (*p | 0x20) == 'q';
    if (!lettered && !(has_mark && (*p == '+' || *p == '-')))
        return p;
    p += lettered;
    bool negative = *p == '-';
    p += negative || *p == '+';
    const char *first = p;
    int64_t size = 0;
    for (; wh_is_digit(*p); p++)
        size = wh_min64(size * 10 + (*p - '0'), beyond_any_text);
    number->exponent += negative ? -size : size;
    /* Fortran drops the letter only to make room for a third digit. */
    return (lettered ? p > first : p - first == 3 && *first != '0') ? p : NULL;
}

const char *wh_scan_number(const char *p, char mark, wh_number *number)
{
    *number = (wh_number){.text.begin = p, .negative = *p == '-'};
    p += (*p == '-') | (*p == '+');
    if (*p == '\xe2' && p == number->text.begin && memcmp(p, "\xe2\x88\x92", 3) == 0) {
        number->negative = true; /* the typographic minus */
        p += 3;
    }
    const char *first = p;
    uint64_t digits = 0;
    for (; wh_is_digit(*p); p++)
        digits = digits * 10 + (uint64_t)(*p - '0');
    bool has_mark = *p == mark;
    if (has_mark) {
        const char *fraction = p + 1;
        p = wh_scan_digits(fraction, &digits);
        number->exponent = fraction - p;
    }
    number->digits = digits;
    int64_t count = p - first - has_mark;
    if (count > WH_EXACT_DIGITS)
        shorten((wh_span){first, p}, number);
    number->text.end = count ? scan_exponent(p, has_mark, number) : scan_word(first, number);
    return number->text.end;
}

bool wh_parse_number(wh_span field, char mark, wh_number *number)
{
    return wh_scan_number(field.begin, mark, number) == field.end;
}

bool wh_magnitude_of(const wh_number *number, uint64_t *magnitude)
{
    uint64_t digits = number->digits;
    int64_t exponent = digits ? number->exponent : 0;
    for (; exponent < 0 && digits % 10 == 0; exponent++)
        digits /= 10;
    for (; exponent > 0 && digits <= UINT64_MAX / 10; exponent--)
        digits *= 10;
    *magnitude = digits;
    return exponent == 0 && number->kind == WH_FINITE && !number->inexact;
}

bool wh_is_whole(const wh_number *number)
{
    uint64_t magnitude;
    return number->kind == WH_FINITE &&
           ((number->exponent >= 0 && !number->inexact) || number->exponent > 0 ||
            wh_magnitude_of(number, &magnitude));
}

typedef struct {
    char text[DECIDING_DIGITS + 32];
} spelling;

/* The magnitude as digits and an exponent. A final 1 stands for all that is cut off. */
static void spell(const wh_number *number, spelling *out)
{
    int used = 0;
    const char *p = number->text.begin;
    while (!wh_is_digit(*p))
        p++;
    for (; p < number->text.end && (wh_is_digit(*p) || *p == '.' || *p == ','); p++) {
        if (!wh_is_digit(*p) || (used == 0 && *p == '0'))
            continue;
        if (used < DECIDING_DIGITS)
            out->text[used++] = *p;
        else if (used == DECIDING_DIGITS && *p != '0')
            out->text[used++] = '1';
    }
    (void)snprintf(out->text + used, sizeof out->text - (size_t)used, "e%" PRId64,
                   number->exponent - wh_max64(used - WH_EXACT_DIGITS, 0));
}

static bool multiply_out(const wh_number *number, uint64_t *bits)
{
    if (number->exponent < LOWEST_POWER || number->exponent > HIGHEST_POWER)
        return false;
    power ten = powers[number->exponent - LOWEST_POWER];
    int zeros = __builtin_clzll(number->digits);
    uint64_t product = (uint64_t)((uint128)(number->digits << zeros) * ten.bits >> 64);

    /* The true product is in [product, product + error). */
    uint64_t error = number->inexact ? 3 + (UINT64_C(1) << zeros) : 3;
    int spare = 10 + (int)(product >> 63);
    uint64_t half = UINT64_C(1) << (spare - 1);
    uint64_t rest = product & (2 * half - 1);
    int biased = ten.shift - zeros + 64 + spare + 52 + 1023;
    if (half - rest < error || biased < 1 || biased > 2046)
        return false;
    *bits = ((uint64_t)(biased - 1) << 52) + (product >> spare) + (rest > half);
    return true;
}

__attribute__((noinline)) static double rare_magnitude(const wh_number *number)
{
    if (number->kind != WH_FINITE)
        return number->kind == WH_NAN ? (double)NAN : (double)INFINITY;
    spelling plain;
    spell(number, &plain);
    return strtod(plain.text, NULL);
}

double wh_number_to_double(const wh_number *number)
{
    uint64_t bits = 0;
    double value;
    if (number->digits ? !multiply_out(number, &bits) : number->kind != WH_FINITE) {
        value = rare_magnitude(number);
        return number->negative ? -value : value;
    }
    bits |= (uint64_t)number->negative << 63; /* a branch on the sign would mispredict */
    memcpy(&value, &bits, sizeof value);
    return value;
}

float wh_number_to_float(const wh_number *number)
{
    const uint64_t half = UINT64_C(1) << (DBL_MANT_DIG - FLT_MANT_DIG - 1);
    double value = wh_number_to_double(number);
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    bool subnormal = number->digits && fabs(value) < (double)FLT_MIN;
    if ((bits & (2 * half - 1)) != half && !subnormal)
        return (float)value;
    spelling plain;
    spell(number, &plain);
    float magnitude = strtof(plain.text, NULL);
    return number->negative ? -magnitude : magnitude;
}

/* Rounds an estimate of the first 18 or 19 digits to 15, 16 and 17, and converts each back. */
static bool find_few_digits(double value, wh_number *number)
{
    const uint64_t least = UINT64_C(100000000000000000);
    uint64_t wanted;
    memcpy(&wanted, &value, sizeof wanted);
    int binary = (int)(wanted >> 52) - 1023;
    int scale = 17 - (binary * 78913 >> 18); /* times log10(2), rounded down */
    if (scale > HIGHEST_POWER)
        return false;
    power ten = powers[scale - LOWEST_POWER];
    uint128 product = (uint128)(wanted << 11 | UINT64_C(1) << 63) * ten.bits;
    uint64_t estimate = (uint64_t)(product >> (63 - binary - ten.shift));
    bool longer = estimate >= 10 * least;
    uint64_t unit = longer ? 10000 : 1000;
    for (int dropped = 3 + longer; dropped > longer; dropped--, unit /= 10) {
        uint64_t found = 0;
        *number = (wh_number){.digits = (estimate + unit / 2) / unit, .exponent = dropped - scale};
        if (multiply_out(number, &found) && found == wanted)
            return true;
    }
    return false;
}

wh_number wh_number_of(double value)
{
    wh_number number;
    if (!find_few_digits(value, &number)) {
        char text[64];
        (void)snprintf(text, sizeof text, "%.16e", value);
        const char *mark = strrchr(text, 'e');
        number = (wh_number){.exponent = strtol(mark + 1, NULL, 10) - 16};
        shorten((wh_span){text, mark}, &number);
    }
    for (; number.digits % 10 == 0; number.exponent++)
        number.digits /= 10;
    return number;
}

bool wh_may_be_grouped(wh_span field)
{
    const char *p = field.begin;
    while (p < field.end && !wh_is_digit(*p) && *p != '.' && *p != ',')
        p++;
    if (field.end - p < 5 || field.end - p > 7 || *p == '0')
        return false;
    for (; p < field.end; p++)
        if (field.end - p == 4 ? *p != '.' && *p != ',' : !wh_is_digit(*p))
            return false;
    return true;
}

/* In a comma-separated file, a decimal comma must be quoted. */
static bool may_hold_commas(wh_lines text, char separator)
{
    return wh_holds(text, separator == ',' ? '"' : ',');
}

bool wh_may_hold_marks(wh_lines text, char separator)
{
    return wh_holds(text, '.') || may_hold_commas(text, separator);
}

bool wh_find_decimal_mark(wh_mark_search *search, wh_lines text, bool is_last)
{
    bool walk_on = !is_last || search->mark == ',';
    for (const char *line = wh_next_record(text, text.begin); line < text.end;
         line = wh_record_after(text, line)) {
        wh_span fields[WH_MAX_FIELDS];
        int64_t count = wh_split_line(line, search->separator, fields, search->end_column);
        for (int i = search->first_column; i < wh_min64(count, search->end_column); i++) {
            char mark = wh_holds(fields[i], ',') ? ',' : '.';
            wh_number number;
            if (!wh_holds(fields[i], mark) || !wh_parse_number(fields[i], mark, &number))
                continue;
            if (!wh_may_be_grouped(fields[i])) {
                search->mark = mark;
                return true;
            }
            if (search->comma_is_likely && mark == ',')
                search->mark = ',';
        }
        /* Stops early if no comma follows, as in most files. */
        walk_on = walk_on || may_hold_commas((wh_span){line, text.end}, search->separator);
        if (!walk_on)
            break;
    }
    return is_last;
}
