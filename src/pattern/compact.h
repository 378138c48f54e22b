/* Products of matrices that have far more rows or columns than entries.
 *
 * The lines that store something are numbered in order, through the whole batch. That gives single
 * matrices no larger than their entries, and leaves each entry in its place in the list. */
#ifndef WH_PATTERN_COMPACT_H
#define WH_PATTERN_COMPACT_H

#include "pattern/pattern.h"

/* Whether a word for each line of these factors would cost far more than their entries. */
bool wh_is_hypersparse_product(const wh_pattern *a, const wh_pattern *b);

/* Sets owned compact forms of the coalesced patterns A, B and C of C = A B. */
wh_status wh_compact_product(wh_pattern *const given[3], wh_pattern *compact[3]);

/* wh_pattern_product, by way of the compact forms. */
wh_pattern *wh_hypersparse_product(wh_pattern *a, wh_pattern *b);

#endif
