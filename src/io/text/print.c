/* Numbers as text, whatever the locale. */
#include "io/text/number.h"

#include <math.h>

char *wh_print_integer(char *p, int64_t value)
{
    char digits[WH_EXACT_DIGITS];
    char *first = digits + sizeof digits;
    uint64_t rest = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
    do
        *--first = (char)('0' + rest % 10);
    while (rest /= 10);
    if (value < 0)
        *p++ = '-';
    return mempcpy(p, first, (size_t)(digits + sizeof digits - first));
}

char *wh_print_double(char *p, double value)
{
    enum { LEADING_ZEROS = 3, WHOLE_DIGITS = 16 }; /* at most, without an exponent */
    if (signbit(value))
        *p++ = '-';
    if (value == 0 || !isfinite(value))
        return stpcpy(p, value == 0 ? "0" : isnan(value) ? "nan" : "inf");
    wh_number number = wh_number_of(fabs(value));
    char digits[WH_PRINTED_BYTES];
    int64_t count = wh_print_integer(digits, (int64_t)number.digits) - digits;
    int64_t whole = count + number.exponent;
    bool scientific = whole < -LEADING_ZEROS || whole > WHOLE_DIGITS;
    int64_t point = scientific ? 1 : whole;
    for (int64_t i = wh_min64(point - 1, 0); i < wh_max64(count, point); i++) {
        if (i == point)
            *p++ = '.';
        *p++ = (char)(i >= 0 && i < count ? digits[i] : '0');
    }
    return scientific ? wh_print_integer(stpcpy(p, "e"), whole - 1) : p;
}
