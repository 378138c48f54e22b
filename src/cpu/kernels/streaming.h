/* Writing a result that is too large to stay in cache, without first reading its old content. */
#ifndef WH_CPU_STREAMING_H
#define WH_CPU_STREAMING_H

#include "cpu/kernels/kernels.h"
#include "cpu/walk.h"

enum { STREAMED_BYTES = 8 << 20 };

/* Both leave it to the caller to call end_streaming. */
void K(stream_out)(char *to, const char *from, int64_t bytes);

/* wh_walk_read with non-temporal stores. */
void K(stream_walk)(const wh_walk *w, int64_t begin, int64_t count, char *to);

#endif
