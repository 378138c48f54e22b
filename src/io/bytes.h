/* A file's bytes in memory. */
#ifndef WH_IO_BYTES_H
#define WH_IO_BYTES_H

#include "wherry/base.h"

/* `data` comes from core/alloc.h. Whoever declares the record frees it, after a failure too. */
typedef struct {
    char *data;
    int64_t size, capacity;
} wh_bytes;

/* Readers leave this much room after the content, so that ending a text needs no copy. */
enum { WH_SPARE_BYTES = 16 };

/* Fills empty `bytes` with all that `path` yields. It may name a pipe. */
wh_status wh_read_file(const char *path, wh_bytes *bytes);

/* Replaces `path` with `size` bytes, or leaves it as it was: the content goes to a new file
 * beside it, which takes its name once it is on the disk. */
wh_status wh_replace_file(const char *path, const void *data, int64_t size);

/* Inflates `bytes` if they start as gzip does, and refuses other archives by name.
 * Messages call the content `name`. */
wh_status wh_decompress(wh_bytes *bytes, const char *name);

#endif
