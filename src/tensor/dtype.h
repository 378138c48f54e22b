/* Dtypes: sizes, kinds and promotion. */
#ifndef WH_TENSOR_DTYPE_H
#define WH_TENSOR_DTYPE_H

#include "tensor/half.h"
#include "wherry/base.h"

#include <string.h>

enum { WH_DTYPE_COUNT = WH_COMPLEX128 + 1 };

typedef enum { WH_KIND_BOOL, WH_KIND_INT, WH_KIND_FLOAT, WH_KIND_COMPLEX } wh_kind;

static inline bool wh_is_dtype(int64_t value)
{
    return value >= 0 && value < WH_DTYPE_COUNT;
}

/* For a dtype that has been checked, or WH_AUTO. */
static inline size_t wh_inline_dtype_size(wh_dtype dtype)
{
    static const uint8_t sizes[16] = {1, 1, 1, 2, 4, 8, 2, 2, 4, 8, 8, 16};
    return sizes[(unsigned)dtype % sizeof sizes];
}
#define wh_dtype_size(dtype) wh_inline_dtype_size(dtype)

static inline wh_kind wh_kind_of(wh_dtype dtype)
{
    if (dtype >= WH_FLOAT16)
        return dtype >= WH_COMPLEX64 ? WH_KIND_COMPLEX : WH_KIND_FLOAT;
    return dtype == WH_BOOL ? WH_KIND_BOOL : WH_KIND_INT;
}

static inline bool wh_is_index_dtype(int64_t dtype)
{
    return dtype == WH_INT32 || dtype == WH_INT64;
}

/* Arithmetic happens in five dtypes: int64, float32, float64, complex64 and complex128. */
static inline wh_dtype wh_compute_dtype(wh_dtype dtype)
{
    if (dtype <= WH_INT64)
        return WH_INT64;
    return dtype <= WH_FLOAT32 ? WH_FLOAT32 : dtype;
}

/* The dtype of a complex number's parts; any other dtype itself. */
static inline wh_dtype wh_real_dtype(wh_dtype dtype)
{
    if (dtype < WH_COMPLEX64)
        return dtype;
    return dtype == WH_COMPLEX64 ? WH_FLOAT32 : WH_FLOAT64;
}

/* The range of an integer dtype, or bool. */
static inline int64_t wh_dtype_max(wh_dtype dtype)
{
    static const int64_t highest[] = {
        [WH_BOOL] = 1,          [WH_UINT8] = UINT8_MAX, [WH_INT8] = INT8_MAX,
        [WH_INT16] = INT16_MAX, [WH_INT32] = INT32_MAX, [WH_INT64] = INT64_MAX};
    return highest[dtype];
}

static inline int64_t wh_dtype_min(wh_dtype dtype)
{
    return dtype <= WH_UINT8 ? 0 : -wh_dtype_max(dtype) - 1;
}

/* The smallest dtype of the higher kind that holds both. */
wh_dtype wh_promote(wh_dtype a, wh_dtype b);

wh_status wh_check_dtype(int64_t dtype);

#endif
