/* Where a task writes its part of a result. A result that is too large for the cache is gathered
 * in a block and streamed out, so that its old content is never read. */
#ifndef WH_CPU_SINK_H
#define WH_CPU_SINK_H

#include "cpu/kernels/streaming.h"

enum { SINK_BYTES = 8192, SINK_LINE = 64, SINK_LEAST = 512 };

typedef struct {
    bool streams;
    char *to; /* the place of the block's content */
    int64_t held;
    _Alignas(SINK_LINE) char block[SINK_LEAST + SINK_BYTES + SINK_LINE];
} sink;

static inline void open_sink(sink *s, const wh_tensor *out)
{
    s->streams = wh_elements(out) * (int64_t)wh_dtype_size(out->dtype) >= STREAMED_BYTES;
    s->to = wh_data(out);
    s->held = 0;
}

/* The memory to fill with the `bytes` that belong at `to`, until the next call. More than
 * SINK_BYTES are not streamed. */
WH_INLINE void *claim(sink *s, void *to, int64_t bytes)
{
    if (!s->streams || bytes > SINK_BYTES)
        return to;
    bool follows = s->to + s->held == (char *)to;
    if (!follows || s->held >= SINK_LEAST) {
        int64_t kept = follows ? (int64_t)((uintptr_t)to % SINK_LINE) : 0;
        K(stream_out)(s->to, s->block, s->held - kept);
        if (kept)
            memcpy(s->block, s->block + s->held - kept, SINK_LINE);
        s->to = (char *)to - kept;
        s->held = kept;
    }
    s->held += bytes;
    return s->block + s->held - bytes;
}

static inline void close_sink(sink *s)
{
    if (s->streams) {
        K(stream_out)(s->to, s->block, s->held);
        end_streaming();
    }
}

#endif
