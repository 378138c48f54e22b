#include "io/text/field.h"

bool wh_is_number(wh_span field, wh_number *number)
{
    return wh_parse_number(field, '.', number) || wh_parse_number(field, ',', number);
}

bool wh_is_heading(const char *line)
{
    wh_number number;
    wh_span word = wh_next_word(line);
    if (wh_is_number(word, &number))
        return false;
    for (const char *p = word.begin; *p != '\n' && !wh_is_digit(*p); p++)
        if (((*p | 0x20) >= 'a' && (*p | 0x20) <= 'z') || (*p & 0x80) || p[1] == '\n')
            return true;
    return false;
}

bool wh_read_count(wh_span field, const char *what, int64_t low, int64_t high, int64_t *value,
                   wh_fault *fault)
{
    wh_number number;
    if (wh_may_be_grouped(field))
        return wh_blame(fault, field.begin, "the %s '%s' is ambiguous; write it in digits alone",
                        what, wh_show(field).text);
    if (!wh_is_number(field, &number) || !wh_is_whole(&number))
        return wh_blame(fault, field.begin, "the %s '%s' is not an integer", what,
                        wh_show(field).text);
    if (!wh_number_to_int(&number, value) || *value < low || *value > high)
        return wh_blame(fault, field.begin,
                        "the %s %s is outside the range %" PRId64 " to %" PRId64, what,
                        wh_show(field).text, low, high);
    return true;
}

bool wh_read_value(wh_span field, char decimal_mark, wh_number *value, wh_fault *fault)
{
    if (wh_parse_number(field, decimal_mark, value))
        return true;
    char other = decimal_mark == '.' ? ',' : '.';
    if (!wh_parse_number(field, other, value))
        return wh_blame(fault, field.begin, "the value '%s' is not a number", wh_show(field).text);
    if (wh_may_be_grouped(field)) {
        wh_set_fault(fault, field.begin,
                     "the value '%s' is ambiguous; write decimals after '%c', and nothing "
                     "between thousands",
                     wh_show(field).text, decimal_mark);
        fault->is_provisional = true;
        return false;
    }
    return wh_blame(fault, field.begin,
                    "the value '%s' has the decimal mark '%c', others have '%c'",
                    wh_show(field).text, other, decimal_mark);
}
