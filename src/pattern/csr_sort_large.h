#ifndef WH_PATTERN_CSR_SORT_LARGE_H
#define WH_PATTERN_CSR_SORT_LARGE_H

#include "pattern/pattern.h"

/* Fills the narrow rows `r`, which have room for their columns and order. Leaves `*sorted` false
 * if an entry does not fit a word. */
wh_status wh_sort_in_stages(const wh_pattern *p, bool transposed, wh_csr *r, bool *sorted);

#endif
