/* Sparse times one vector. A block's products are all taken first, in one loop without branches, so
 * that many loads are in flight. Then each row adds its own, most of them without a loop. */
#include "cpu/kernels/sparse/spmm.h"

enum { BLOCK = WH_SHORT_SUM, AHEAD = 256, SHORT_ROW = 6 };

#define TEMPLATE "cpu/kernels/sparse/spmv.inc"
#include "cpu/kernels/each_dtype.inc"
