WH_INLINE void FN(triples)(const plan *p, int64_t begin, int64_t end, int64_t *slots,
                           const int target)
{
    T *a = p->values[0];
    T *b = p->values[1];
    T *c = p->values[2];
    const wh_rows *a_rows = p->rows[0];
    for (int64_t row = begin; row < end; row++) {
        int64_t first = p->rows[2]->starts[row];
        for (int64_t k = first; k < p->rows[2]->starts[row + 1]; k++)
            slots[p->c_cols[k]] = k;
        for (int64_t i = a_rows->starts[row]; i < a_rows->starts[row + 1]; i++) {
            const int64_t *span = p->rows[1]->starts + wh_index_at(a_rows->cols, a_rows->wide, i);
            for (int64_t j = span[0], stop = span[1]; j < stop; j++) {
                int64_t k = slots[p->b_cols[j]];
                if (k < first)
                    continue;
                if (target == 0)
                    a[i] = (T)((U)a[i] + (U)b[j] * (U)c[k]);
                else if (target == 1)
                    b[j] = (T)((U)b[j] + (U)a[i] * (U)c[k]);
                else
                    c[k] = (T)((U)c[k] + (U)a[i] * (U)b[j]);
            }
        }
    }
}

static void FN(multiply)(void *args, int64_t begin, int64_t end)
{
    const plan *p = args;
    int64_t *slots = p->slots + begin * p->width;
    memset(slots, -1, (size_t)p->width * sizeof *slots);
    begin = wh_rows_split(p->rows[0], begin, p->parts);
    end = wh_rows_split(p->rows[0], end, p->parts);
    if (p->target == 2)
        FN(triples)(p, begin, end, slots, 2);
    else
        FN(triples)(p, begin, end, slots, p->target);
}
