/* From a file's bytes to the lines of text.h. */
#include "io/text/text.h"

#include "base/alloc.h"
#include "base/error.h"

#include <iconv.h>
#include <string.h>

enum { PADDING = 8 };

wh_encoding wh_encoding_of(const wh_bytes *start)
{
    if (start->size >= 2 && memcmp(start->data, "\xff\xfe", 2) == 0)
        return WH_UTF16_LITTLE;
    return start->size >= 2 && memcmp(start->data, "\xfe\xff", 2) == 0 ? WH_UTF16_BIG : WH_UTF8;
}

int64_t wh_cut_after_line(wh_encoding encoding, const char *data, int64_t size)
{
    int64_t width = encoding == WH_UTF8 ? 1 : 2;
    int64_t low = encoding == WH_UTF16_BIG;
    int64_t last = size / width - 1; /* a CR there may be half of a CRLF */
    for (int64_t i = last; i >= 0; i--) {
        const char *unit = data + i * width;
        if ((width == 1 || !unit[1 - low]) &&
            (unit[low] == '\n' || (unit[low] == '\r' && i < last)))
            return (i + 1) * width;
    }
    return 0;
}

static wh_status from_utf16(wh_encoding encoding, wh_bytes *bytes, const char *name)
{
    wh_bytes utf8 = {0};
    WH_TRY(wh_reserve(&utf8.data, &utf8.capacity, bytes->size / 2 * 3 + WH_SPARE_BYTES, 1));
    char *in = bytes->data;
    char *out = utf8.data;
    size_t avail_in = (size_t)bytes->size;
    size_t avail_out = (size_t)utf8.capacity;
    iconv_t converter = iconv_open("UTF-8", encoding == WH_UTF16_BIG ? "UTF-16BE" : "UTF-16LE");
    if ((intptr_t)converter != -1) {
        (void)iconv(converter, &in, &avail_in, &out, &avail_out);
        iconv_close(converter);
    }
    utf8.size = out - utf8.data;
    wh_free(bytes->data);
    *bytes = utf8;
    if (avail_in)
        return wh_fail(WH_ERR_VALUE, "'%s': its UTF-16 cannot be decoded; save it as UTF-8", name);
    return WH_OK;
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

wh_status wh_decode_text(wh_encoding encoding, bool is_first, wh_bytes *bytes, const char *name,
                         wh_lines *text)
{
    if (encoding != WH_UTF8)
        WH_TRY(from_utf16(encoding, bytes, name));
    WH_TRY(wh_reserve(&bytes->data, &bytes->capacity, bytes->size + 1 + PADDING, 1));
    char *begin = bytes->data;
    char *end = begin + bytes->size;
    if (is_first && end - begin >= 3 && memcmp(begin, "\xef\xbb\xbf", 3) == 0)
        begin += 3;
    if (end == begin ? is_first : end[-1] != '\n')
        *end++ = '\n';
    for (char *p = begin; (p = memchr(p, '\r', (size_t)(end - p))); p++)
        if (p[1] != '\n') /* the CR of a CRLF stays, as a blank */
            *p = '\n';
    end = replace_no_break_spaces(begin, end);
    memset(end, 0, PADDING);
    *text = (wh_lines){begin, end};
    return WH_OK;
}
