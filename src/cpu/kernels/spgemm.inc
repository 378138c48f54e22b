/* With `plain`, the matrix is one block and its columns are narrow. */
WH_INLINE void FN(triples)(const plan *p, int64_t begin, int64_t end, U *restrict line,
                           const int target, const bool plain)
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
            line[wh_index_at(c_cols, c_wide, k) - origin] = target == 2 ? 0 : c[k];
        for (int64_t i = p->a.starts[row], stop = p->a.starts[row + 1]; i < stop; i++) {
            int64_t coming = b_starts[wh_index_at(a_cols, a_wide, i + AHEAD)];
            __builtin_prefetch((const int32_t *)b_cols + coming);
            __builtin_prefetch(b + coming);
            const int64_t *span = b_starts + wh_index_at(a_cols, a_wide, i);
            U factor = target == 0 ? 0 : a[i];
            int64_t to = span[1];
#pragma GCC unroll 2
            for (int64_t j = span[0]; j < to; j++) {
                U *cell = line + (wh_index_at(b_cols, b_wide, j) - origin);
                if (target == 0)
                    factor += b[j] * *cell;
                else if (target == 1)
                    b[j] += factor * *cell;
                else
                    *cell += factor * b[j];
            }
            if (target == 0)
                a[i] = factor;
        }
        for (int64_t k = first; k < last; k++) {
            U *cell = line + (wh_index_at(c_cols, c_wide, k) - origin);
            if (target == 2)
                c[k] = *cell;
            else
                *cell = 0;
        }
    }
}

static void FN(multiply)(void *args, int64_t begin, int64_t end)
{
    (void)end;
    plan *p = args;
    U *line = (U *)p->lines + begin * p->width;
    memset(line, 0, (size_t)p->width * sizeof *line);
    bool plain = p->height == p->a.count && !p->a.wide && !p->b.wide && !p->c.wide;
    int64_t chunks = p->parts == 1 ? 1 : p->parts * CHUNKS_PER_PART;
    for (int64_t chunk = 0; (chunk = p->next_chunk++) < chunks;) {
        int64_t low = wh_rows_split(&p->c, chunk, chunks);
        int64_t high = wh_rows_split(&p->c, chunk + 1, chunks);
        if (plain && p->target == 2)
            FN(triples)(p, low, high, line, 2, true);
        else if (plain)
            FN(triples)(p, low, high, line, p->target == 1, true);
        else
            FN(triples)(p, low, high, line, p->target, false);
    }
}
