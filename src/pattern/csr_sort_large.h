#ifndef WH_PATTERN_CSR_SORT_LARGE_H
#define WH_PATTERN_CSR_SORT_LARGE_H

#include "pattern/pattern.h"

/* Fills `r`, whose int32 `cols` and `order` are allocated. Leaves `*sorted` false, and does
 * nothing, if an entry cannot be packed into one word. */
wh_status wh_csr_sort_large(const wh_pattern *p, bool transposed, wh_csr *r, bool *sorted);

#endif
