/* The steps of attention on the edges' features. Their product with the weight is the shift. */

static FN(rows) FN(shifted_rows)(FN(work) * w, FN(rows) plain, const T *shift, T *to, int64_t count)
{
    const int64_t step = w->p->keys.step;
    for (int64_t k = 0; k < count; k++) {
        const T *from = plain.base + plain.index[k] * step;
        for (int64_t j = 0; j < step; j++)
            to[k * step + j] = from[j] + shift[k * step + j];
    }
    return (FN(rows)){to, w->in_turn};
}

/* Points the present piece at copies of its keys, and perhaps values, with the shifts added. */
static void FN(shift_piece)(FN(work) * w, int64_t at, int64_t count)
{
    const plan *p = w->p;
    const int64_t step = p->keys.step;
    for (int64_t k = 0; k < count; k++)
        memcpy(w->gathered + k * p->depth, (const T *)p->features + w->entries[at + k] * p->depth,
               (size_t)p->depth * sizeof(T));
    const product shift = {{(char *)w->gathered, p->depth, 1},
                           {p->feature_weight, step, 1},
                           (char *)w->shifted,
                           count,
                           step,
                           p->depth,
                           step};
    K(multiply_block)(&shift, p->dtype);
    if (p->score == WH_SCORE_DOT)
        w->values = FN(shifted_rows)(w, w->values, w->shifted, w->shifted + PIECE * step, count);
    w->keys = FN(shifted_rows)(w, w->keys, w->shifted, w->shifted, count);
}

/* The gradient in edge k's shift, for one head. */
WH_INLINE void FN(shift_gradient)(const FN(work) * w, int64_t at, int64_t k, int64_t h,
                                  T *restrict to)
{
    const plan *p = w->p;
    const int64_t step = p->keys.step, width = p->keys.width;
    const T *query = w->queries.base + w->queries.index[k] * step + h * width;
    const T pull = w->dots[(at + k) * p->heads + h];
    if (p->score == WH_SCORE_DOT) {
        const T *g = w->pulls.base + w->pulls.index[k] * step + h * width;
        const T share = w->shares[(at + k) * p->heads + h];
        for (int64_t j = 0; j < width; j++)
            to[j] = pull * query[j] + share * g[j];
    } else if (p->score == WH_SCORE_GATV2) {
        const T *key = w->keys.base + k * step + h * width;
        const T *weight = (const T *)p->weight + h * width;
        const T low = pull * (T)p->slope;
        for (int64_t j = 0; j < width; j++)
            to[j] = (query[j] + key[j] > 0 ? pull : low) * weight[j];
    } else {
        *to = pull;
    }
}

/* The present piece's gradients in its features, or its share of that in their weight. */
static void FN(through_features)(FN(work) * w, int64_t at, int64_t count)
{
    const plan *p = w->p;
    const int64_t step = p->keys.step, depth = p->depth;
    T *shifts = w->shifted + 2 * (int64_t)PIECE * step;
    for (int64_t k = 0; k < count; k++)
        for (int64_t h = 0; h < p->heads; h++)
            FN(shift_gradient)(w, at, k, h, shifts + k * step + h * p->keys.width);
    const matrix by_edge = {(char *)shifts, step, 1};
    if (p->features_out) {
        const product g = {
            by_edge, {p->feature_weight, 1, step}, (char *)w->product, count, depth, step, depth};
        K(multiply_block)(&g, p->dtype);
        for (int64_t k = 0; k < count; k++)
            memcpy((T *)p->features_out + w->entries[at + k] * depth, w->product + k * depth,
                   (size_t)depth * sizeof(T));
        return;
    }
    const product g = {
        {(char *)w->gathered, 1, depth}, by_edge, (char *)w->product, depth, step, count, step};
    K(multiply_block)(&g, p->dtype);
    for (int64_t i = 0; i < depth * step; i++)
        w->part[step + i] += w->product[i];
}
