#include "core/dtype.h"

#include "core/error.h"
#include "core/util.h"

static const struct {
    const char *name;
    size_t size;
} facts[WH_DTYPE_COUNT] = {
    {"bool", 1},    {"uint8", 1},   {"int8", 1},      {"int16", 2},
    {"int32", 4},   {"int64", 8},   {"float16", 2},   {"bfloat16", 2},
    {"float32", 4}, {"float64", 8}, {"complex64", 8}, {"complex128", 16},
};

const char *wh_dtype_name(wh_dtype dtype)
{
    return wh_is_dtype(dtype) ? facts[dtype].name : "invalid";
}

size_t wh_dtype_size(wh_dtype dtype)
{
    return wh_is_dtype(dtype) ? facts[dtype].size : 0;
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
