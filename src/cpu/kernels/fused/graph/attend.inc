/* The passes of attend.c: from batches of rows to the steps of the other three files. */
#ifdef IS_REAL
#include "cpu/kernels/vector.inc"

#include "cpu/kernels/lanes.inc"
#include "cpu/kernels/power.inc"

/* Row index[k] of `base`, for each edge k of a piece. */
typedef struct {
    const T *base;
    const int32_t *index;
} FN(rows);

/* A task's memory, and its present batch. */
typedef struct {
    plan *p;
    int64_t first, count; /* the batch's entries */
    const int32_t *targets, *sources, *entries;
    FN(rows) queries, keys, values, pulls; /* of the present piece; the last are of `g` */

    /* The next entry to fetch for, and the end of those that are due. A step earns `pace` for each
     * of its edges, and PIECE of that buys one. */
    int64_t fetched, due, pace, earned;

    /* Each is [edges, heads]. `dots` becomes the scores' gradients, and `shares` the weights after
     * dropout. */
    T *scores, *sums, *kept, *dots, *shares, *noted[NOTES];
    uint8_t *mask;
    int32_t *own, *numbers;

    T *partial;                      /* LANES vectors for each head */
    T *row, *extra;                  /* a row's two sums, and its share of the weight's gradient */
    T *gathered, *shifted, *product; /* for a piece's edge features */
    double *totals, *part;
    int32_t in_turn[PIECE];
} FN(work);

WH_INLINE VEC FN(sloped)(VEC sign, VEC x, T slope)
{
#ifdef __AVX512F__
    if (sizeof(T) == sizeof(float))
        return (VEC)_mm512_mask_mul_ps((__m512)x,
                                       _mm512_cmp_ps_mask((__m512)sign, (__m512){0}, _CMP_NGT_UQ),
                                       (__m512)x, _mm512_set1_ps((float)slope));
#endif
    return FN(choose)(sign > 0, x, x * slope);
}

static void FN(fetch_until)(FN(work) * w, int64_t stop)
{
    const plan *p = w->p;
    const int32_t *cols = p->rows->cols, *order = p->rows->order;
    fetch_nodes(p->far, cols + w->fetched, stop - w->fetched);
    if (order)
        fetch_nodes(p->by_edge, order + w->fetched, stop - w->fetched);
    w->fetched = wh_max64(w->fetched, stop);
}

/* A step calls this as it goes, with the number of edges that it is about to work on. */
WH_INLINE void FN(keep_fetching)(FN(work) * w, int64_t edges)
{
    w->earned += edges * w->pace;
    if (w->earned >= PIECE)
        FN(fetch_until)(w, wh_min64(w->fetched + w->earned / PIECE, w->due));
    w->earned %= PIECE;
}

#include "cpu/kernels/fused/graph/attend_features.inc"
#include "cpu/kernels/fused/graph/attend_rows.inc"
#include "cpu/kernels/fused/graph/attend_weights.inc"

/* Makes the batch's edges [at, at + count) the present piece. */
static void FN(load_piece)(FN(work) * w, int64_t at, int64_t count)
{
    const plan *p = w->p;
    if (p->far[0].bytes) {
        const int64_t end = w->first + at + count;
        w->fetched = w->fetched > end + PIECE ? end - count : wh_max64(w->fetched, end - count);
        FN(fetch_until)(w, end);
        w->due = wh_min64(end + wh_max64(p->batch, count), p->nnz);
        w->pace = w->count > PIECE ? PIECE : PIECE / p->steps + 1;
    }
    w->queries = (FN(rows)){p->query, w->targets + at};
    w->pulls = (FN(rows)){p->g, w->targets + at};
    w->keys = (FN(rows)){p->key, w->sources + at};
    w->values = (FN(rows)){p->value, w->sources + at};
    if (p->features && count > 0)
        FN(shift_piece)(w, at, count);
}

WH_INLINE FN(rows) FN(from)(FN(rows) rows, int64_t k)
{
    return (FN(rows)){rows.base, rows.index + k};
}

WH_INLINE void FN(sum_heads)(FN(work) * w, const T *numbers, int64_t count)
{
    const int64_t heads = w->p->heads;
    for (int64_t h = 0; h < heads; h += QUAD_LANES) {
        QUAD sum = {0};
        for (int64_t k = 0; k < count; k++)
            sum += *(const QUAD *)(numbers + k * heads + h);
        *(QUAD *)(w->row + h) = sum;
    }
}

