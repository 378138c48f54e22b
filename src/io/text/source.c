#include "io/text/source.h"

#include "base/alloc.h"
#include "base/error.h"
#include "tensor/scope.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { HEAD_BYTES = 256 << 10 };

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
            s->compressed.size = 0;
            WH_TRY(read_up_to(s, &s->compressed, s->block_bytes));
            s->unread = (wh_span){s->compressed.data, s->compressed.data + s->compressed.size};
        }
        WH_TRY(
            wh_inflate(s->inflater, &s->unread, s->file_ended, &s->plain, size, &s->plain_ended));
    }
    return WH_OK;
}

static wh_status decode(wh_source *s)
{
    WH_TRY(wh_decode_text(s->encoding, !s->block.begin, &s->text, s->path, &s->block));
    s->at = s->block.begin;
    return WH_OK;
}

static wh_status load_block(wh_source *s)
{
    int64_t cut = 0;
    for (int64_t size = s->block_bytes; !cut && !s->is_last; size *= 2) {
        WH_TRY(fill_plain(s, size));
        s->is_last = s->plain_ended && s->plain.size <= size;
        cut = s->is_last ? s->plain.size : wh_cut_after_line(s->encoding, s->plain.data, size);
    }
    WH_TRY(wh_reserve(&s->text.data, &s->text.capacity, cut + WH_SPARE_BYTES, 1));
    memcpy(s->text.data, s->plain.data, (size_t)cut);
    s->text.size = cut;
    s->plain.size -= cut;
    memmove(s->plain.data, s->plain.data + cut, (size_t)s->plain.size);
    return decode(s);
}

/* Cuts the head at a line's end. If that keeps less than half, cuts after a word of the long line
 * that follows, or failing that inside the word. */
static int64_t head_size(const wh_source *s)
{
    const char *data = s->plain.data;
    int64_t cut = wh_cut_after_line(s->encoding, data, HEAD_BYTES);
    if (cut >= HEAD_BYTES / 2)
        return cut;
    for (cut = HEAD_BYTES - 1; cut >= HEAD_BYTES / 2; cut--)
        if (wh_is_blank(data[cut]) || data[cut] == ',' || data[cut] == ';')
            return s->encoding == WH_UTF8 ? cut : cut / 2 * 2;
    return HEAD_BYTES;
}

static wh_status check_head(const wh_source *s, wh_head_check *check, const void *state)
{
    bool undecided = false;
    wh_source head = {.path = s->path,
                      .is_last = true,
                      .undecided = &undecided,
                      .file = -1,
                      .text.size = head_size(s),
                      .encoding = s->encoding};
    WH_TRY(wh_reserve(&head.text.data, &head.text.capacity, head.text.size + WH_SPARE_BYTES, 1));
    memcpy(head.text.data, s->plain.data, (size_t)head.text.size);
    wh_status status = decode(&head);
    if (status == WH_OK) {
        undecided = wh_next_record(head.block, head.at) == head.block.end; /* records may follow */
        wh_scope scope = wh_scope_begin();
        status = wh_leave(scope, check(&head, state));
    }
    wh_source_close(&head);
    return undecided ? WH_OK : status;
}

/* `plain` holds the start of the file, and then that of its text. */
static wh_status start(wh_source *s, wh_head_check *check, const void *state)
{
    if (wh_is_gzip(&s->plain)) {
        s->compressed = s->plain;
        s->unread = (wh_span){s->compressed.data, s->compressed.data + s->compressed.size};
        s->plain = (wh_bytes){0};
        s->plain_ended = false;
        WH_TRY(wh_zlib_open(&s->inflater, false, s->path));
        WH_TRY(fill_plain(s, HEAD_BYTES));
    }
    WH_TRY(wh_refuse_archive(&s->plain, s->path));
    s->encoding = wh_encoding_of(&s->plain);
    return check && s->inflater && !s->plain_ended ? check_head(s, check, state) : WH_OK;
}

static wh_status open_whole(wh_source *s, wh_head_check *check, const void *state)
{
    s->is_last = s->file_ended = s->plain_ended = true;
    WH_TRY(wh_read_file(s->path, &s->plain));
    WH_TRY(start(s, check, state));
    if (!s->plain_ended)
        WH_TRY(wh_inflate_rest(s->inflater, &s->compressed, s->unread, &s->plain));
    wh_free(s->compressed.data);
    s->text = s->plain;
    s->compressed = s->plain = (wh_bytes){0};
    return decode(s);
}

static wh_status open_blocks(wh_source *s, wh_head_check *check, const void *state)
{
    struct stat info;
    if (stat(s->path, &info) == 0 && !S_ISREG(info.st_mode) && !S_ISDIR(info.st_mode))
        return wh_fail(WH_ERR_VALUE, "'%s' must be a regular file, as it may be read twice",
                       s->path);
    WH_TRY(wh_open_file(s->path, &s->file));
    WH_TRY(fill_plain(s, WH_MAGIC_BYTES));
    WH_TRY(start(s, check, state));
    return load_block(s);
}

wh_status wh_source_open(wh_source *source, const char *path, int64_t block_bytes,
                         wh_head_check *check, const void *state)
{
    *source = (wh_source){.path = path, .block_bytes = block_bytes, .file = -1};
    if (!path)
        return wh_fail(WH_ERR_VALUE, "the path is NULL");
    return (block_bytes == WH_WHOLE_FILE ? open_whole : open_blocks)(source, check, state);
}

void wh_source_close(wh_source *source)
{
    if (source->file >= 0)
        close(source->file);
    wh_zlib_close(source->inflater);
    wh_free(source->compressed.data);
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

wh_status wh_source_look_ahead(const wh_source *source, wh_lines_visitor *visit, void *state)
{
    if (visit(state, wh_source_rest(source), source->is_last) || source->is_last)
        return WH_OK;
    int64_t seen = wh_source_line(source, source->block.end);
    wh_source ahead;
    wh_status status = wh_source_open(&ahead, source->path, source->block_bytes, NULL, NULL);
    while (status == WH_OK && !ahead.is_last) {
        status = wh_source_advance(&ahead);
        if (status == WH_OK && ahead.lines_before >= seen &&
            visit(state, ahead.block, ahead.is_last))
            break;
    }
    wh_source_close(&ahead);
    return status;
}

int64_t wh_source_line(const wh_source *source, const char *p)
{
    return source->lines_before + count_line_ends(source->block.begin, p) + (p < source->block.end);
}

wh_status wh_source_fail(const wh_source *source, const wh_fault *fault)
{
    if (wh_is_head(source))
        *source->undecided = fault->is_provisional || fault->at == source->block.end;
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
