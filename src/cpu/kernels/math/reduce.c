/* Reduces the middle of [outer, n, inner], in lanes of 64 bits whatever the dtype. A long middle
 * with few results is cut into pieces whose size depends on the shape alone, and their results
 * are reduced in turn, so the thread count changes nothing. */
#include "base/alloc.h"
#include "cpu/kernels/kernels.h"
#include "tensor/folds.h"

#ifdef __AVX2__
#include <immintrin.h>
#endif

enum {
    LANES = VECTOR_BYTES / 8,
    COLUMNS = 1024,
    TREE = 8,
    AHEAD = 4096, /* bytes, along a row */
    NARROW_ROWS = 64,
    ENOUGH_TASKS = 64,
    VARIANTS = WH_NUMBERS + 1
};

#if WH_VECTOR_BYTES == 64
#define EACH_LANE(f) f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7)
#elif WH_VECTOR_BYTES == 32
#define EACH_LANE(f) f(0), f(1), f(2), f(3)
#else
#define EACH_LANE(f) f(0), f(1)
#endif

typedef int64_t longs __attribute__((vector_size(VECTOR_BYTES)));

typedef struct {
    const void *in;
    const double *centres; /* [outer, inner] and a vector's more, for WH_DEVIATIONS */
    void *values;          /* [outer, pieces, inner] */
    int64_t *positions;    /* likewise, for a search; then `values` may be NULL */
    bool wide;             /* the values keep 64 bits */
    int64_t outer, n, inner, piece, pieces, strips;
} plan;

WH_INLINE bool is_search(const int how)
{
    return how == WH_ARGMAX || how == WH_ARGMIN;
}

WH_INLINE bool is_sum(const int how)
{
    return how == WH_SUM || how >= WH_SQUARES;
}

WH_INLINE longs choose(longs which, longs a, longs b)
{
    return (which & a) | (~which & b);
}

typedef float floats __attribute__((vector_size(VECTOR_BYTES), aligned(4), may_alias));

WH_INLINE floats better(floats a, floats b, const bool largest)
{
#ifdef __AVX512F__
    return largest ? _mm512_max_ps(a, b) : _mm512_min_ps(a, b);
#elif WH_VECTOR_BYTES == 32
    return largest ? _mm256_max_ps(a, b) : _mm256_min_ps(a, b);
#else
    return (floats)choose((longs)(largest ? a > b : a < b), (longs)a, (longs)b);
#endif
}

/* Each lane against the one `distance` away. */
WH_INLINE floats better_across(floats v, const int distance, const bool largest)
{
#define PAIR_ACROSS(pair)                                                                          \
    v[(2 * (pair) ^ distance) % (2 * LANES)], v[((2 * (pair) + 1) ^ distance) % (2 * LANES)]
    return distance < 2 * LANES ? better(v, (floats){EACH_LANE(PAIR_ACROSS)}, largest) : v;
}

/* The largest or smallest of a vector or more of float32, which needs no wider lanes. A sum watches
 * for NaN, so an infinite answer may stand for one. */
WH_INLINE float float_extreme(const float *in, int64_t n, const bool largest)
{
    const int64_t lanes = 2 * (int64_t)LANES;
    floats best = *(const floats *)(in + n - lanes);
    floats sum = best;
    for (int64_t k = 0; k < n - lanes; k += 2 * lanes) {
        const floats a = *(const floats *)(in + k);
        const floats b = *(const floats *)(in + wh_min64(k + lanes, n - lanes));
        __builtin_prefetch((const char *)(in + k) + AHEAD);
        __builtin_prefetch((const char *)(in + k + lanes) + AHEAD);
        best = better(best, better(a, b, largest), largest);
        sum += a + b;
    }
    const floats infinite = (floats){0} + (largest ? __builtin_inff() : -__builtin_inff());
    best = (floats)choose((longs)(sum != sum), (longs)infinite, (longs)best);
    best = better_across(better_across(best, 8, largest), 4, largest);
    return better_across(better_across(best, 2, largest), 1, largest)[0];
}

