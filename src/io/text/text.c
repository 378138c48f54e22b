#include "io/text/text.h"

#include "base/util.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

const char *wh_match_word(const char *p, const char *word)
{
    for (; *word; p++, word++)
        if ((*p >= 'A' && *p <= 'Z' ? *p - 'A' + 'a' : *p) != *word)
            return NULL;
    return p;
}

const char *wh_next_line(wh_lines text, const char *p)
{
    return (const char *)memchr(p, '\n', (size_t)(text.end - p)) + 1;
}

static bool is_comment_mark(char c)
{
    return c == '%' || c == '#';
}

static bool separates_words(char c)
{
    return wh_is_blank(c) || c == ',' || c == ';' || c == '"';
}

wh_span wh_next_word(const char *p)
{
    while (separates_words(*p))
        p++;
    wh_span word = {p, p};
    while (*word.end != '\n' && !separates_words(*word.end))
        word.end++;
    return word;
}

static bool is_record(const char *p)
{
    while (separates_words(*p))
        p++;
    return *p != '\n' && !is_comment_mark(*p);
}

const char *wh_next_record(wh_lines text, const char *p)
{
    while (p < text.end && !is_record(p))
        p = wh_next_line(text, p);
    return p;
}

const char *wh_find_record(wh_lines text, int64_t k)
{
    const char *line = wh_next_record(text, text.begin);
    for (; k > 0 && line < text.end; k--)
        line = wh_record_after(text, line);
    return line;
}

/* The lines after the first, if each starts with a digit or a minus; else -1. The counters are
 * bytes so that the loop is vectorised at full width. */
static int64_t count_plain_lines(wh_lines text)
{
    enum { BLOCK = 240 };
    int64_t total = 0;
    for (const char *p = text.begin; p < text.end - 1;) {
        int length = (int)wh_min64(text.end - 1 - p, BLOCK);
        uint8_t lines = 0;
        uint8_t plain = 0;
        for (int i = 0; i < length; i++) {
            uint8_t ends = p[i] == '\n';
            uint8_t numeric = (uint8_t)(((uint8_t)(p[i + 1] - '0') < 10) | (p[i + 1] == '-'));
            lines = (uint8_t)(lines + ends);
            plain = (uint8_t)(plain + (ends & numeric));
        }
        if (lines != plain)
            return -1;
        total += lines;
        p += length;
    }
    return total;
}

int64_t wh_count_records(wh_lines text)
{
    if (text.begin == text.end)
        return 0;
    int64_t count = count_plain_lines(text);
    if (count >= 0)
        return count + is_record(text.begin);
    count = 0;
    for (const char *p = text.begin; p < text.end; p = wh_next_line(text, p))
        count += is_record(p);
    return count;
}

/* A comment needs a blank, a mark and some text: "50 %" is not 50 and a comment. */
static bool starts_comment(const char *p, bool among_names)
{
    return wh_is_blank(p[0]) && is_comment_mark(p[1]) && (!among_names || wh_is_blank(p[2])) &&
           *wh_skip_blanks(p + 2) != '\n';
}

static const char *end_of_field(const char *p, char separator, bool among_names)
{
    bool quoted = false;
    for (; *p != '\n'; p++) {
        if (*p == '"')
            quoted = !quoted;
        else if (!quoted && (separator == ' ' ? wh_is_blank(*p)
                                              : *p == separator || starts_comment(p, among_names)))
            break;
    }
    return p;
}

static wh_span trim(wh_span span)
{
    while (span.begin < span.end && wh_is_blank(span.begin[0]))
        span.begin++;
    while (span.begin < span.end && wh_is_blank(span.end[-1]))
        span.end--;
    return span;
}

static wh_span unquote(wh_span span)
{
    if (span.end - span.begin >= 2 && span.begin[0] == '"' && span.end[-1] == '"')
        return trim((wh_span){span.begin + 1, span.end - 1});
    return span;
}

static int64_t split(const char *line, char separator, bool among_names, wh_span *fields,
                     int capacity)
{
    int64_t count = 0;
    const char *p = separator == '\t' ? line : wh_skip_blanks(line);
    for (int64_t i = 0;; i++) {
        const char *end = end_of_field(p, separator, among_names);
        wh_span field = unquote(trim((wh_span){p, end}));
        if (i < capacity)
            fields[i] = field;
        if (field.begin < field.end)
            count = i + 1;
        if (*end == '\n')
            return count;
        p = separator == ' ' ? wh_skip_blanks(end) : end + 1;
        if (starts_comment(p - 1, among_names))
            return count;
    }
}

int64_t wh_split_line(const char *line, char separator, wh_span *fields, int capacity)
{
    return split(line, separator, false, fields, capacity);
}

int64_t wh_split_names(const char *line, char separator, wh_span *fields, int capacity)
{
    return split(line, separator, true, fields, capacity);
}

static bool has_blank(wh_span span)
{
    for (const char *p = span.begin; p < span.end; p++)
        if (wh_is_blank(*p))
            return true;
    return false;
}

char wh_find_separator(const char *line, int count)
{
    char best = ' ';
    int64_t most = 0;
    for (const char *separator = ";, "; *separator; separator++) {
        if (*separator != ' ' && *end_of_field(line, *separator, false) != *separator)
            continue;
        wh_span fields[WH_MAX_FIELDS];
        int64_t found = wh_split_line(line, *separator, fields, WH_MAX_FIELDS);
        bool fits = found == count;
        for (int i = 0; fits && i < count; i++)
            fits = !has_blank(fields[i]);
        if (fits)
            return *separator;
        if (found > most) {
            most = found;
            best = *separator;
        }
    }
    return best;
}

void wh_set_fault(wh_fault *fault, const char *at, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(fault->cause, sizeof fault->cause, format, arguments);
    va_end(arguments);
    fault->at = at;
    fault->is_provisional = false;
}

wh_excerpt wh_show(wh_span span)
{
    wh_excerpt shown = {{0}};
    size_t used = 0;
    for (; span.begin < span.end && used + sizeof "\\xff..." <= sizeof shown.text; span.begin++) {
        unsigned char c = (unsigned char)*span.begin;
        used += (size_t)snprintf(shown.text + used, sizeof shown.text - used,
                                 c >= ' ' && c <= '~' ? "%c" : "\\x%02x", c);
    }
    if (span.begin < span.end)
        memcpy(shown.text + used, "...", sizeof "...");
    return shown;
}

wh_excerpt wh_show_line(const char *line)
{
    wh_span span = {line, line};
    while (*span.end != '\n')
        span.end++;
    return wh_show(trim(span));
}
