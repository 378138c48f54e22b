#ifndef WH_CORE_REPLACE_FILE_H
#define WH_CORE_REPLACE_FILE_H

#include "wherry/base.h"

/* Replaces `path` with `size` bytes, or leaves it as it was: the content goes to a new file
 * beside it, which takes its name once it is on the disk. */
wh_status wh_replace_file(const char *path, const void *data, int64_t size);

#endif