#define TEMPLATE "cpu/kernels/math/reduce.inc"
#define FN(name) name##_bool
#define T uint8_t
#define ACC uint64_t
#define IS_BOOL
#include TEMPLATE /* NOLINT(bugprone-suspicious-include) */
#undef FN
#undef T
#undef ACC
#undef IS_BOOL
#include "cpu/kernels/each_dtype.inc"

static void run(plan *p, wh_dtype dtype, int how)
{
    static wh_task *const *const tables[WH_DTYPE_COUNT] = {[WH_BOOL] = table_bool,
                                                           [WH_INT64] = table_i64,
                                                           [WH_FLOAT32] = table_f32,
                                                           [WH_FLOAT64] = table_f64};
    wh_parallel_for(p->outer * p->pieces * p->strips,
                    wh_grain(p->piece * wh_min64(p->inner, COLUMNS) / 2 + 4), tables[dtype][how],
                    p);
}

static wh_status reduce(plan p, wh_dtype dtype, int how)
{
    int64_t piece = wh_max64(wh_max64(wh_grain(p.inner), NARROW_ROWS), p.n / ENOUGH_TASKS);
    p.strips = wh_ceil_div(p.inner, COLUMNS);
    p.piece = p.n;
    p.pieces = 1;
    if (p.outer * p.strips >= ENOUGH_TASKS || p.n < 2 * piece) {
        run(&p, dtype, how);
        return WH_OK;
    }
    plan first = p;
    first.piece = piece / TREE * TREE;
    first.pieces = p.n / first.piece; /* the last takes the rest too */
    first.wide = true;
    int64_t count = p.outer * first.pieces * p.inner;
    int64_t *partial = wh_alloc(count * (1 + is_search(how)), sizeof *partial);
    if (!partial)
        return WH_ERR_MEMORY;
    p.in = first.values = partial;
    first.positions = partial + count;
    run(&first, dtype, how);
    p.n = p.piece = first.pieces;
    run(&p, dtype <= WH_INT64 ? WH_INT64 : WH_FLOAT64, is_sum(how) ? WH_SUM : how);
    for (int64_t i = 0; is_search(how) && i < p.outer * p.inner; i++)
        p.positions[i] =
            first.positions[(i / p.inner * p.n + p.positions[i]) * p.inner + i % p.inner];
    wh_free(partial);
    return WH_OK;
}

static wh_status reduce_deviations(plan p, wh_dtype dtype)
{
    double *means = wh_alloc_zero(p.outer * p.inner + LANES, sizeof *means);
    plan sums = p;
    sums.values = means;
    sums.wide = true;
    wh_status status = means ? reduce(sums, dtype, WH_SUM) : WH_ERR_MEMORY;
    for (int64_t i = 0; status == WH_OK && i < p.outer * p.inner; i++)
        means[i] /= (double)p.n;
    p.centres = means;
    status = status ? status : reduce(p, dtype, WH_DEVIATIONS);
    wh_free(means);
    return status;
}

/* A sum may also be of bool. One of complex numbers is that of their parts. */
wh_status K(reduce)(const wh_call *call)
{
    const wh_tensor *x = call->in[0];
    const wh_tensor *out = call->out[0];
    wh_dtype dtype = wh_real_dtype(x->dtype);
    plan p = {.in = wh_data(x),
              .values = is_search(call->variant) ? NULL : wh_data(out),
              .positions = wh_data(out),
              .wide = dtype != WH_FLOAT32,
              .outer = wh_extent(x, 0, call->attr[0]),
              .n = wh_extent(x, call->attr[0], call->attr[1]),
              .inner = wh_extent(x, call->attr[1], x->rank) * (dtype == x->dtype ? 1 : 2)};
    if (wh_elements(x) == 0) {
        memset(wh_data(out), 0, (size_t)wh_elements(out) * wh_dtype_size(out->dtype));
        return WH_OK;
    }
    return call->variant == WH_DEVIATIONS ? reduce_deviations(p, dtype)
                                          : reduce(p, dtype, call->variant);
}
