/* gzip, whole or a piece at a time. Messages call the content `name`. */
#ifndef WH_IO_TEXT_GZIP_H
#define WH_IO_TEXT_GZIP_H

#include "io/bytes.h"

/* This many bytes identify a file's kind. */
enum { WH_MAGIC_BYTES = 512 };

bool wh_is_gzip(const wh_bytes *start);
wh_status wh_refuse_archive(const wh_bytes *start, const char *name);

typedef struct wh_zlib wh_zlib;

wh_status wh_zlib_open(wh_zlib **z, bool deflates, const char *name);
void wh_zlib_close(wh_zlib *z); /* accepts NULL */

/* Inflates part of `compressed`, appending to `plain` up to `size` bytes. `is_last` says that no
 * input follows, and `*ended` is set when nothing is left to inflate. */
wh_status wh_inflate(wh_zlib *z, wh_span *compressed, bool is_last, wh_bytes *plain, int64_t size,
                     bool *ended);

/* Inflates the rest into `plain`. `compressed` is the whole file, and `unread` its tail. */
wh_status wh_inflate_rest(wh_zlib *z, const wh_bytes *compressed, wh_span unread, wh_bytes *plain);

/* Takes all of `plain`, which is under a gigabyte, and appends what is ready to `compressed`. */
wh_status wh_deflate(wh_zlib *z, wh_span plain, bool is_last, wh_bytes *compressed);

#endif
