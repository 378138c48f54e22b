/* The steps of attention on the numbers of edges and heads. They read and write whole vectors: a
 * row's excess is overwritten by the next, or falls in the padding. */

static void FN(add_scores)(FN(work) * w, int64_t at, int64_t count)
{
    const int64_t heads = w->p->heads, stride = w->stride;
    const FN(rows) a = w->queries, b = w->keys, far = a.far ? a : b;
    T *restrict sums = w->sums + at;
    for (int64_t k = 0; k < count; k++) {
        if (far.far)
            __builtin_prefetch(far.base + far.index[k + AHEAD] * heads);
        for (int64_t h = 0; h < heads; h++)
            sums[h * stride + k] = a.base[a.index[k] * heads + h] + b.base[b.index[k] * heads + h];
    }
    for (int64_t h = 0; h < heads; h++)
        for (int64_t k = h * stride; k < h * stride + count; k += LANES)
            *(UNALIGNED *)(w->scores + at + k) =
                FN(sloped)(FN(load)(sums + k), FN(load)(sums + k), (T)w->p->slope);
}

/* The present piece's scores and, for a gradient, its values' products with `g`. */
static void FN(score_piece)(FN(work) * w, int64_t at, int64_t count)
{
    const plan *p = w->p;
    if (p->score == WH_SCORE_ADDITIVE)
        FN(add_scores)(w, at, count);
    else
        FN(dots)
    (w, &p->keys, w->scores + at, w->queries, w->keys, count, p->score == WH_SCORE_GATV2);
    if (p->pass != RESULT)
        FN(dots)(w, &p->values, w->dots + at, w->pulls, w->values, count, false);
}

static void FN(load_mask)(FN(work) * w)
{
    const plan *p = w->p;
    const int64_t heads = p->heads, stride = w->stride;
    const T factors[] = {0, (T)p->kept_scale};
    const int64_t ahead = p->rows->order && w->first + w->count + PIECE <= p->nnz ? PIECE : 0;
    T *restrict kept = w->kept;
    for (int64_t k = 0; k < w->count; k++) {
        const uint8_t *keep = p->keep + w->entries[k] * heads;
        __builtin_prefetch(p->keep + w->entries[k + ahead] * heads);
        for (int64_t h = 0; h < heads; h++)
            kept[h * stride + k] = factors[keep[h] != 0];
    }
}

WH_INLINE VEC FN(dropped)(const FN(work) * w, int64_t at, VEC x)
{
    if (!w->p->keep)
        return x;
    const VEC factor = FN(load)(w->kept + at);
    return FN(choose)(factor != 0, x * factor, (VEC){0});
}

/* The scores are not scaled until their maximum is taken out. */
WH_INLINE VEC FN(power_at)(const FN(work) * w, int64_t at, VEC largest)
{
    const T scale = w->p->score == WH_SCORE_DOT ? (T)w->p->scale : 1;
    return FN(power)((FN(load)(w->scores + at) - largest) * scale);
}

/* Writes the softmax of `count` scores from `at` on, and sets its notes. */
WH_INLINE void FN(softmax)(FN(work) * w, int64_t at, int64_t count, T *notes)
{
    enum { RUN = 64 };
    const int64_t end = at + count;
    const bool pulled = w->p->pass != RESULT;
    VEC best = (VEC){0} - INFINITY;
    for (int64_t k = at; k < end; k += LANES) {
        const VEC x = FN(load)(w->scores + k);
        best = FN(choose)(FN(first_lanes)(wh_min64(end - k, LANES)) & (x > best), x, best);
    }
    notes[LARGEST] = FN(largest_lane)(best);
    double sum = 0, pull = 0;
    for (int64_t k = at; k < end;) {
        VEC sums = {0}, pulls = {0};
        for (const int64_t stop = wh_min64(k + RUN * LANES, end); k < stop; k += LANES) {
            const MASK own = FN(first_lanes)(wh_min64(end - k, LANES));
            const VEC power = FN(power_at)(w, k, (VEC){0} + notes[LARGEST]);
            *(UNALIGNED *)(w->shares + k) = power;
            sums += FN(choose)(own, power, (VEC){0});
            if (pulled)
                pulls +=
                    FN(choose)(own, power * FN(dropped)(w, k, FN(load)(w->dots + k)), (VEC){0});
        }
        sum += FN(total)(sums);
        pull += pulled ? FN(total)(pulls) : 0;
    }
    notes[SHARE] = 1 / (T)sum;
    notes[PULL] = (T)pull * notes[SHARE];
}

