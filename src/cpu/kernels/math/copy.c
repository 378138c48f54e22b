/* Copying between any strides. A transposed source goes through square tiles, so that both sides
 * use whole cache lines. */
#include "cpu/kernels/streaming.h"

enum { BLOCK_BYTES = 8192, TILE = 16 };

typedef struct {
    wh_walk to, from;
    int64_t rows, columns; /* the last two axes of a transposed source */
    bool large;
} plan;

static void copy_range(void *args, int64_t begin, int64_t end)
{
    const plan *p = args;
    int64_t size = p->to.size;
    if (wh_walk_is_contiguous(&p->to) && p->large) {
        K(stream_walk)(&p->from, begin, end - begin, p->to.data + begin * size);
        end_streaming();
        return;
    }
    if (wh_walk_is_contiguous(&p->to)) {
        wh_walk_read(&p->from, begin, end - begin, p->to.data + begin * size);
        return;
    }
    _Alignas(64) char block[BLOCK_BYTES];
    for (int64_t at = begin, count = 0; at < end; at += count) {
        count = wh_min64(BLOCK_BYTES / size, end - at);
        wh_walk_read(&p->from, at, count, block);
        wh_walk_write(&p->to, at, count, block);
    }
}

/* The last tile of each direction may overlap the one before it. */
WH_INLINE void transpose_tile(const plan *p, const char *from, char *to, const int64_t size)
{
    char tile[TILE][TILE * sizeof(double)];
    int64_t step = p->from.strides[p->from.rank - 1] * size;
    for (int64_t j = 0; j < TILE; j++)
        for (int64_t i = 0; i < TILE; i++)
            memcpy(&tile[i][j * size], from + j * step + i * size, (size_t)size);
    for (int64_t i = 0; i < TILE; i++)
        memcpy(to + i * p->columns * size, tile[i], (size_t)(TILE * size));
}

/* Work items range over [batch, strips of rows]. The last strip also takes the leftover rows. */
static void transpose_strips(void *args, int64_t begin, int64_t end)
{
    const plan *p = args;
    const wh_walk *from = &p->from;
    int64_t size = from->size;
    int64_t strips = p->rows / TILE;
    for (int64_t item = begin; item < end; item++) {
        const char *matrix = from->data;
        for (int64_t d = from->rank - 3, rest = item / strips; d >= 0; rest /= from->shape[d--])
            matrix += rest % from->shape[d] * from->strides[d] * size;
        int64_t stop = item % strips == strips - 1 ? p->rows : (item % strips + 1) * TILE;
        for (int64_t row = item % strips * TILE; row < stop; row += TILE)
            for (int64_t column = 0; column < p->columns; column += TILE) {
                int64_t i = wh_min64(row, p->rows - TILE);
                int64_t j = wh_min64(column, p->columns - TILE);
                const char *source = matrix + (i + j * from->strides[from->rank - 1]) * size;
                char *target = p->to.data + ((item / strips * p->rows + i) * p->columns + j) * size;
                if (size == 4)
                    transpose_tile(p, source, target, 4);
                else
                    transpose_tile(p, source, target, 8);
            }
    }
}

wh_status K(copy)(const wh_call *call)
{
    int64_t count = wh_elements(call->out[0]);
    plan p;
    wh_walk_start(&p.to, call->out[0], call->out[0]);
    wh_walk_start(&p.from, call->in[0], call->out[0]);
    p.large = count * p.to.size > STREAMED_BYTES;
    int last = p.from.rank - 1;
    p.columns = p.from.shape[last];
    p.rows = last > 0 && p.from.strides[last - 1] == 1 && p.from.strides[last] != 0
                 ? p.from.shape[last - 1]
                 : 0;
    if (p.rows >= TILE && p.columns >= TILE && (p.from.size == 4 || p.from.size == 8) &&
        wh_walk_is_contiguous(&p.to))
        wh_parallel_for(count / p.columns / p.rows * (p.rows / TILE), wh_grain(TILE * p.columns),
                        transpose_strips, &p);
    else
        wh_parallel_for(count, WH_GRAIN, copy_range, &p);
    return WH_OK;
}
