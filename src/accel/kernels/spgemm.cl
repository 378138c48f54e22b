/* The values of a sparse product C = AB, or of a factor's gradient. A thread owns one entry of the
 * result. It walks one line of a second pattern, and looks each step up in a row of the third:
 *   for C(i, j): row i of A, and B(step, j);
 *   for A(i, k): row k of B, and C(i, step);
 *   for B(k, j): column k of A, and C(step, j). */
KERNEL(wh_spgemm_arguments, BUFFER(out) BUFFER(rows) BUFFER(cols) BUFFER(walked_starts)
                                BUFFER(walked_cols) BUFFER(walked_order) BUFFER(walked)
                                    BUFFER(sought_starts) BUFFER(sought_cols) BUFFER(sought))
{
    if (ITEM >= p.count)
        return;
    const int32_t row = AT(const int32_t, rows)[ITEM];
    const int32_t column = AT(const int32_t, cols)[ITEM];
    GLOBAL const int64_t *span = AT(const int64_t, walked_starts) + (p.target == 0 ? column : row);
    GLOBAL const int32_t *sought_cols = AT(const int32_t, sought_cols);
    T sum = pair(0, 0);
    T lost = pair(0, 0);
    for (int64_t k = span[0]; k < span[1]; k++) {
        int32_t step = AT(const int32_t, walked_cols)[k];
        int32_t wanted = p.target == 0 ? step : column;
        GLOBAL const int64_t *range =
            AT(const int64_t, sought_starts) + (p.target == 0 ? row : step);
        int64_t low = range[0];
        for (int64_t high = range[1]; low < high;) {
            int64_t middle = (low + high) >> 1;
            if (sought_cols[middle] < wanted)
                low = middle + 1;
            else
                high = middle;
        }
        if (low == range[1] || sought_cols[low] != wanted)
            continue;
        T a = AT(const T, walked)[p.has_order ? AT(const int32_t, walked_order)[k] : k];
        T b = AT(const T, sought)[low];
        sum = span[1] - span[0] > WH_PLAIN_TERMS ? kahan_add(sum, multiply(a, b), &lost)
                                                 : add_product(sum, a, b);
    }
    AT(T, out)[ITEM] = sum;
}