/* From a vector of the softmax: the weights and, for a gradient, that of what gave the scores. */
WH_INLINE VEC FN(settle)(FN(work) * w, int64_t at, VEC shares, VEC mean)
{
    const plan *p = w->p;
    *(UNALIGNED *)(w->shares + at) = FN(dropped)(w, at, shares);
    if (p->pass == RESULT)
        return shares;
    const VEC pulls = shares * (FN(dropped)(w, at, FN(load)(w->dots + at)) - mean);
    return p->score == WH_SCORE_DOT        ? pulls * (T)p->scale
           : p->score == WH_SCORE_ADDITIVE ? FN(sloped)(FN(load)(w->sums + at), pulls, (T)p->slope)
                                           : pulls;
}

static void FN(weigh_rows)(FN(work) * w, int64_t begin, int64_t end)
{
    const plan *p = w->p;
    const wh_csr *r = p->rows;
    for (int64_t row = begin; row < end; row++) {
        const int64_t count = r->starts[row + 1] - r->starts[row];
        const int64_t node = r->targets ? r->targets[row] : row;
        for (int64_t h = 0; count > 0 && h < p->heads; h++) {
            const int64_t at = h * w->stride + r->starts[row] - w->first;
            T notes[NOTES];
            FN(softmax)(w, at, count, notes);
            if (p->notes)
                memcpy((T *)p->notes + (node * p->heads + h) * NOTES, notes, sizeof notes);
            for (int64_t k = at; k < at + count; k += LANES) {
                const VEC pulls = FN(settle)(w, k, FN(load)(w->shares + k) * notes[SHARE],
                                             (VEC){0} + notes[PULL]);
                if (p->pass != RESULT) /* the next row's products must stay */
                    *(UNALIGNED *)(w->dots + k) =
                        FN(choose)(FN(first_lanes)(wh_min64(at + count - k, LANES)), pulls,
                                   FN(load)(w->dots + k));
            }
        }
    }
}

/* Each edge has its target's notes. */
static void FN(weigh_edges)(FN(work) * w)
{
    const plan *p = w->p;
    const int64_t step = p->heads * NOTES;
    const T *all = p->notes;
    for (int64_t first = 0; first < w->count; first += LANES) {
        const T *notes[LANES];
        for (int64_t i = 0; i < LANES; i++) {
            const int64_t k = wh_min64(first + i, w->count - 1);
            notes[i] = all + w->targets[k] * step;
            __builtin_prefetch(all + w->targets[k + AHEAD] * step);
        }
        for (int64_t h = 0; h < p->heads; h++) {
            T own[NOTES][LANES];
#pragma GCC unroll 16
            for (int i = 0; i < LANES; i++)
#pragma GCC unroll 3
                for (int which = 0; which < NOTES; which++)
                    own[which][i] = notes[i][h * NOTES + which];
            const int64_t at = h * w->stride + first;
            const VEC shares = FN(power_at)(w, at, FN(load)(own[LARGEST])) * FN(load)(own[SHARE]);
            *(UNALIGNED *)(w->dots + at) = FN(settle)(w, at, shares, FN(load)(own[PULL]));
        }
    }
}

static void FN(weigh_batch)(FN(work) * w, int64_t begin, int64_t end)
{
    if (w->p->keep)
        FN(load_mask)(w);
    if (w->p->pass == BY_SOURCE)
        FN(weigh_edges)(w);
    else
        FN(weigh_rows)(w, begin, end);
}
