/* Reduces the middle of [outer, n, inner]. Sums accumulate in double precision. A long middle
 * with few results is cut into pieces whose size depends on the shape alone, and their results
 * are reduced in turn, so the thread count changes nothing. */
#include "base/alloc.h"
#include "cpu/kernels/kernels.h"

enum { COLUMNS = 256, WAYS = 16, ENOUGH_TASKS = 64 };

typedef void reducer(const void *from, int64_t n, int64_t width, int64_t step, void *to);

typedef struct {
    reducer *reduce;
    const char *in;
    char *out; /* [outer, pieces, inner] */
    int64_t outer, n, inner, piece, pieces, strips, size, out_size;
} plan;

#define TEMPLATE "cpu/kernels/math/reduce.inc"
#include "cpu/kernels/each_dtype.inc"

static void reduce_range(void *args, int64_t begin, int64_t end)
{
    const plan *p = args;
    int64_t strip = begin % p->strips;
    int64_t piece = begin / p->strips % p->pieces;
    int64_t o = begin / p->strips / p->pieces;
    for (int64_t item = begin; item < end; item++) {
        int64_t column = strip * COLUMNS;
        int64_t first = piece * p->piece;
        p->reduce(p->in + ((o * p->n + first) * p->inner + column) * p->size,
                  wh_min64(p->piece, p->n - first), wh_min64(COLUMNS, p->inner - column), p->inner,
                  p->out + ((o * p->pieces + piece) * p->inner + column) * p->out_size);
        strip = strip + 1 < p->strips ? strip + 1 : 0;
        piece += strip == 0;
        o += piece == p->pieces;
        piece = piece == p->pieces ? 0 : piece;
    }
}

static void run(plan *p)
{
    wh_parallel_for(p->outer * p->pieces * p->strips,
                    wh_grain(p->piece * wh_min64(p->inner, COLUMNS) + 8), reduce_range, p);
}

wh_status K(reduce)(const wh_call *call)
{
    static reducer *const *const tables[WH_DTYPE_COUNT] = BY_DTYPE(table);
    const wh_tensor *x = call->in[0];
    plan p = {.reduce = tables[x->dtype][call->variant],
              .in = wh_data(x),
              .out = wh_data(call->out[0]),
              .pieces = 1};
    p.outer = wh_extent(x, 0, call->attr[0]);
    p.n = p.piece = wh_extent(x, call->attr[0], call->attr[1]);
    p.inner = wh_extent(x, call->attr[1], x->rank);
    p.strips = wh_ceil_div(p.inner, COLUMNS);
    p.size = (int64_t)wh_dtype_size(x->dtype);
    p.out_size = (int64_t)wh_dtype_size(call->out[0]->dtype);

    if (call->variant == WH_SUM && p.inner == 1 && p.n < WAYS) {
        static wh_task *const short_sums[WH_DTYPE_COUNT] = BY_DTYPE(short_sums);
        wh_parallel_for(p.outer, wh_grain(p.n + 2), short_sums[x->dtype], &p);
        return WH_OK;
    }
    int64_t piece = wh_max64(wh_grain(wh_min64(p.inner, COLUMNS)), p.n / ENOUGH_TASKS);
    char *partial = NULL;
    if (call->variant < WH_ARGMAX && p.outer * p.strips < ENOUGH_TASKS && piece > 0 &&
        p.n > piece) {
        plan first = p;
        first.piece = piece;
        first.pieces = wh_ceil_div(p.n, piece);
        p.in = first.out = partial = wh_alloc(p.outer * first.pieces * p.inner, (size_t)p.size);
        if (!partial)
            return WH_ERR_MEMORY;
        run(&first);
        p.n = p.piece = first.pieces;
    }
    run(&p);
    wh_free(partial);
    return WH_OK;
}
