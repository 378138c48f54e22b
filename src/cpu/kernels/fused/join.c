/* Concatenation, where each part and the result can be seen as a matrix whose rows are the axes
 * before attr[0]. The result is made a tile at a time from all the parts that cross the tile, so
 * each of its lines is written once. */
#include "base/alloc.h"
#include "cpu/kernels/plane.h"

enum { TILE_BYTES = 16 << 10, PIECE_BYTES = 256, FEW = 8 };

typedef struct {
    const char *data;
    int64_t first, end;     /* its columns in the result */
    int64_t row_step, step; /* in bytes */
} part;

typedef struct {
    part *parts;
    char *out;
    int64_t size, height, width;
    int64_t rows, columns, across; /* of a tile, and the tiles in a row */
    bool large, staged;
} plan;

static void join_tiles(void *args, int64_t begin, int64_t end)
{
    const plan *p = args;
    const int64_t size = p->size;
    _Alignas(LINE) char stage[TILE_BYTES];
    const part *x = p->parts;
    for (int64_t tile = begin; tile < end; tile++) {
        const int64_t top = tile / p->across * p->rows;
        const int64_t left = tile % p->across * p->columns;
        const int64_t rows = wh_min64(p->rows, p->height - top);
        const int64_t right = wh_min64(left + p->columns, p->width);
        char *out = p->out + (top * p->width + left) * size;
        const int64_t pitch = (p->staged ? right - left : p->width) * size;
        x = left ? x : p->parts;
        for (int64_t at = left, stop = 0; at < right; at = stop) {
            while (x->end <= at)
                x++;
            stop = wh_min64(x->end, right);
            K(copy_plane)
            (&(wh_plane){(p->staged ? stage : out) + (at - left) * size,
                         x->data + top * x->row_step + (at - x->first) * x->step,
                         size,
                         {rows, pitch, x->row_step},
                         {stop - at, size, x->step},
                         p->large,
                         p->large && !p->staged});
        }
        if (p->staged)
            K(copy_plane)
        (&(wh_plane){out,
                     stage,
                     size,
                     {rows, p->width * size, pitch},
                     {right - left, size, size},
                     .streamed = true});
    }
    if (p->large)
        end_streaming();
}

/* The stride of axes [first, end), which merge. */
static int64_t stride_of(const wh_tensor *x, int64_t first, int64_t end)
{
    while (end > first && x->shape[end - 1] == 1)
        end--;
    return end > first ? x->strides[end - 1] : 1;
}

wh_status K(join)(const wh_call *call)
{
    const wh_tensor *out = call->out[0];
    const int64_t axis = call->attr[0];
    if (wh_elements(out) == 0)
        return WH_OK;
    part few[FEW];
    plan p = {call->in_count <= FEW ? few : wh_alloc(call->in_count, sizeof(part)), wh_data(out),
              (int64_t)wh_dtype_size(out->dtype), wh_extent(out, 0, axis),
              .width = wh_extent(out, axis, out->rank)};
    if (!p.parts)
        return WH_ERR_MEMORY;
    const int64_t pitch = p.width * p.size;
    p.large = p.height * pitch > STREAMED_BYTES;
    int64_t unstreamed = 0;
    for (int64_t i = 0, first = 0; i < call->in_count; first = p.parts[i++].end) {
        const wh_tensor *x = call->in[i];
        const int64_t count = wh_extent(x, axis, x->rank);
        p.parts[i] = (part){wh_data(x), first, first + count, stride_of(x, 0, axis) * p.size,
                            stride_of(x, axis, x->rank) * p.size};
        if (p.parts[i].step != p.size || !can_stream(p.out + first * p.size, count * p.size, pitch))
            unstreamed += count;
    }
    p.staged = p.large && unstreamed > p.width / 64;
    /* A tile has enough rows to take a few lines from each part. */
    int64_t least = wh_min64(PIECE_BYTES * (int64_t)call->in_count / pitch, PIECE_BYTES / p.size);
    least = wh_max64(least, (p.staged ? SMALL_TILE : TILE_BYTES) / pitch);
    p.rows = wh_max64(wh_min64(p.height, least), 1);
    p.columns = wh_min64(p.width, TILE_BYTES / p.size / p.rows);
    p.across = wh_ceil_div(p.width, p.columns);
    wh_parallel_for(wh_ceil_div(p.height, p.rows) * p.across, wh_grain(p.rows * p.columns),
                    join_tiles, &p);
    if (p.parts != few)
        wh_free(p.parts);
    return WH_OK;
}
