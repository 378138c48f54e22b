/* Sparse matrices made from their diagonals. */
#include "engine/place.h"
#include "ops/sparse/sparse.h"

static wh_tensor *diagonal_indices(int64_t offset, int64_t length)
{
    wh_tensor *steps =
        wh_arange(wh_scalar_int(0), wh_scalar_int(length), wh_scalar_int(1), WH_INT64);
    wh_tensor *lines[] = {wh_subtract(steps, wh_scalar_int(wh_min64(offset, 0))),
                          wh_add(steps, wh_scalar_int(wh_max64(offset, 0)))};
    return wh_stack(2, lines, 0);
}

static wh_tensor *diags(int count, wh_tensor *const *diagonals, const int64_t *offsets,
                        int64_t rows, int64_t columns, wh_layout layout)
{
    int64_t shape[] = {rows, columns};
    if (wh_need_list(count, diagonals, "diagonals") || wh_need_list(count, offsets, "offsets") ||
        wh_check_shape(2, shape))
        return NULL;
    if (layout != WH_COO && layout != WH_CSR)
        return wh_fail_null(WH_ERR_VALUE, "layout must be COO or CSR, not %d", (int)layout);
    wh_dtype dtype = WH_AUTO;
    for (int i = 0; i < count; i++)
        dtype = wh_promote(dtype, wh_dtype_of(diagonals[i]));
    wh_tensor **indices = wh_scratch(count, 2 * sizeof(wh_tensor *));
    for (int i = 0; indices && i < count; i++) {
        int64_t length =
            wh_min64(rows + wh_min64(offsets[i], 0), columns - wh_max64(offsets[i], 0));
        if (wh_need_dense(diagonals[i], "a diagonal"))
            return NULL;
        if (length < 0 || !wh_broadcasts_to(diagonals[i], 1, &length))
            return wh_fail_null(
                WH_ERR_VALUE, "a diagonal of shape %s does not fit offset %" PRId64 " of shape %s",
                WH_SHAPE(diagonals[i]), offsets[i], wh_sizes_text(2, shape).text);
        indices[i] = diagonal_indices(offsets[i], length);
        indices[count + i] = wh_broadcast(wh_as_dtype(diagonals[i], dtype), 1, &length);
    }
    wh_tensor *x = indices
                       ? wh_coalesced(wh_sparse_coo(wh_concat(count, indices, 1),
                                                    wh_concat(count, indices + count, 0), 2, shape))
                       : NULL;
    return layout == WH_CSR ? wh_to_csr(x) : x;
}

wh_tensor *wh_sparse_diags(int count, wh_tensor *const *diagonals, const int64_t *offsets,
                           int64_t rows, int64_t columns, wh_layout layout)
{
    WH_OPERATION("diags", diags(count, diagonals, offsets, rows, columns, layout));
}

wh_tensor *wh_sparse_eye(int64_t rows, int64_t columns, wh_dtype dtype, wh_layout layout)
{
    WH_CREATION("eye", diags(1, (wh_tensor *[]){wh_full(wh_scalar_int(1), dtype, 0, NULL)},
                             (int64_t[]){0}, rows, columns, layout));
}
