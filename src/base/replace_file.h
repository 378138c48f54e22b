/* Replacing a file atomically: the content goes to a new file in the same folder, which is renamed
 * once it is on the disk. A symbolic link stays, and its target is replaced. */
#ifndef WH_BASE_REPLACE_FILE_H
#define WH_BASE_REPLACE_FILE_H

#include "wherry/base.h"

typedef struct wh_replacement {
    int file; /* to write the content to */
    int folder;
    const char *path, *name;
    char *resolved;
    char partial[64]; /* the new file's temporary name; empty while it has none */
} wh_replacement;

/* On success, one of the next two must follow, and `path` must last until then. */
wh_status wh_replacement_begin(wh_replacement *r, const char *path);
wh_status wh_replacement_commit(wh_replacement *r);
void wh_replacement_abandon(wh_replacement *r);

/* Appends to the content. After a failure, the caller abandons it. */
wh_status wh_replacement_write(wh_replacement *r, const void *data, int64_t size);

/* Replaces `path` with `size` bytes, or leaves it as it was. */
wh_status wh_replace_file(const char *path, const void *data, int64_t size);

#endif
