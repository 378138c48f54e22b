#include "io/text.h"

#include "core/alloc.h"
#include "core/error.h"
#include "core/util.h"

#include <iconv.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { PADDING = 8 };

static wh_status from_utf16(wh_bytes *bytes, const char *name)
{
    wh_bytes utf8 = {0};
    WH_TRY(wh_reserve(&utf8.data, &utf8.capacity, bytes->size / 2 * 3 + WH_SPARE_BYTES, 1));
    char *in = bytes->data;
    char *out = utf8.data;
    size_t in_left = (size_t)bytes->size;
    size_t out_left = (size_t)utf8.capacity;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter != -1) {
        (void)iconv(converter, &in, &in_left, &out, &out_left);
        iconv_close(converter);
    }
    utf8.size = out - utf8.data;
    wh_free(bytes->data);
    *bytes = utf8;
    if (in_left)
        return wh_fail(WH_ERR_VALUE, "'%s': its UTF-16 cannot be decoded; save it as UTF-8", name);
    return WH_OK;
}

/* A CR is a blank, unless the first line ends in one with no LF after it. */
static void replace_bare_returns(char *begin, const char *end)
{
    const char *first = begin;
    while (*first != '\r' && *first != '\n')
        first++;
    if (memchr(first, '\n', (size_t)wh_min64(sizeof "\r\r\n" - 1, end - first)))
        return;
    for (char *p = begin; p < end; p++)
        if (p[0] == '\r' && p[1] != '\n')
            p[0] = '\n';
}

/* Text that was copied from a web page has them throughout, so its start tells. */
static void replace_no_break_spaces(char *begin, const char *end)
{
    enum { SAMPLE = 64 << 10 };
    if (!memchr(begin, '\xc2', (size_t)wh_min64(end - begin, SAMPLE)))
        return;
    for (char *p = begin; (p = memchr(p, '\xc2', (size_t)(end - p))) != NULL; p++)
        if (p[1] == '\xa0')
            p[0] = p[1] = ' ';
}

wh_status wh_decode_text(wh_bytes *bytes, const char *name, wh_lines *text)
{
    if (bytes->size >= 2 &&
        (memcmp(bytes->data, "\xff\xfe", 2) == 0 || memcmp(bytes->data, "\xfe\xff", 2) == 0))
        WH_TRY(from_utf16(bytes, name));
    WH_TRY(wh_reserve(&bytes->data, &bytes->capacity, bytes->size + 1 + PADDING, 1));
    char *begin = bytes->data;
    char *end = begin + bytes->size;
    while (end - begin >= 3 && memcmp(begin, "\xef\xbb\xbf", 3) == 0)
        begin += 3;
    if (end > begin && end[-1] == '\x1a') /* the end-of-file mark of DOS */
        end--;
    if (end == begin || end[-1] != '\n')
        *end++ = '\n';
    memset(end, 0, PADDING);
    replace_bare_returns(begin, end);
    replace_no_break_spaces(begin, end);
    *text = (wh_lines){begin, end};
    return WH_OK;
}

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

static bool is_record(const char *p)
{
    while (wh_is_blank(*p) || *p == ',' || *p == ';' || *p == '"')
        p++;
    return *p != '\n' && !is_comment_mark(*p);
}

const char *wh_next_record(wh_lines text, const char *p)
{
    while (p < text.end && !is_record(p))
        p = wh_next_line(text, p);
    return p;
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

/* Takes a blank, then a mark with some text after it: "50 %" is not 50 and a comment. */
static bool starts_comment(const char *p)
{
    return wh_is_blank(p[0]) && is_comment_mark(p[1]) && *wh_skip_blanks(p + 2) != '\n';
}

static const char *end_of_field(const char *p, char separator)
{
    bool quoted = false;
    for (; *p != '\n'; p++) {
        if (*p == '"')
            quoted = !quoted;
        else if (!quoted &&
                 (separator == ' ' ? wh_is_blank(*p) : *p == separator || starts_comment(p)))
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

int64_t wh_split_line(const char *line, char separator, wh_span *fields, int capacity)
{
    int64_t count = 0;
    const char *p = wh_skip_blanks(line);
    for (int64_t i = 0;; i++) {
        const char *end = end_of_field(p, separator);
        wh_span field = unquote(trim((wh_span){p, end}));
        if (i < capacity)
            fields[i] = field;
        if (field.begin < field.end)
            count = i + 1;
        if (*end == '\n')
            return count;
        p = separator == ' ' ? wh_skip_blanks(end) : end + 1;
        if (starts_comment(p - 1))
            return count;
    }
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
        if (*separator != ' ' && *end_of_field(line, *separator) != *separator)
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
}

wh_status wh_fail_at(wh_lines text, const char *name, const wh_fault *fault)
{
    enum { LONGEST_NAME = 512 }; /* leaves the message room for the cause */
    int64_t line = 1;
    for (const char *p = text.begin; p < fault->at; p++)
        line += *p == '\n';
    const char *shown = name + wh_max64((int64_t)strlen(name) - LONGEST_NAME, 0);
    while (shown > name && ((unsigned char)*shown & 0xc0U) == 0x80U)
        shown++;
    return wh_fail(WH_ERR_VALUE, "'%s%s', line %" PRId64 ": %s", shown > name ? "..." : "", shown,
                   line, fault->cause);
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
