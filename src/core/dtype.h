/* Facts about element types, and the 16-bit floats' conversions. */
#ifndef WH_CORE_DTYPE_H
#define WH_CORE_DTYPE_H

#include "wherry/base.h"

#include <string.h>

enum { WH_DTYPE_COUNT = WH_COMPLEX128 + 1 };

typedef enum { WH_KIND_BOOL, WH_KIND_INT, WH_KIND_FLOAT, WH_KIND_COMPLEX } wh_kind;

static inline bool wh_is_dtype(int64_t value)
{
    return value >= 0 && value < WH_DTYPE_COUNT;
}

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

/* The smallest dtype of the higher kind that holds both. */
wh_dtype wh_promote(wh_dtype a, wh_dtype b);

wh_status wh_check_dtype(int64_t dtype);

static inline uint32_t wh_float_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float wh_bits_float(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline float wh_from_bfloat16(uint16_t half)
{
    return wh_bits_float((uint32_t)half << 16);
}

static inline uint16_t wh_to_bfloat16(float value)
{
    uint32_t bits = wh_float_bits(value);
    uint32_t rounded = bits + 0x7fffU + (bits >> 16 & 1U);
    return (uint16_t)(((bits & 0x7fffffffU) > 0x7f800000U ? bits | 0x400000U : rounded) >> 16);
}

static inline float wh_from_float16(uint16_t half)
{
    uint32_t magnitude = half & 0x7fffU;
    uint32_t bits = (magnitude << 13) + (magnitude >= 0x7c00U ? 224U << 23 : 112U << 23);
    if (magnitude < 0x400U)
        bits = wh_float_bits((float)magnitude * 0x1p-24F);
    return wh_bits_float(bits | (uint32_t)(half & 0x8000U) << 16);
}

static inline uint16_t wh_to_float16(float value)
{
    uint32_t magnitude = wh_float_bits(value) & 0x7fffffffU;
    uint32_t half = (magnitude - (112U << 23) + 0xfffU + (magnitude >> 13 & 1U)) >> 13;
    if (magnitude < 113U << 23) /* subnormal: adding 0.5 rounds at 2^-24 */
        half = wh_float_bits(wh_bits_float(magnitude) + 0.5F) - wh_float_bits(0.5F);
    if (magnitude >= 143U << 23)
        half = magnitude > 0x7f800000U ? 0x7e00U : 0x7c00U;
    return (uint16_t)(half | (wh_float_bits(value) >> 16 & 0x8000U));
}

/* Narrows by rounding to odd, so that a second rounding, to 16 bits, is still correct. */
static inline float wh_narrow_to_odd(double value)
{
    float nearest = (float)value;
    uint32_t bits = wh_float_bits(nearest);
    bool above = nearest > value;
    if (!above && !(nearest < value))
        return nearest;
    return wh_bits_float((bits - (above == (value > 0))) | 1U);
}

#endif
