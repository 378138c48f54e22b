/* Making tensors, and moving data in and out of them. */
#include "engine/inplace.h"
#include "engine/place.h"
#include "engine/program.h"
#include "engine/tape.h"
#include "engine/transfer.h"
#include "ops/math/number_range.h"
#include "ops/sparse/sparse.h"

#include <math.h>

static wh_tensor *from_data(const void *data, wh_dtype dtype, int rank, const int64_t *shape)
{
    wh_tensor *x = wh_adopt(
        wh_tensor_new_on(wh_current_program() ? NULL : wh_ambient_place(), dtype, rank, shape));
    return x && wh_copy_in(x, data) == WH_OK ? wh_constant(x) : NULL;
}

wh_tensor *wh_from_data(const void *data, wh_dtype dtype, int rank, const int64_t *shape)
{
    WH_CREATION("to_tensor", from_data(data, dtype, rank, shape));
}

static wh_status to_data(wh_tensor *x, void *data, size_t bytes)
{
    WH_TRY(wh_need_data(x, "the tensor"));
    size_t needed = (size_t)wh_elements(x) * wh_dtype_size(x->dtype);
    if (bytes != needed)
        return wh_fail(WH_ERR_VALUE, "the tensor has %zu bytes, not %zu", needed, bytes);
    return wh_copy_out(x, data);
}

wh_status wh_to_data(wh_tensor *x, void *data, size_t bytes)
{
    WH_PROCEDURE("to_data", to_data(x, data, bytes));
}

static wh_status need_real_number(wh_tensor *x, const char *name)
{
    WH_TRY(wh_need_data(x, name));
    WH_TRY(wh_need_one_element(x, name));
    return wh_need_real(x, name);
}

static wh_status item(wh_tensor *x, double *value)
{
    WH_TRY(need_real_number(x, "the tensor"));
    if (!value)
        return wh_fail(WH_ERR_VALUE, "value is NULL");
    _Alignas(16) char element[16];
    WH_TRY(wh_copy_out(x, element));
    *value = wh_first_double(WH_AROUND(x->dtype, element));
    return WH_OK;
}

wh_status wh_item(wh_tensor *x, double *value)
{
    WH_PROCEDURE("item", item(x, value));
}

static wh_tensor *number(wh_dtype dtype, const void *value)
{
    wh_tensor *x = wh_tensor_new(dtype, 0, NULL);
    if (x) {
        memcpy(x->storage->data, value, wh_dtype_size(dtype));
        x->flags = WH_IS_NUMBER;
    }
    return wh_adopt(x);
}

wh_tensor *wh_scalar(double value)
{
    return number(WH_FLOAT64, &value);
}

wh_tensor *wh_scalar_int(int64_t value)
{
    return number(WH_INT64, &value);
}

wh_tensor *wh_scalar_bool(bool value)
{
    return number(WH_BOOL, &(uint8_t){value});
}

wh_tensor *wh_scalar_complex(double real, double imag)
{
    return number(WH_COMPLEX128, (double[]){real, imag});
}

static wh_dtype or_else(wh_dtype dtype, wh_dtype fallback)
{
    return dtype == WH_AUTO ? fallback : dtype;
}

static wh_tensor *fill_value(wh_tensor *value, wh_dtype dtype)
{
    if (wh_need_one_element(value, "the fill value"))
        return NULL;
    return wh_as_element(value->rank ? wh_reshape(value, 0, NULL) : value, dtype);
}

static wh_tensor *full(wh_tensor *value, wh_dtype dtype, int rank, const int64_t *shape)
{
    return wh_check_shape(rank, shape)
               ? NULL
               : wh_expand(fill_value(value, or_else(dtype, WH_FLOAT32)), rank, shape);
}

wh_tensor *wh_full(wh_tensor *value, wh_dtype dtype, int rank, const int64_t *shape)
{
    WH_CREATION("full", full(value, dtype, rank, shape));
}

wh_tensor *wh_zeros(wh_dtype dtype, int rank, const int64_t *shape)
{
    WH_CREATION("zeros", full(wh_scalar_int(0), dtype, rank, shape));
}

static wh_tensor *full_like(wh_tensor *x, wh_tensor *value, wh_dtype dtype)
{
    x = wh_coalesced(x);
    if (!x)
        return NULL;
    value = fill_value(value, or_else(dtype, x->dtype));
    return wh_with_new_values(x, wh_clone(wh_broadcast_like(value, wh_values_of(x))));
}

wh_tensor *wh_sparse_full_like(wh_tensor *x, wh_tensor *value, wh_dtype dtype)
{
    WH_OPERATION("full_like", full_like(x, value, dtype));
}

static wh_status need_zero_fill(const wh_tensor *x, const wh_tensor *value)
{
    if (!x || !value || !wh_is_sparse(x) || wh_is_zero(value))
        return WH_OK;
    return wh_fail(
        WH_ERR_VALUE,
        "sparse x, of shape %s, would be dense if it were filled with anything but the "
        "number 0; use to_dense(), or for the stored values sparse.full_like or values().fill_",
        WH_SHAPE(x));
}

