/* A text file, gzipped or not, as blocks of decoded lines (text.h). One block is in memory at a
 * time, and a file that is read whole is a single block. */
#ifndef WH_IO_TEXT_SOURCE_H
#define WH_IO_TEXT_SOURCE_H

#include "io/text/gzip.h"
#include "io/text/text.h"

enum { WH_WHOLE_FILE = 0 };

typedef struct {
    const char *path;
    int64_t block_bytes; /* exceeded only to hold one long line */
    wh_lines block;      /* may be empty, unless it is the first */
    const char *at;      /* the first of its lines that the reader has not taken */
    bool is_last;
    int64_t lines_before;
    bool *undecided; /* only in a head; set if the rest of the file could undo a failure */

    int file;
    wh_zlib *inflater;
    wh_bytes compressed, plain, text; /* as read; inflated, not yet in a block; the block's */
    wh_span unread;                   /* of `compressed` */
    bool file_ended, plain_ended;
    wh_encoding encoding;
} wh_source;

/* Reads `head`, the first lines of a long gzipped file, as if they were all of it, and keeps
 * nothing. If it fails, the rest is not inflated. It runs in a scope of its own. */
typedef wh_status wh_head_check(const wh_source *head, const void *state);

/* Loads the first block. Only a whole file may be a pipe. `check` may be NULL. Close the source
 * after a failure too. */
wh_status wh_source_open(wh_source *source, const char *path, int64_t block_bytes,
                         wh_head_check *check, const void *state);

static inline bool wh_is_head(const wh_source *source)
{
    return source->undecided != NULL;
}

void wh_source_close(wh_source *source);

/* Replaces the block, which is not the last, with the next. */
wh_status wh_source_advance(wh_source *source);

/* Moves `at` to the next record, in whichever block, or else to the end of the file. */
wh_status wh_source_seek_record(wh_source *source);

/* Shows `visit` the lines from `at` on, a block at a time, until it returns true. The source does
 * not move: later blocks come from a second reading of the file. */
typedef bool wh_lines_visitor(void *state, wh_lines text, bool is_last);
wh_status wh_source_look_ahead(const wh_source *source, wh_lines_visitor *visit, void *state);

static inline wh_lines wh_source_rest(const wh_source *source)
{
    return (wh_lines){source->at, source->block.end};
}

/* The number of the line that holds `p`, in the block; for the block's end, of the last line. */
int64_t wh_source_line(const wh_source *source, const char *p);

/* These raise WH_ERR_VALUE, with the file's name and the line's number. */
wh_status wh_source_fail(const wh_source *source, const wh_fault *fault);
wh_status wh_fail_on_line(const char *path, int64_t line, const char *format, ...)
    __attribute__((format(printf, 3, 4), cold));

#endif
