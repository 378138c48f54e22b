#include "io/source.h"

#include "core/alloc.h"
#include "core/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Reads until `bytes` holds `size`, or the file ends. */
static wh_status read_up_to(wh_source *s, wh_bytes *bytes, int64_t size)
{
    WH_TRY(wh_read_more(s->file, s->path, bytes, size));
    s->file_ended = bytes->size < size;
    return WH_OK;
}

static wh_status fill_plain(wh_source *s, int64_t size)
{
    if (s->plain_ended || s->plain.size >= size)
        return WH_OK;
    if (!s->inflater) {
        WH_TRY(read_up_to(s, &s->plain, size));
        s->plain_ended = s->file_ended;
        return WH_OK;
    }
    WH_TRY(wh_reserve(&s->plain.data, &s->plain.capacity, size, 1));
    while (s->plain.size < size && !s->plain_ended) {
        if (s->unread.begin == s->unread.end && !s->file_ended) {
            s->packed.size = 0;
            WH_TRY(read_up_to(s, &s->packed, s->block_bytes));
            s->unread = (wh_span){s->packed.data, s->packed.data + s->packed.size};
        }
        WH_TRY(
            wh_inflate(s->inflater, &s->unread, s->file_ended, &s->plain, size, &s->plain_ended));
    }
    return WH_OK;
}

static wh_status decode(wh_source *s)
{
    WH_TRY(wh_decode_text(&s->decoder, &s->text, s->path, &s->block));
    s->at = s->block.begin;
    return WH_OK;
}

static wh_status load_block(wh_source *s)
{
    int64_t cut = 0;
    for (int64_t size = s->block_bytes; !cut && !s->is_last; size *= 2) {
        WH_TRY(fill_plain(s, size));
        s->is_last = s->plain_ended && s->plain.size <= size;
        cut = s->is_last ? s->plain.size : wh_cut_after_line(&s->decoder, s->plain.data, size);
    }
    WH_TRY(wh_reserve(&s->text.data, &s->text.capacity, cut + WH_SPARE_BYTES, 1));
    memcpy(s->text.data, s->plain.data, (size_t)cut);
    s->text.size = cut;
    s->plain.size -= cut;
    memmove(s->plain.data, s->plain.data + cut, (size_t)s->plain.size);
    return decode(s);
}

static wh_status open_whole(wh_source *s)
{
    s->is_last = true;
    WH_TRY(wh_read_file(s->path, &s->text));
    WH_TRY(wh_decompress(&s->text, s->path));
    s->decoder = wh_decoder_for(&s->text);
    return decode(s);
}

static wh_status open_blocks(wh_source *s)
{
    struct stat facts;
    if (stat(s->path, &facts) == 0 && !S_ISREG(facts.st_mode) && !S_ISDIR(facts.st_mode))
        return wh_fail(WH_ERR_VALUE, "'%s' must be a regular file, as it may be read twice",
                       s->path);
    WH_TRY(wh_open_file(s->path, &s->file));
    WH_TRY(fill_plain(s, WH_MAGIC_BYTES));
    if (wh_is_gzip(&s->plain)) {
        s->packed = s->plain;
        s->unread = (wh_span){s->packed.data, s->packed.data + s->packed.size};
        s->plain = (wh_bytes){0};
        s->plain_ended = false;
        WH_TRY(wh_zlib_open(&s->inflater, false, s->path));
        WH_TRY(fill_plain(s, WH_MAGIC_BYTES));
    }
    WH_TRY(wh_refuse_archive(&s->plain, s->path));
    s->decoder = wh_decoder_for(&s->plain);
    return load_block(s);
}

wh_status wh_source_open(wh_source *source, const char *path, int64_t block_bytes)
{
    *source = (wh_source){.path = path, .block_bytes = block_bytes, .file = -1};
    if (!path)
        return wh_fail(WH_ERR_VALUE, "the path is NULL");
    return block_bytes == WH_WHOLE_FILE ? open_whole(source) : open_blocks(source);
}

wh_status wh_source_open_list(wh_source *source, const char *path)
{
    WH_TRY(wh_source_open(source, path, WH_WHOLE_FILE));
    const char *end = source->block.end;
    for (char *p = (char *)source->at; (p = memchr(p, '\r', (size_t)(end - p))); p++)
        if (p[1] != '\r' && p[1] != '\n')
            *p = '\n';
    return WH_OK;
}

void wh_source_close(wh_source *source)
{
    if (source->file >= 0)
        close(source->file);
    wh_zlib_close(source->inflater);
    wh_free(source->packed.data);
    wh_free(source->plain.data);
    wh_free(source->text.data);
}

static int64_t count_line_ends(const char *begin, const char *end)
{
    enum { RUN = 240 }; /* counted in a byte, so that the loop is vectorised at full width */
    int64_t total = 0;
    while (begin < end) {
        int length = (int)wh_min64(end - begin, RUN);
        uint8_t count = 0;
        for (int i = 0; i < length; i++)
            count = (uint8_t)(count + (begin[i] == '\n'));
        total += count;
        begin += length;
    }
    return total;
}

wh_status wh_source_advance(wh_source *source)
{
    source->lines_before = wh_source_line(source, source->block.end);
    return load_block(source);
}

wh_status wh_source_seek_record(wh_source *source)
{
    for (;;) {
        source->at = wh_next_record(source->block, source->at);
        if (source->at < source->block.end || source->is_last)
            return WH_OK;
        WH_TRY(wh_source_advance(source));
    }
}

int64_t wh_source_line(const wh_source *source, const char *p)
{
    return source->lines_before + count_line_ends(source->block.begin, p) + (p < source->block.end);
}

wh_status wh_source_fail(const wh_source *source, const wh_fault *fault)
{
    return wh_fail_on_line(source->path, wh_source_line(source, fault->at), "%s", fault->cause);
}

wh_status wh_fail_on_line(const char *path, int64_t line, const char *format, ...)
{
    enum { LONGEST_NAME = 512 }; /* leaves the message room for the cause */
    wh_fault fault;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(fault.cause, sizeof fault.cause, format, arguments);
    va_end(arguments);
    const char *shown = path + wh_max64((int64_t)strlen(path) - LONGEST_NAME, 0);
    while (shown > path && ((unsigned char)*shown & 0xc0U) == 0x80U)
        shown++;
    return wh_fail(WH_ERR_VALUE, "'%s%s', line %" PRId64 ": %s", shown > path ? "..." : "", shown,
                   line, fault.cause);
}
