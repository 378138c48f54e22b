#include "ops/math/number_range.h"

#include "ops/ops.h"

#include <math.h>

static bool is_number(const wh_tensor *x)
{
    return x && x->flags & WH_IS_NUMBER && x->storage;
}

static bool is_integer(wh_dtype dtype)
{
    return wh_is_dtype(dtype) && wh_kind_of(dtype) == WH_KIND_INT;
}

#define OUTSIDE " does not fit %s, which holds %" PRId64 " to %" PRId64 "; use a wider dtype"

static wh_status integer_within(int64_t value, int64_t low, int64_t high, wh_dtype dtype)
{
    return value >= low && value <= high
               ? WH_OK
               : wh_fail(WH_ERR_VALUE, "the number %" PRId64 OUTSIDE, value, wh_dtype_name(dtype),
                         wh_dtype_min(dtype), wh_dtype_max(dtype));
}

static wh_status real_fits(double value, wh_dtype dtype)
{
    return trunc(value) >= (double)wh_dtype_min(dtype) && value < (double)wh_dtype_max(dtype) + 1
               ? WH_OK
               : wh_fail(WH_ERR_VALUE, "the number %.17g" OUTSIDE, value, wh_dtype_name(dtype),
                         wh_dtype_min(dtype), wh_dtype_max(dtype));
}

wh_status wh_need_fit(const wh_tensor *number, wh_dtype dtype)
{
    if (!is_number(number) || !wh_is_dtype(dtype) || dtype == WH_BOOL || dtype >= WH_COMPLEX64 ||
        (number->dtype != WH_COMPLEX128 && !is_integer(dtype)))
        return WH_OK;
    WH_TRY(wh_fetch(number));
    if (number->dtype <= WH_INT64)
        return integer_within(wh_first_int(number), wh_dtype_min(dtype), wh_dtype_max(dtype),
                              dtype);
    if (number->dtype != WH_COMPLEX128)
        return real_fits(wh_first_double(number), dtype);
    const double *parts = wh_data(number);
    if (parts[1] != 0)
        return wh_fail(WH_ERR_VALUE, "the number %g%+gj does not fit %s; use a complex dtype",
                       parts[0], parts[1], wh_dtype_name(dtype));
    return is_integer(dtype) ? real_fits(parts[0], dtype) : WH_OK;
}

wh_tensor *wh_as_element(wh_tensor *value, wh_dtype dtype)
{
    return wh_need_fit(value, dtype) ? NULL : wh_as_dtype(value, dtype);
}

/* An out-of-range bound is harmless if it never clips, and so is adding -1 to a uint8. */
static wh_status operand_fits(const wh_prim *prim, int position, int64_t value, wh_dtype dtype)
{
    if (prim == &wh_prim_clip)
        prim = position == 1 ? &wh_prim_maximum : &wh_prim_minimum;
    if (prim == &wh_prim_maximum)
        return integer_within(value, INT64_MIN, wh_dtype_max(dtype), dtype);
    if (prim == &wh_prim_minimum)
        return integer_within(value, wh_dtype_min(dtype), INT64_MAX, dtype);
    if (prim == &wh_prim_add || prim == &wh_prim_subtract || prim == &wh_prim_multiply)
        return integer_within(value, wh_min64(wh_dtype_min(dtype), -wh_dtype_max(dtype)),
                              wh_dtype_max(dtype), dtype);
    if (prim == &wh_prim_where || (prim == &wh_prim_floor_divide && position == 0))
        return integer_within(value, wh_dtype_min(dtype), wh_dtype_max(dtype), dtype);
    return WH_OK;
}

wh_status wh_need_operands_fit(const wh_prim *prim, wh_tensor *const *operands, int count)
{
    for (int i = 0; i < count; i++)
        if (!operands[i] || operands[i]->dtype > WH_INT64)
            return WH_OK;
    wh_dtype dtype = wh_common_dtype(count, operands);
    for (int i = 0; i < count && is_integer(dtype); i++)
        if (is_number(operands[i])) {
            WH_TRY(wh_fetch(operands[i]));
            WH_TRY(operand_fits(prim, i, wh_first_int(operands[i]), dtype));
        }
    return WH_OK;
}

wh_status wh_need_range_fit(const wh_tensor *start, const wh_tensor *step, int64_t count,
                            wh_dtype dtype)
{
    if (count <= 0 || !is_integer(dtype))
        return WH_OK;
    WH_TRY(wh_fetch(start));
    WH_TRY(wh_fetch(step));
    if (start->dtype > WH_INT64 || step->dtype > WH_INT64) {
        double first = wh_first_double(start);
        WH_TRY(real_fits(first, dtype));
        return real_fits(first + (double)(count - 1) * wh_first_double(step), dtype);
    }
    int64_t first = wh_first_int(start);
    int64_t last = WH_WRAP(first, +, WH_WRAP(count - 1, *, wh_first_int(step)));
    WH_TRY(integer_within(first, wh_dtype_min(dtype), wh_dtype_max(dtype), dtype));
    return integer_within(last, wh_dtype_min(dtype), wh_dtype_max(dtype), dtype);
}
