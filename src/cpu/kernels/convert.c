#include "cpu/kernels/kernels.h"

typedef struct {
    wh_converter *from[WH_DTYPE_COUNT], *to[WH_DTYPE_COUNT];
} conversions;

WH_INLINE int64_t saturate(double value, int64_t low, int64_t high)
{
    if (value > (double)low)
        return value < (double)high ? (int64_t)value : high;
    return value <= (double)low ? low : 0;
}

#define TEMPLATE "cpu/kernels/convert.inc"
#include "cpu/kernels/each_dtype.inc"

wh_converter *K(converter)(wh_dtype to, wh_dtype from)
{
    static const conversions *const tables[WH_DTYPE_COUNT] = BY_DTYPE(table);
    return tables[from] ? tables[from]->to[to] : tables[to]->from[from];
}
