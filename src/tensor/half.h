/* The 16-bit floats' conversions, in the C that every device compiles. */
#ifndef WH_TENSOR_HALF_H
#define WH_TENSOR_HALF_H

#ifndef WH_ON_DEVICE
#include <stdbool.h>
#include <stdint.h>
#define WH_HAS_DOUBLE 1
#endif

typedef union {
    float value;
    uint32_t bits;
} wh_float_word;

static inline uint32_t wh_float_bits(float value)
{
    wh_float_word word;
    word.value = value;
    return word.bits;
}

static inline float wh_bits_float(uint32_t bits)
{
    wh_float_word word;
    word.bits = bits;
    return word.value;
}

static inline float wh_from_bfloat16(uint16_t narrow)
{
    return wh_bits_float((uint32_t)narrow << 16);
}

static inline uint16_t wh_to_bfloat16(float value)
{
    uint32_t bits = wh_float_bits(value);
    uint32_t rounded = bits + 0x7fffU + (bits >> 16 & 1U);
    return (uint16_t)(((bits & 0x7fffffffU) > 0x7f800000U ? bits | 0x400000U : rounded) >> 16);
}

static inline float wh_from_float16(uint16_t narrow)
{
    uint32_t magnitude = narrow & 0x7fffU;
    uint32_t bits = (magnitude << 13) + (magnitude >= 0x7c00U ? 224U << 23 : 112U << 23);
    if (magnitude < 0x400U)
        bits = wh_float_bits((float)magnitude * 0x1p-24F);
    return wh_bits_float(bits | (uint32_t)(narrow & 0x8000U) << 16);
}

static inline uint16_t wh_to_float16(float value)
{
    uint32_t magnitude = wh_float_bits(value) & 0x7fffffffU;
    uint32_t narrow = (magnitude - (112U << 23) + 0xfffU + (magnitude >> 13 & 1U)) >> 13;
    if (magnitude < 113U << 23) /* subnormal: adding 0.5 rounds at 2^-24 */
        narrow = wh_float_bits(wh_bits_float(magnitude) + 0.5F) - wh_float_bits(0.5F);
    if (magnitude >= 143U << 23)
        narrow = magnitude > 0x7f800000U ? 0x7e00U : 0x7c00U;
    return (uint16_t)(narrow | (wh_float_bits(value) >> 16 & 0x8000U));
}

#if WH_HAS_DOUBLE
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

#endif
