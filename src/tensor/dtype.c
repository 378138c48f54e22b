#include "tensor/dtype.h"

#include "base/error.h"
#include "base/util.h"

const char *wh_dtype_name(wh_dtype dtype)
{
    static const char *const names[WH_DTYPE_COUNT] = {
        "bool",    "uint8",    "int8",    "int16",   "int32",     "int64",
        "float16", "bfloat16", "float32", "float64", "complex64", "complex128"};
    return wh_is_dtype(dtype) ? names[dtype] : "invalid";
}

size_t(wh_dtype_size)(wh_dtype dtype)
{
    return wh_is_dtype(dtype) ? wh_inline_dtype_size(dtype) : 0;
}

wh_dtype wh_promote(wh_dtype a, wh_dtype b)
{
    wh_dtype low = a < b ? a : b;
    wh_dtype high = a < b ? b : a;
    if (low == WH_UINT8 && high == WH_INT8)
        return WH_INT16;
    if (low == WH_FLOAT16 && high == WH_BFLOAT16)
        return WH_FLOAT32;
    if (low == WH_FLOAT64 && high == WH_COMPLEX64)
        return WH_COMPLEX128;
    return high;
}

wh_status wh_check_dtype(int64_t dtype)
{
    return wh_is_dtype(dtype) ? WH_OK : wh_fail(WH_ERR_TYPE, "%" PRId64 " is not a dtype", dtype);
}
