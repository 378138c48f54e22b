/* Bags of ids as a pattern, with a row for each bag and a column for each row of the table. An id
 * that a bag holds twice is two entries, and no step checks whether the pattern is coalesced. */
#ifndef WH_OPS_RECOMMEND_BAGS_H
#define WH_OPS_RECOMMEND_BAGS_H

#include "ops/pattern/steps.h"

/* What the second result of `pattern_bags` has for each entry: it is empty; 1; 1 over the size of
 * the entry's bag; the position of its id in the input. */
typedef enum { WH_BAG_NOTHING, WH_BAG_ONES, WH_BAG_SHARES, WH_BAG_POSITIONS } wh_bag_values;

/* The results of `pattern_by_column`. */
enum { WH_BY_COLUMN_PATTERN, WH_BY_COLUMN_IDS, WH_BY_COLUMN_ENTRIES, WH_BY_COLUMN_RESULTS };

extern const wh_prim wh_prim_pattern_bags, wh_prim_pattern_by_column;

#endif
