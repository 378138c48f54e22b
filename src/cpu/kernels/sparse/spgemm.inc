/* With `plain`, the matrix is one block and its column indices are int32. With `widened`, the sums
 * are held in ACC: those of C in the line `totals`, and those of B in the array of that name. */
WH_INLINE void FN(triples)(const plan *p, int64_t begin, int64_t end, U *restrict line,
                           ACC *restrict totals, const int target, const bool plain,
                           const bool widened)
{
    U *restrict a = p->values[0];
    U *restrict b = p->values[1];
    U *restrict c = p->values[2];
    const int64_t *b_starts = p->b.starts;
    const void *a_cols = p->a.cols;
    const void *b_cols = p->b.cols;
    const void *c_cols = p->c.cols;
    bool a_wide = !plain && p->a.wide;
    bool b_wide = !plain && p->b.wide;
    bool c_wide = !plain && p->c.wide;
    for (int64_t row = begin; row < end; row++) {
        int64_t origin = plain ? 0 : row / p->height * p->width;
        int64_t first = p->c.starts[row];
        int64_t last = p->c.starts[row + 1];
        for (int64_t k = first; k < last; k++)
            if (widened && target == 2)
                totals[wh_index_at(c_cols, c_wide, k) - origin] = 0;
            else
                line[wh_index_at(c_cols, c_wide, k) - origin] = target == 2 ? 0 : c[k];
        for (int64_t i = p->a.starts[row], stop = p->a.starts[row + 1]; i < stop; i++) {
            int64_t coming = b_starts[wh_index_at(a_cols, a_wide, i + AHEAD)];
            __builtin_prefetch((const int32_t *)b_cols + coming);
            __builtin_prefetch(b + coming);
            const int64_t *span = b_starts + wh_index_at(a_cols, a_wide, i);
            U factor = target == 0 ? 0 : a[i];
            ACC total = 0;
            int64_t to = span[1];
#pragma GCC unroll 2
            for (int64_t j = span[0]; j < to; j++) {
                U *cell = line + (wh_index_at(b_cols, b_wide, j) - origin);
                if (widened && target == 0)
                    total += b[j] * *cell;
                else if (widened && target == 1)
                    totals[j] += factor * *cell;
                else if (widened)
                    totals[wh_index_at(b_cols, b_wide, j) - origin] += factor * b[j];
                else if (target == 0)
                    factor += b[j] * *cell;
                else if (target == 1)
                    b[j] += factor * *cell;
                else
                    *cell += factor * b[j];
            }
            if (target == 0)
                a[i] = widened ? (U)total : factor;
        }
        for (int64_t k = first; k < last; k++) {
            int64_t column = wh_index_at(c_cols, c_wide, k) - origin;
            if (target == 2)
                c[k] = widened ? (U)totals[column] : line[column];
            else
                line[column] = 0;
        }
    }
}

static void FN(short_sums)(const plan *p, int64_t begin, int64_t end, U *line)
{
    if (p->plain && p->target == 2)
        FN(triples)(p, begin, end, line, NULL, 2, true, false);
    else if (p->plain)
        FN(triples)(p, begin, end, line, NULL, p->target == 1, true, false);
    else
        FN(triples)(p, begin, end, line, NULL, p->target, false, false);
}

static void FN(long_sums)(const plan *p, int64_t begin, int64_t end, U *line, ACC *totals)
{
    if (p->plain && p->target == 2)
        FN(triples)(p, begin, end, line, totals, 2, true, true);
    else if (p->plain)
        FN(triples)(p, begin, end, line, totals, p->target == 1, true, true);
    else
        FN(triples)(p, begin, end, line, totals, p->target, false, true);
}

static void FN(multiply)(void *args, int64_t begin, int64_t end)
{
    (void)end;
    plan *p = args;
    U *line = (U *)p->lines + begin * p->width;
    ACC *totals = p->totals ? (ACC *)p->totals + begin * p->width : NULL;
    /* The dtypes that are their own ACC need no copy of long_sums. */
    const bool has_long_sums = sizeof(ACC) > sizeof(U) && p->has_long_sums;
    memset(line, 0, (size_t)p->width * sizeof *line);
    int64_t chunks = p->parts == 1 ? 1 : p->parts * CHUNKS_PER_PART;
    for (int64_t chunk = 0; (chunk = p->next_chunk++) < chunks;) {
        int64_t high = wh_csr_split(&p->c, chunk + 1, chunks);
        for (int64_t low = wh_csr_split(&p->c, chunk, chunks); low < high;) {
            /* A factor's gradient takes long sums in every row, or in none. */
            int64_t first = !has_long_sums   ? high
                            : p->target == 2 ? wh_next_long_row(&p->a, low, high)
                                             : low;
            FN(short_sums)(p, low, first, line);
            low = p->target == 2 ? wh_min64(first + 1, high) : high;
            if (has_long_sums)
                FN(long_sums)(p, first, low, line, totals);
        }
    }
    for (int64_t j = 0; totals && p->target == 1 && j < p->b.starts[p->b.count]; j++)
        ((U *)p->values[1])[j] = (U)totals[j];
}
