/* Work items range over [outer, inner]. */
static void FN(cumsum)(void *args, int64_t begin, int64_t end)
{
    const plan *p = args;
    for (int64_t item = begin; item < end; item++) {
        int64_t at = item / p->inner * p->n * p->inner + item % p->inner;
        ACC total = 0;
        for (int64_t k = 0; k < p->n; k++, at += p->inner) {
            total += (ACC)((const T *)p->in)[at];
            ((T *)p->out)[at] = (T)total;
        }
    }
}
