/* A text file, gzipped or not, as blocks of decoded lines (text.h). One block is in memory at a
 * time, and a file that is read whole is a single block. */
#ifndef WH_IO_SOURCE_H
#define WH_IO_SOURCE_H

#include "io/gzip.h"
#include "io/text.h"

enum { WH_WHOLE_FILE = 0 };

typedef struct {
    const char *path;
    int64_t block_bytes; /* a block passes this only to hold one line */
    wh_lines block;      /* may be empty, unless it is the first */
    const char *at;      /* the first of its lines that the reader has not taken */
    bool is_last;
    int64_t lines_before;

    int file;
    wh_zlib *inflater;
    wh_bytes packed, plain, text; /* as read; inflated, but not yet in a block; the block's */
    wh_span unread;               /* of `packed` */
    bool file_ended, plain_ended;
    wh_decoder decoder;
} wh_source;

/* Loads the first block. Only a whole file may be a pipe. Close the source after a failure too. */
wh_status wh_source_open(wh_source *source, const char *path, int64_t block_bytes);

/* The same for a whole file that does not say how many lines it has. A CR then ends a line even
 * among LFs, since a line that it joined to a comment would be lost in silence. */
wh_status wh_source_open_list(wh_source *source, const char *path);

void wh_source_close(wh_source *source);

/* Replaces the block, which is not the last, with the next. */
wh_status wh_source_advance(wh_source *source);

/* Moves `at` to the next record, in whichever block, or else to the end of the file. */
wh_status wh_source_seek_record(wh_source *source);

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
