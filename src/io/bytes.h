/* A file's bytes in memory. */
#ifndef WH_IO_BYTES_H
#define WH_IO_BYTES_H

#include "base/replace_file.h"

/* `data` comes from base/alloc.h. The struct's owner frees it, even after a failure. */
typedef struct {
    char *data;
    int64_t size, capacity;
} wh_bytes;

typedef struct {
    const char *begin, *end;
} wh_span;

/* Readers leave this much room after the content, so a text can be terminated in place. */
enum { WH_SPARE_BYTES = 16 };

/* Reads all of `path`, which may be a pipe, into empty `bytes`. */
wh_status wh_read_file(const char *path, wh_bytes *bytes);

wh_status wh_open_file(const char *path, int *file);

/* Appends until `bytes` hold `size`, or the file ends. */
wh_status wh_read_more(int file, const char *path, wh_bytes *bytes, int64_t size);

#endif
