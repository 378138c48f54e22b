/* CSR from the sorted rows of the entries: the row pointers, and the columns in that order. Or,
 * with `expands`, each entry's row from the pointers. */
KERNEL(wh_compress_arguments, BUFFER(out) BUFFER(cols_out) BUFFER(rows) BUFFER(cols) BUFFER(order))
{
    if (p.expands) {
        const int64_t row = search(AT(const int64_t, rows), 1, p.rows, ITEM, true) - 1;
        if (ITEM < p.nnz)
            AT(int32_t, out)[ITEM] = (int32_t)row;
        return;
    }
    if (p.has_order && ITEM < p.nnz)
        AT(int32_t, cols_out)[ITEM] = AT(const int32_t, cols)[AT(const int32_t, order)[ITEM]];
    if (ITEM > p.rows)
        return;
    int64_t low = 0;
    for (int64_t high = p.nnz; low < high;) {
        int64_t middle = (low + high) >> 1;
        if (AT(const int32_t, rows)[middle] < ITEM)
            low = middle + 1;
        else
            high = middle;
    }
    AT(int64_t, out)[ITEM] = low;
}