wh_tensor *wh_full_like(wh_tensor *x, wh_tensor *value, wh_dtype dtype)
{
    WH_OPERATION("full_like", need_zero_fill(x, value) ? NULL : full_like(x, value, dtype));
}

/* The pattern stays, so the source must store nothing outside it. */
static wh_status assign_sparse(wh_tensor *x, wh_tensor *source)
{
    if (!wh_is_sparse(source))
        return wh_fail(WH_ERR_TYPE,
                       "the value must be sparse, as x is, but is a dense tensor of shape %s; use "
                       "mask_as to give it the entries of x",
                       WH_SHAPE(source));
    const wh_pattern *own = x->structure->pattern;
    const wh_pattern *given = source->structure->pattern;
    if (!own || !given || !wh_same_shape(x, source) || !wh_same_pattern(own, given))
        return wh_fail(WH_ERR_VALUE,
                       "a sparse value must have the very entries of x, of shape %s; use mask_as "
                       "to give it those",
                       WH_SHAPE(x));
    return source->dtype == x->dtype || wh_is_coalesced(source)
               ? wh_write_values(x, wh_as_dtype(source->values, x->dtype))
               : wh_replace(x, wh_cast(source, x->dtype));
}

static wh_status assign(wh_tensor *x, wh_tensor *source)
{
    if (!x || !source)
        return wh_failure();
    if (wh_is_sparse(x))
        return assign_sparse(x, source);
    WH_TRY(wh_need_dense(source, "the value"));
    return wh_write_back(x, wh_broadcast_like(wh_as_element(source, x->dtype), x));
}

wh_status wh_assign(wh_tensor *x, wh_tensor *source)
{
    WH_PROCEDURE("assign", assign(x, source));
}

static bool are_integers(wh_tensor *const *bounds)
{
    return bounds[0]->dtype <= WH_INT64 && bounds[1]->dtype <= WH_INT64 &&
           bounds[2]->dtype <= WH_INT64;
}

static wh_status infer_arange(wh_call *call)
{
    static const char *const names[] = {"start", "step", "end"};
    WH_TRY(wh_check_dtype(call->attr[0]));
    int64_t count = WH_UNKNOWN;
    wh_tensor_set_shape(call->out[0], (wh_dtype)call->attr[0], 1, &count);
    double v[3];
    for (int i = 0; i < 3; i++) {
        if (call->in[i]->identity)
            return wh_need_one_element(call->in[i], names[i]);
        WH_TRY(need_real_number(call->in[i], names[i]));
        WH_TRY(wh_fetch(call->in[i]));
        v[i] = wh_first_double(call->in[i]);
    }
    double steps = ceil((v[2] - v[0]) / v[1]);
    if (v[1] == 0 || !(steps < 0x1p59))
        return wh_fail(WH_ERR_VALUE, "cannot count from start %g to end %g by step %g", v[0], v[2],
                       v[1]);
    count = steps > 0 ? (int64_t)steps : 0;
    if (are_integers(call->in)) {
        __extension__ __int128 span =
            (__int128)wh_first_int(call->in[2]) - wh_first_int(call->in[0]);
        int64_t step = wh_first_int(call->in[1]);
        count =
            span != 0 && (span > 0) == (step > 0) ? (int64_t)(span / step + (span % step != 0)) : 0;
    }
    call->out[0]->shape[0] = count;
    return WH_OK;
}

/* Saved: `arange` | start, step, end | dtype | */
WH_PRIMITIVE(arange, .inputs = 3, .attrs = 1, .infer = infer_arange, .kernel = WH_KERNEL_arange);

static wh_tensor *arange(wh_tensor *start, wh_tensor *end, wh_tensor *step, wh_dtype dtype)
{
    const wh_op *op = WH_OP(arange, WH_IN(start, step, end), WH_ATTR(dtype));
    wh_tensor out = {0};
    return wh_infer(op, &out) || wh_need_range_fit(start, step, out.shape[0], dtype) ? NULL
                                                                                     : wh_apply(op);
}

wh_tensor *wh_arange(wh_tensor *start, wh_tensor *end, wh_tensor *step, wh_dtype dtype)
{
    bool integers = start && end && step && are_integers((wh_tensor *[]){start, end, step});
    WH_CREATION("arange",
                arange(start, end, step, or_else(dtype, integers ? WH_INT64 : WH_FLOAT32)));
}

wh_tensor *wh_on_device_of(wh_tensor *number, const wh_tensor *like)
{
    wh_tensor *x = like ? WH_APPLY(cast, WH_IN(number), WH_ATTR(wh_dtype_of(number))) : NULL;
    if (x && !x->identity)
        x->place = wh_tracked(like)->place;
    return x;
}

wh_tensor *wh_iota(wh_tensor *end, const wh_tensor *like)
{
    return wh_arange(wh_on_device_of(wh_scalar_int(0), like), end, wh_scalar_int(1), WH_INT64);
}
