/* From a file's bytes to the lines of text.h. */
#include "io/text.h"

#include "core/alloc.h"
#include "core/error.h"

#include <iconv.h>
#include <string.h>

enum { PADDING = 8 };

/* An LF this near after a CR belongs to the same line end, as in CR CR LF. */
enum { LONGEST_LINE_END = 3 };

wh_decoder wh_decoder_for(const wh_bytes *start)
{
    wh_decoder decoder = {.encoding = WH_UTF8};
    if (start->size >= 2 && memcmp(start->data, "\xff\xfe", 2) == 0)
        decoder.encoding = WH_UTF16_LITTLE;
    if (start->size >= 2 && memcmp(start->data, "\xfe\xff", 2) == 0)
        decoder.encoding = WH_UTF16_BIG;
    return decoder;
}

int64_t wh_cut_after_line(wh_decoder *decoder, const char *data, int64_t size)
{
    int64_t width = decoder->encoding == WH_UTF8 ? 1 : 2;
    int64_t low = decoder->encoding == WH_UTF16_BIG;
    int64_t units = size / width;
    int64_t last_return = -1;
    for (int64_t i = units - 1; i >= 0; i--) {
        const char *unit = data + i * width;
        if (width == 2 && unit[1 - low])
            continue;
        if (unit[low] == '\n')
            return (i + 1) * width;
        if (unit[low] == '\r' && last_return < 0 && i + LONGEST_LINE_END <= units)
            last_return = i;
    }
    if (last_return < 0 || (decoder->started && !decoder->bare_returns))
        return 0;
    decoder->bare_returns = true;
    return (last_return + 1) * width;
}

static wh_status from_utf16(const wh_decoder *decoder, wh_bytes *bytes, const char *name)
{
    wh_bytes utf8 = {0};
    WH_TRY(wh_reserve(&utf8.data, &utf8.capacity, bytes->size / 2 * 3 + WH_SPARE_BYTES, 1));
    char *in = bytes->data;
    char *out = utf8.data;
    size_t in_left = (size_t)bytes->size;
    size_t out_left = (size_t)utf8.capacity;
    iconv_t converter =
        iconv_open("UTF-8", decoder->encoding == WH_UTF16_BIG ? "UTF-16BE" : "UTF-16LE");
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
static bool has_bare_returns(const char *p, const char *end)
{
    while (*p != '\r' && *p != '\n')
        p++;
    return !memchr(p, '\n', (size_t)wh_min64(LONGEST_LINE_END, end - p));
}

static void replace_bare_returns(char *begin, const char *end)
{
    for (char *p = begin; p < end; p++)
        if (p[0] == '\r' && p[1] != '\n')
            p[0] = '\n';
}

/* Returns the new end. */
static char *replace_no_break_spaces(char *begin, char *end)
{
    char *out = memchr(begin, '\xc2', (size_t)(end - begin));
    if (!out)
        return end;
    for (const char *p = out; p < end; p++) {
        bool is_space = p[0] == '\xc2' && p[1] == '\xa0';
        *out++ = (char)(is_space ? ' ' : *p);
        p += is_space;
    }
    return out;
}

wh_status wh_decode_text(wh_decoder *decoder, wh_bytes *bytes, const char *name, wh_lines *text)
{
    bool first = !decoder->started;
    decoder->started = true;
    if (decoder->encoding != WH_UTF8)
        WH_TRY(from_utf16(decoder, bytes, name));
    WH_TRY(wh_reserve(&bytes->data, &bytes->capacity, bytes->size + 1 + PADDING, 1));
    char *begin = bytes->data;
    char *end = begin + bytes->size;
    while (first && end - begin >= 3 && memcmp(begin, "\xef\xbb\xbf", 3) == 0)
        begin += 3;
    if (end > begin && end[-1] == '\x1a') /* the end-of-file mark of DOS */
        end--;
    if (end == begin ? first : end[-1] != '\n')
        *end++ = '\n';
    if (first && has_bare_returns(begin, end))
        decoder->bare_returns = true;
    if (decoder->bare_returns)
        replace_bare_returns(begin, end);
    end = replace_no_break_spaces(begin, end);
    memset(end, 0, PADDING);
    *text = (wh_lines){begin, end};
    return WH_OK;
}
