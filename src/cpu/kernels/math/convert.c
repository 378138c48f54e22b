#include "cpu/kernels/kernels.h"
#include "tensor/scalars.h"

typedef struct {
    wh_converter *from[WH_DTYPE_COUNT], *to[WH_DTYPE_COUNT];
} conversions;

#define TEMPLATE "cpu/kernels/math/convert.inc"
#include "cpu/kernels/each_dtype.inc"

wh_converter *K(converter)(wh_dtype to, wh_dtype from)
{
    static const conversions *const tables[WH_DTYPE_COUNT] = BY_DTYPE(table);
    return tables[from] ? tables[from]->to[to] : tables[to]->from[from];
}
