/* Writing a result that is too large to stay in cache, without first reading its old content. */
#ifndef WH_CPU_STREAMING_H
#define WH_CPU_STREAMING_H

#include "cpu/kernels/kernels.h"

enum { STREAMED_BYTES = 8 << 20 };

/* Leaves it to the caller to call end_streaming. */
void K(stream_out)(char *to, const char *from, int64_t bytes);

#endif