/* Sums `count` edges of one row into `w->row`. They start at `at` in the batch, and at `k` in the
 * present piece. The value's sum follows the key's, after a vector's gap. */
WH_INLINE void FN(sum_edges)(FN(work) * w, int64_t at, int64_t k, int64_t count)
{
    const plan *p = w->p;
    if (p->pass != RESULT && p->score == WH_SCORE_ADDITIVE)
        FN(sum_heads)(w, w->dots + at * p->heads, count);
    else if (p->pass != RESULT && p->score == WH_SCORE_DOT)
        FN(weighted_sum)
    (w, &p->keys, w->row, FN(from)(p->pass == BY_TARGET ? w->keys : w->queries, k),
     w->dots + at * p->heads, count);
    else if (p->pass != RESULT) FN(sloped_sum)(w, FN(from)(w->queries, k), FN(from)(w->keys, k),
                                               w->dots + at * p->heads, count);
    if (p->pass != BY_TARGET)
        FN(weighted_sum)
    (w, &p->values, w->row + p->keys.step + LANES,
     FN(from)(p->pass == RESULT ? w->values : w->pulls, k), w->shares + at * p->heads, count);
}

WH_INLINE void FN(write_row)(const plan *p, T *out, int64_t node, const T *row, int64_t step)
{
    const int64_t bytes = step * (int64_t)sizeof(T);
    if (bytes % LINE == 0 && p->rows->count * bytes > STREAMED_BYTES)
        K(stream_out)((char *)(out + node * step), (const char *)row, bytes);
    else
        memcpy(out + node * step, row, (size_t)bytes);
}

WH_INLINE void FN(finish_row)(FN(work) * w, int64_t row)
{
    const plan *p = w->p;
    const int64_t node = node_of(p->rows, row);
    T *restrict values = w->row + p->keys.step + LANES;
    for (int64_t j = 0; p->bias && j < p->values.step; j++)
        values[j] += ((const T *)p->bias)[j];
    for (int64_t j = 0; p->pass == BY_SOURCE && p->shared && j < p->keys.step; j++)
        w->row[j] += values[j];
    if (p->key_out)
        FN(write_row)(p, p->key_out, node, w->row, p->keys.step);
    if (p->value_out)
        FN(write_row)(p, p->value_out, node, values, p->values.step);
}

/* The pieces of a long row are added in double. */
static void FN(sum_long_row)(FN(work) * w)
{
    const plan *p = w->p;
    const int64_t length = p->keys.step + LANES + p->values.step;
    memset(w->totals, 0, (size_t)length * sizeof(double));
    for (int64_t at = 0; at < w->count; at += PIECE) {
        const int64_t count = wh_min64(PIECE, w->count - at);
        FN(load_piece)(w, at, count);
        if (p->features && p->pass == BY_TARGET)
            FN(through_features)(w, at, count);
        FN(sum_edges)(w, at, 0, count);
        for (int64_t j = 0; j < length; j++)
            w->totals[j] += w->row[j];
    }
    for (int64_t j = 0; j < length; j++)
        w->row[j] = (T)w->totals[j];
}

static void FN(list_edges)(FN(work) * w, int64_t begin, int64_t end)
{
    const plan *p = w->p;
    const wh_csr *r = p->rows;
    for (int64_t row = begin; row < end; row++) {
        const int32_t node = (int32_t)node_of(r, row);
        for (int64_t k = r->starts[row] - w->first; k < r->starts[row + 1] - w->first; k += 16)
            for (int i = 0; i < 16; i++)
                w->own[k + i] = node;
    }
    const int32_t *others = (const int32_t *)r->cols + w->first;
    w->targets = p->pass == BY_SOURCE ? others : w->own;
    w->sources = p->pass == BY_SOURCE ? w->own : others;
    w->entries = r->order ? (const int32_t *)r->order + w->first : w->numbers;
    for (int64_t k = 0; !r->order && k < w->count; k++)
        w->numbers[k] = (int32_t)(w->first + k);
}

