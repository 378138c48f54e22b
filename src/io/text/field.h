/* A table's fields as indices and as values of a dtype. Each function sets `fault` if it returns
 * false, and may run on a worker thread. */
#ifndef WH_IO_TEXT_FIELD_H
#define WH_IO_TEXT_FIELD_H

#include "io/text/number.h"
#include "tensor/dtype.h"

#include <math.h>

typedef struct {
    char separator, decimal_mark;
} wh_spelling;

/* The numbers of index and value fields on a line. Loops are specialised for each form. */
typedef struct {
    int indices, values;
} wh_form;

typedef struct {
    int64_t index[2];
    wh_number value[2];
} wh_entry;

WH_INLINE const char *wh_skip_separator(const char *p, char separator)
{
    if (*p == separator)
        return wh_skip_blanks(p + 1);
    const char *next = wh_skip_blanks(p);
    if (separator == ' ')
        return next > p ? next : NULL;
    return *next == separator ? wh_skip_blanks(next + 1) : NULL;
}

/* The fast path: scans a line of unquoted fields, whose indices are digits with no leading zero,
 * and returns the next line. On NULL, use the functions below, which agree on such lines. */
WH_INLINE const char *wh_scan_plain_line(wh_spelling s, wh_form f, const char *p, wh_entry *e)
{
    p = wh_skip_blanks(p);
    for (int i = 0; i < f.indices; i++) {
        const char *first = i ? wh_skip_separator(p, s.separator) : p;
        if (!first)
            return NULL;
        uint64_t index = 0;
        p = wh_scan_digits(first, &index);
        if ((uint64_t)(p - first) - 1 >= WH_EXACT_DIGITS - 1 || (*first == '0' && p - first > 1))
            return NULL;
        e->index[i] = (int64_t)index;
    }
    for (int i = 0; i < f.values; i++) {
        const char *first = f.indices + i ? wh_skip_separator(p, s.separator) : p;
        if (!first || s.separator == s.decimal_mark)
            return NULL;
        p = wh_scan_number(first, s.decimal_mark, &e->value[i]);
        if (!p)
            return NULL;
    }
    p = *p == '\n' ? p : wh_skip_blanks(p);
    return *p == '\n' ? p + 1 : NULL;
}

/* Whether `field` is a number with either decimal mark. */
bool wh_is_number(wh_span field, wh_number *number);

/* Whether a record reads as a title or a header, and not as numbers with a typo in them. */
bool wh_is_heading(const char *line);

/* Reads a size or an index, which messages call `what`. */
bool wh_read_count(wh_span field, const char *what, int64_t low, int64_t high, int64_t *value,
                   wh_fault *fault);

bool wh_read_value(wh_span field, char decimal_mark, wh_number *value, wh_fault *fault);

WH_INLINE bool wh_fit_integer(const wh_number *number, wh_dtype dtype, int64_t *value,
                              const char *line, wh_fault *fault)
{
    if (!wh_number_to_int(number, value) || *value < wh_dtype_min(dtype) ||
        *value > wh_dtype_max(dtype))
        return wh_blame(fault, line, "the value %s does not fit %s; ask for %s dtype",
                        wh_show(number->text).text, wh_dtype_name(dtype),
                        wh_is_whole(number) && dtype != WH_INT64 ? "a wider" : "a floating");
    return true;
}

/* For a floating dtype, or a part of a complex one. */
WH_INLINE bool wh_fit_real(const wh_number *number, wh_dtype dtype, double *value, const char *line,
                           wh_fault *fault)
{
    /* The least magnitudes that round to infinity. */
    static const double overflow[] = {[WH_FLOAT16] = 0x1.ffep15,
                                      [WH_BFLOAT16] = 0x1.ffp127,
                                      [WH_FLOAT32] = INFINITY,
                                      [WH_FLOAT64] = INFINITY};
    wh_dtype part = wh_real_dtype(dtype);
    *value = part == WH_FLOAT32 ? (double)wh_number_to_float(number) : wh_number_to_double(number);
    if (fabs(*value) >= overflow[part] && number->kind == WH_FINITE)
        return wh_blame(fault, line, "the value %s does not fit %s", wh_show(number->text).text,
                        wh_dtype_name(dtype));
    return true;
}

#endif
