/* Finding the CSR rows that are too long for a plain sum in single precision. */
#ifndef WH_CPU_LONG_ROWS_H
#define WH_CPU_LONG_ROWS_H

#include "pattern/pattern.h"
#include "tensor/device.h"

/* The first of rows [begin, end) with over WH_SHORT_SUM entries, or `end`. Rows that together have
 * no more than that are skipped in one step. */
static inline int64_t wh_next_long_row(const wh_csr *rows, int64_t begin, int64_t end)
{
    enum { STEP = 32 };
    const int64_t *starts = rows->starts;
    for (int64_t stop = 0; begin < end; begin = stop) {
        stop = wh_min64(begin + STEP, end);
        for (; begin < stop && starts[stop] - starts[begin] > WH_SHORT_SUM; begin++)
            if (starts[begin + 1] - starts[begin] > WH_SHORT_SUM)
                return begin;
    }
    return end;
}

#endif
