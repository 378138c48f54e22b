#include "io/formats/entries.h"

#include "base/sort.h"
#include "engine/place.h"
#include "engine/transfer.h"
#include "tensor/scope.h"
#include "wherry/sparse.h"

wh_status wh_entries_new(int64_t count, wh_dtype dtype, wh_entries *entries)
{
    wh_tensor *indices = wh_adopt(wh_tensor_new(WH_INT64, 2, (int64_t[]){2, count}));
    wh_tensor *values = indices ? wh_adopt(wh_tensor_new(dtype, 1, &count)) : NULL;
    if (!values)
        return wh_failure();
    int64_t *rows = wh_data(indices);
    *entries = (wh_entries){indices, values, count, rows, rows + count, wh_data(values)};
    return WH_OK;
}

bool wh_uses_both_triangles(const wh_entries *entries)
{
    int64_t above = 0;
    int64_t below = 0;
    for (int64_t k = 0; k < entries->count; k++) {
        above |= entries->rows[k] - entries->cols[k];
        below |= entries->cols[k] - entries->rows[k];
    }
    return above < 0 && below < 0;
}

const int64_t *wh_order_with_mirrors(const wh_entries *entries, int64_t side)
{
    int64_t count = entries->count;
    int64_t *order = wh_scratch(count, 3 * sizeof *order);
    if (!order)
        return NULL;
    int64_t *larger = order + count;
    int64_t *smaller = larger + count;
    for (int64_t k = 0; k < count; k++) {
        larger[k] = wh_max64(entries->rows[k], entries->cols[k]);
        smaller[k] = wh_min64(entries->rows[k], entries->cols[k]);
    }
    const int64_t *axes[] = {larger, smaller};
    return wh_sort_points(2, axes, (int64_t[]){side, side}, count, order) == WH_OK ? order : NULL;
}

wh_tensor *wh_vector_of(const void *data, wh_dtype dtype, int64_t count)
{
    wh_tensor *x = wh_adopt(wh_tensor_new(dtype, 1, &count));
    if (x && count)
        memcpy(wh_data(x), data, (size_t)count * wh_dtype_size(dtype));
    return x;
}

wh_tensor *wh_placed(wh_tensor *x)
{
    const wh_device *place = wh_ambient_place() || !x ? wh_ambient_place() : wh_default_place();
    return place ? wh_moved_to(x, place) : NULL;
}

wh_tensor *wh_entries_to_matrix(const wh_entries *entries, wh_dtype dtype, const int64_t *shape)
{
    wh_tensor *values = entries->values;
    if (wh_dtype_of(values) != dtype)
        values = wh_cast(values, dtype);
    return wh_placed(wh_sparse_coo(entries->indices, values, 2, shape));
}
