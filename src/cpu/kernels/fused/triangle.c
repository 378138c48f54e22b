/* Matrices with zeros below diagonal attr[0] or, unless attr[1], above it. What is dropped is not
 * read. */
#include "cpu/kernels/plane.h"

enum { TILE_BYTES = 8 << 10, LONG_ROW = 1024 };

typedef struct {
    const char *in;
    char *out;
    int64_t size, height, pitch, bytes;
    int64_t edge; /* the column at which row 0 changes between zeros and elements */
    bool upper, large;
} plan;

/* Makes `bytes` of the result, from byte `start` on. */
static void fill_tile(const plan *shared, char *to, int64_t start, int64_t bytes)
{
    const plan p = *shared;
    int64_t row = start / p.pitch % p.height;
    int64_t column = start % p.pitch;
    memset(to, 0, (size_t)bytes);
    for (int64_t at = 0, run = 0; at < bytes; at += run, column = 0) {
        run = wh_min64(bytes - at, p.pitch - column);
        int64_t edge = wh_min64(wh_max64((row + p.edge) * p.size - column, 0), run);
        int64_t first = at + (p.upper ? edge : 0);
        int64_t kept = p.upper ? run - edge : edge;
        if (p.large && p.pitch >= LONG_ROW)
            fetch_far(p.in + start + first + p.pitch, kept);
        copy_bytes(to + first, p.in + start + first, kept);
        row = row + 1 < p.height ? row + 1 : 0;
    }
}

static void triangle_tiles(void *args, int64_t begin, int64_t end)
{
    const plan *p = args;
    _Alignas(LINE) char stage[TILE_BYTES];
    for (int64_t at = begin * TILE_BYTES; begin++ < end; at += TILE_BYTES) {
        int64_t bytes = wh_min64(TILE_BYTES, p->bytes - at);
        fill_tile(p, p->large ? stage : p->out + at, at, bytes);
        if (p->large)
            stream_bytes(p->out + at, stage, bytes,
                         p->pitch < LONG_ROW ? p->in + at + TILE_BYTES : stage);
    }
    if (p->large)
        end_streaming();
}

wh_status K(triangle)(const wh_call *call)
{
    const wh_tensor *x = call->in[0];
    const int64_t width = x->shape[x->rank - 1];
    plan p = {wh_data(x), wh_data(call->out[0]), (int64_t)wh_dtype_size(x->dtype),
              x->shape[x->rank - 2], .upper = call->attr[1]};
    p.bytes = wh_elements(x) * p.size;
    if (p.bytes == 0)
        return WH_OK;
    p.pitch = width * p.size;
    p.edge = wh_min64(wh_max64(call->attr[0], -p.height), width) + !p.upper;
    p.large = p.bytes > STREAMED_BYTES;
    wh_parallel_for(wh_ceil_div(p.bytes, TILE_BYTES), wh_grain(TILE_BYTES / p.size), triangle_tiles,
                    &p);
    return WH_OK;
}
