/* The primitives `segment_matmul` and `segment_outer`. Each segment is cut into pieces by the
 * shapes alone, and one parallel loop takes the pieces of all. A segment's first outer product
 * goes into the result, and its later ones are added to that in order. */
#include "base/alloc.h"
#include "cpu/kernels/linalg/gemm.h"
#include "tensor/graph_layers.h"

enum { BLOCK_ROWS = 144, MOST_LATER_PIECES = 64, LONGEST_PIECE = 64 * WH_SHORT_SUM };

typedef struct {
    int64_t segment, begin, count;
    char *out;
} piece;

typedef struct {
    const wh_call *call;
    piece *pieces;
    int64_t features, width, size;
} plan;

static void multiply_pieces(void *args, int64_t begin, int64_t end)
{
    const plan *p = args;
    const int64_t k = p->features;
    const int64_t n = p->width;
    const char *x = wh_data(p->call->in[0]);
    const char *other = wh_data(p->call->in[2]);
    for (const piece *at = p->pieces + begin; at < p->pieces + end; at++) {
        const char *rows = x + at->begin * k * p->size;
        product g = {{rows, k, 1},
                     {other + at->segment * k * n * p->size, n, 1},
                     at->out,
                     at->count,
                     n,
                     k,
                     n};
        if (p->call->variant == WH_SEGMENT_OUTER)
            g = (product){
                {rows, 1, k}, {other + at->begin * n * p->size, n, 1}, at->out, k, n, at->count, n};
        K(multiply_block)(&g, p->call->out[0]->dtype);
    }
}

static void add_later_pieces(const plan *p, int64_t count)
{
    const int64_t elements = p->features * p->width;
    for (const piece *at = p->pieces; at < p->pieces + count; at++) {
        char *total = (char *)wh_data(p->call->out[0]) + at->segment * elements * p->size;
        if (total == at->out)
            continue;
        if (p->size == sizeof(float))
            for (int64_t i = 0; i < elements; i++)
                ((float *)total)[i] += ((const float *)at->out)[i];
        else
            for (int64_t i = 0; i < elements; i++)
                ((double *)total)[i] += ((const double *)at->out)[i];
    }
}

/* Lists the pieces, of at most `length` rows, and returns their number. `spare` is for the later
 * outer products. That of an empty segment is cleared here. */
static int64_t cut(const plan *p, int64_t length, char *spare)
{
    const wh_tensor *ptr = p->call->in[1];
    const bool outer = p->call->variant == WH_SEGMENT_OUTER;
    const int64_t matrix_bytes = p->features * p->width * p->size;
    char *out = wh_data(p->call->out[0]);
    int64_t count = 0;
    for (int64_t s = 0, begin = 0; s + 1 < ptr->shape[0]; s++) {
        const int64_t end = wh_index_at(wh_data(ptr), ptr->dtype == WH_INT64, s + 1);
        if (outer && begin == end)
            memset(out + s * matrix_bytes, 0, (size_t)matrix_bytes);
        for (int64_t row = begin; row < end; row += length) {
            char *to = out + (outer ? s * matrix_bytes : row * p->width * p->size);
            if (outer && row > begin) {
                to = spare;
                spare += matrix_bytes;
            }
            p->pieces[count++] = (piece){s, row, wh_min64(length, end - row), to};
        }
        begin = end;
    }
    return count;
}

wh_status K(segment_matmul)(const wh_call *call)
{
    const bool outer = call->variant == WH_SEGMENT_OUTER;
    const int64_t rows = call->in[0]->shape[0];
    const int64_t length =
        outer ? wh_min64(wh_max64(WH_SHORT_SUM, rows / MOST_LATER_PIECES), LONGEST_PIECE)
              : BLOCK_ROWS;
    plan p = {call, wh_alloc(call->in[1]->shape[0] + rows / length, sizeof(piece)),
              call->in[0]->shape[1], wh_size(call->out[0], -1),
              (int64_t)wh_dtype_size(call->out[0]->dtype)};
    char *spare = wh_alloc(outer ? rows / length : 0, (size_t)(p.features * p.width * p.size));
    const bool allocated = p.pieces && spare;
    if (allocated) {
        const int64_t count = cut(&p, length, spare);
        const int64_t cost = (rows / wh_max64(count, 1) + 8) * p.features * (p.width + 8) / 8;
        wh_parallel_for(count, wh_grain(cost), multiply_pieces, &p);
        if (outer)
            add_later_pieces(&p, count);
    }
    wh_free(spare);
    wh_free(p.pieces);
    return allocated ? WH_OK : WH_ERR_MEMORY;
}
