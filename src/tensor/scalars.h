/* The functions that formulas and casts call, in the C that every device compiles. */
#ifndef WH_TENSOR_SCALARS_H
#define WH_TENSOR_SCALARS_H

#ifndef WH_ON_DEVICE
#include "base/util.h"
#include "tensor/elementwise.h"

#include <math.h>

typedef double wh_wide; /* the widest real type that the device has */
#endif

static inline int64_t integer_power(int64_t base, int64_t exponent)
{
    if (exponent < 0 && base != 1 && base != -1)
        return 0;
    int64_t result = 1;
    for (uint64_t bits = (uint64_t)exponent; bits; bits >>= 1) {
        result = bits & 1 ? WH_WRAP(result, *, base) : result;
        base = WH_WRAP(base, *, base);
    }
    return result;
}

/* As in Python, the quotient rounds down and the remainder has the divisor's sign. */
static inline int64_t integer_remainder(int64_t a, int64_t b)
{
    int64_t rest = b == -1 ? 0 : a % b;
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

static inline int64_t integer_quotient(int64_t a, int64_t b)
{
    return b == -1 ? WH_WRAP(0, -, a) : a / b - (a % b != 0 && (a < 0) != (b < 0));
}

static inline wh_wide real_remainder(wh_wide a, wh_wide b)
{
    wh_wide rest = fmod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

static inline wh_wide real_quotient(wh_wide a, wh_wide b)
{
    if (b == 0)
        return a / b;
    wh_wide rest = fmod(a, b);
    return rint((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0));
}

WH_INLINE int64_t saturate(wh_wide value, int64_t low, int64_t high)
{
    if (value > (wh_wide)low)
        return value < (wh_wide)high ? (int64_t)value : high;
    return value <= (wh_wide)low ? low : 0;
}

#endif
