#include "tensor/device.h"

const wh_device wh_host = {.name = "cpu"};

wh_status wh_need_dtype_on(const wh_device *accelerator, wh_dtype dtype)
{
    if (accelerator->has_float64 || wh_real_dtype(dtype) != WH_FLOAT64)
        return WH_OK;
    return wh_fail(WH_ERR_UNSUPPORTED,
                   "%s has no double precision, so it cannot work with %s; cast to %s first",
                   accelerator->name, wh_dtype_name(dtype),
                   dtype == WH_FLOAT64 ? "float32" : "complex64");
}

int64_t wh_first_int(const wh_tensor *x)
{
    const void *data = wh_data(x);
    switch (x->dtype) {
    case WH_BOOL:
    case WH_UINT8:
        return *(const uint8_t *)data;
    case WH_INT8:
        return *(const int8_t *)data;
    case WH_INT16:
        return *(const int16_t *)data;
    default:
        return wh_index_at(data, x->dtype == WH_INT64, 0);
    }
}

double wh_first_double(const wh_tensor *x)
{
    const void *data = wh_data(x);
    switch (wh_real_dtype(x->dtype)) {
    case WH_FLOAT16:
        return wh_from_float16(*(const uint16_t *)data);
    case WH_BFLOAT16:
        return wh_from_bfloat16(*(const uint16_t *)data);
    case WH_FLOAT32:
        return *(const float *)data;
    case WH_FLOAT64:
        return *(const double *)data;
    default:
        return (double)wh_first_int(x);
    }
}

wh_status wh_fail_index(int64_t index, int64_t axis, int64_t size)
{
    return wh_fail(WH_ERR_INDEX,
                   "index %" PRId64 " is out of range for axis %" PRId64 " of size %" PRId64, index,
                   axis, size);
}

wh_status wh_fail_division(void)
{
    return wh_fail(WH_ERR_VALUE, "y holds 0, and integers cannot be divided by it");
}
