/* A file's bytes in memory. */
#ifndef WH_IO_BYTES_H
#define WH_IO_BYTES_H

#include "core/replace_file.h"

/* `data` comes from core/alloc.h. Whoever declares the record frees it, after a failure too. */
typedef struct {
    char *data;
    int64_t size, capacity;
} wh_bytes;

/* Readers leave this much room after the content, so that ending a text needs no copy. */
enum { WH_SPARE_BYTES = 16 };

/* Fills empty `bytes` with all that `path` yields. It may name a pipe. */
wh_status wh_read_file(const char *path, wh_bytes *bytes);

/* Inflates `bytes` if they start as gzip does, and refuses other archives by name.
 * Messages call the content `name`. */
wh_status wh_decompress(wh_bytes *bytes, const char *name);

#endif
