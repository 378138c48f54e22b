/* An order of visiting a square pattern's rows in which neighbouring rows share columns, so that a
 * product finds more of its dense operand in cache. A row keeps its entries and their order, so no
 * result changes by a bit.
 *
 * The search costs as much as about ten wide products. It is made once, when the pattern's products
 * have read enough memory to repay it, and an order that spares few cache misses is dropped. */
#ifndef WH_PATTERN_TOUR_H
#define WH_PATTERN_TOUR_H

#include "pattern/pattern.h"

/* wh_pattern_csr, for a kernel that reads a dense row of `row_bytes` for each entry and that obeys
 * `targets`. It counts that work, and gives the rows in a better order once there is one. A lack of
 * memory for the order is no failure. */
const wh_csr *wh_pattern_tour(wh_pattern *p, bool transposed, int64_t row_bytes);

#endif