static void FN(batch)(FN(work) * w, int64_t begin, int64_t end)
{
    const plan *p = w->p;
    const int64_t *starts = p->rows->starts;
    FN(list_edges)(w, begin, end);
    for (int64_t at = 0; at == 0 || at < w->count; at += PIECE) {
        const int64_t count = wh_min64(PIECE, w->count - at);
        FN(load_piece)(w, at, count);
        FN(score_piece)(w, at, count);
    }
    FN(weigh_batch)(w, begin, end);
    if (w->count > PIECE) {
        FN(sum_long_row)(w);
        FN(finish_row)(w, begin);
        return;
    }
    if (p->features && p->pass == BY_TARGET && w->count > 0)
        FN(through_features)(w, 0, w->count);
    for (int64_t row = begin; !p->features_out && row < end; row++) {
        const int64_t at = starts[row] - w->first;
        if (p->own[0].bytes)
            fetch_nodes(p->own,
                        p->rows->targets +
                            wh_min64(row + wh_max64(end - begin, ROWS_AHEAD), p->rows->count - 1),
                        1);
        FN(sum_edges)(w, at, at, starts[row + 1] - starts[row]);
        FN(finish_row)(w, row);
    }
}

/* Takes `count` elements of `size` from one block, which is NULL while they are only counted. */
static void *FN(carve)(char *block, int64_t *used, int64_t count, size_t size)
{
    const int64_t at = *used;
    *used += wh_ceil_div(count * (int64_t)size, LINE) * LINE;
    return block ? block + at : NULL;
}

static int64_t FN(furnish)(FN(work) * w, int64_t longest, char *block)
{
    const plan *p = w->p;
    const int64_t step = p->keys.step;
    const int64_t length = step + p->values.step + 2 * LANES;
    const int64_t numbers = longest * p->heads + 2 * LANES;
    int64_t used = 0;
#define CARVE(field, count) w->field = FN(carve)(block, &used, count, sizeof *w->field)
    CARVE(scores, numbers);
    CARVE(sums, p->score == WH_SCORE_ADDITIVE ? numbers : 0);
    CARVE(kept, p->keep ? numbers : 0);
    CARVE(dots, p->pass != RESULT ? numbers : 0);
    CARVE(shares, numbers);
    for (int which = 0; which < NOTES; which++)
        CARVE(noted[which], numbers);
    CARVE(mask, p->keep ? numbers : 0);
    CARVE(own, longest + 16);
    CARVE(numbers, longest);
    CARVE(partial, (p->heads + 1) * LANES * LANES);
    CARVE(row, length);
    CARVE(extra, step + LANES);
    CARVE(totals, length);
    CARVE(gathered, PIECE * p->depth);
    CARVE(shifted, p->depth ? 3 * (int64_t)PIECE * step : 0);
    CARVE(product, p->depth * wh_max64(PIECE, step));
#undef CARVE
    return used;
}

static void FN(visit)(FN(work) * w, int64_t begin, int64_t end)
{
    const int64_t *starts = w->p->rows->starts;
    for (int64_t stop = 0; begin < end; begin = stop) {
        w->first = starts[begin];
        for (stop = begin + 1; stop < end && starts[stop + 1] - w->first <= w->p->batch;)
            stop++;
        w->count = starts[stop] - w->first;
        FN(batch)(w, begin, stop);
    }
}

static void FN(task)(void *args, int64_t begin, int64_t end)
{
    plan *p = args;
    const wh_csr *r = p->rows;
    const int64_t first = wh_csr_split(r, begin, p->units), last = wh_csr_split(r, end, p->units);
    int64_t longest = PIECE;
    for (int64_t row = first; row < last; row++)
        longest = wh_max64(longest, r->starts[row + 1] - r->starts[row]);
    FN(work) w = {.p = p};
    for (int32_t k = 0; k < PIECE; k++)
        w.in_turn[k] = k;
    char *block = wh_alloc_zero(FN(furnish)(&w, longest, NULL) + LINE, 1);
    if (!block) {
        p->out_of_memory = true;
        return;
    }
    FN(furnish)(&w, longest, block + -(uintptr_t)block % LINE);
    for (int64_t part = begin; p->parts && part < end; part++) {
        w.part = p->parts + part * (1 + p->depth) * p->keys.step;
        FN(visit)(&w, wh_csr_split(r, part, p->units), wh_csr_split(r, part + 1, p->units));
    }
    if (!p->parts)
        FN(visit)(&w, first, last);
    wh_free(block);
    end_streaming();
}
#endif
