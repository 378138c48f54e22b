/* gzip, whole or a piece at a time. Messages call the content `name`. */
#ifndef WH_IO_TEXT_GZIP_H
#define WH_IO_TEXT_GZIP_H

#include "io/bytes.h"

/* So much of a file's start tells its kind. */
enum { WH_MAGIC_BYTES = 512 };

bool wh_is_gzip(const wh_bytes *start);
wh_status wh_refuse_archive(const wh_bytes *start, const char *name);

typedef struct wh_zlib wh_zlib;

wh_status wh_zlib_open(wh_zlib **z, bool deflates, const char *name);
void wh_zlib_close(wh_zlib *z); /* accepts NULL */

/* Uses some of `packed` to append to `plain`, which has room for `size` bytes and gets no more.
 * `is_last` says that nothing follows `packed`, and `*ended` that nothing is left to inflate. */
wh_status wh_inflate(wh_zlib *z, wh_span *packed, bool is_last, wh_bytes *plain, int64_t size,
                     bool *ended);

/* Appends all that is left to `plain`. `packed` is the whole file, and `unread` its end. */
wh_status wh_inflate_rest(wh_zlib *z, const wh_bytes *packed, wh_span unread, wh_bytes *plain);

/* Takes all of `plain`, which is under a gigabyte, and appends what is ready to `packed`. */
wh_status wh_deflate(wh_zlib *z, wh_span plain, bool is_last, wh_bytes *packed);

#endif
