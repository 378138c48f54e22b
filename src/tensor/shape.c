#include "tensor/shape.h"

#include "base/error.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

int64_t wh_new_symbol(void)
{
    static _Atomic int64_t last = WH_UNKNOWN;
    return --last;
}

bool wh_shapes_may_equal(int rank, const int64_t *a, const int64_t *b)
{
    for (int d = 0; d < rank; d++)
        if (!wh_may_equal(a[d], b[d]))
            return false;
    return true;
}

int64_t wh_unusual_product(int count, const int64_t *sizes)
{
    int64_t product = 1;
    for (int d = 0; d < count; d++) {
        if (sizes[d] == 0)
            return 0;
        if (product == 1)
            product = sizes[d];
        else if (sizes[d] != 1 && (product < 0 || sizes[d] < 0 ||
                                   __builtin_mul_overflow(product, sizes[d], &product)))
            product = WH_UNKNOWN;
    }
    return product;
}

wh_status wh_check_rank(int64_t rank)
{
    if (rank < 0 || rank > WH_MAX_RANK)
        return wh_fail(WH_ERR_VALUE, "a tensor has from 0 to %d axes, not %" PRId64, WH_MAX_RANK,
                       rank);
    return WH_OK;
}

wh_status wh_check_shape(int rank, const int64_t *shape)
{
    WH_TRY(wh_check_rank(rank));
    if (rank > 0 && !shape)
        return wh_fail(WH_ERR_VALUE, "shape is NULL");
    for (int d = 0; d < rank; d++)
        if (shape[d] < 0)
            return wh_fail(WH_ERR_VALUE, "shape %s has a negative size",
                           wh_numbers_text(rank, shape).text);
    return WH_OK;
}

wh_status wh_check_dense_size(int rank, const int64_t *shape)
{
    int64_t bytes = 16;
    for (int d = 0; d < rank; d++)
        if (shape[d] > 0 && __builtin_mul_overflow(bytes, shape[d], &bytes))
            return wh_fail(
                WH_ERR_VALUE,
                "shape %s is too large for a dense tensor, which has fewer than 2^59 elements",
                wh_sizes_text(rank, shape).text);
    return WH_OK;
}

wh_status wh_wrap_axis(int64_t *axis, int rank, const char *name)
{
    if (*axis < -rank || *axis >= rank)
        return wh_fail(WH_ERR_INDEX, "%s %" PRId64 " is out of the range [%d, %d)", name, *axis,
                       -rank, rank);
    *axis += *axis < 0 ? rank : 0;
    return WH_OK;
}

wh_status wh_axis_mask(int count, const int64_t *axes, int rank, int64_t *mask)
{
    if (count < 0 || (count > 0 && !axes))
        return wh_fail(WH_ERR_VALUE, "the list of %d axes is missing", count);
    *mask = count ? 0 : (1 << rank) - 1;
    for (int i = 0; i < count; i++) {
        int64_t axis = axes[i];
        /* As in Paddle, a 0-D tensor accepts axes 0 and -1. */
        WH_TRY(wh_wrap_axis(&axis, rank ? rank : 1, "axis"));
        if (*mask >> axis & 1)
            return wh_fail(WH_ERR_VALUE, "axis %" PRId64 " is given twice", axis);
        *mask |= (int64_t)(rank > 0) << axis;
    }
    return WH_OK;
}

bool wh_broadcast_shape(int *rank, int64_t *shape, int other_rank, const int64_t *other)
{
    int extra = other_rank - *rank;
    if (extra > 0) {
        memmove(shape + extra, shape, (size_t)*rank * sizeof *shape);
        for (int d = 0; d < extra; d++)
            shape[d] = 1;
        *rank = other_rank;
    }
    int64_t *tail = shape + (*rank - other_rank);
    for (int d = 0; d < other_rank; d++) {
        if (other[d] == 1 || other[d] == tail[d])
            continue;
        if (tail[d] == 1 || (tail[d] < 0 && other[d] >= 0))
            tail[d] = other[d];
        else if (tail[d] < 0)
            tail[d] = WH_UNKNOWN;
        else if (other[d] >= 0)
            return false;
    }
    return true;
}

wh_text wh_numbers_text(int count, const int64_t *numbers)
{
    wh_text result = {"["};
    char *end = result.text + 1;
    for (int d = 0; d < count && d < WH_MAX_RANK; d++)
        end += snprintf(end, 23, "%s%" PRId64, d ? ", " : "", numbers[d]);
    (void)snprintf(end, 7, count > WH_MAX_RANK ? ", ...]" : "]");
    return result;
}

wh_text wh_sizes_text(int rank, const int64_t *sizes)
{
    int64_t shown[WH_MAX_RANK] = {0};
    for (int d = 0; d < rank && d < WH_MAX_RANK; d++)
        shown[d] = wh_max64(sizes[d], WH_UNKNOWN);
    return wh_numbers_text(rank, shown);
}
