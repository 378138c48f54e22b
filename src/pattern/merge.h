/* Merging two coalesced patterns of one shape, for their union or intersection. */
#ifndef WH_PATTERN_MERGE_H
#define WH_PATTERN_MERGE_H

#include "pattern/pattern.h"

enum { WH_IN_A = 1, WH_IN_B = 2, WH_IN_BOTH = 3 };

/* Where a part of the merge starts: its row, and how many entries come before it in each pattern
 * and in their union. */
typedef struct {
    int64_t row, a, b, either;
} wh_merge_mark;

/* For each position of the union, which patterns store it. A union or an intersection keeps this
 * under its key below, so that values can follow without a second merge. */
typedef struct {
    wh_object object;
    uint64_t serials[2];
    int64_t parts;
    wh_merge_mark *marks; /* parts + 1 */
    uint8_t *sides;       /* those of a part start at wh_part_offset */
} wh_merge;

extern const wh_pattern_key wh_union_origin, wh_intersection_origin;

/* Each part has room for all of its entries, and for a write that overshoots. */
enum { WH_MERGE_SLACK = 8 };

static inline int64_t wh_part_offset(const wh_merge *m, int64_t part)
{
    return m->marks[part].a + m->marks[part].b + part * WH_MERGE_SLACK;
}

static inline int64_t wh_shared_before(wh_merge_mark mark)
{
    return mark.a + mark.b - mark.either;
}

/* Sets `*merged` to the union, or without `all` the intersection. Both results are owned. */
wh_merge *wh_merge_patterns(wh_pattern *a, wh_pattern *b, bool all, wh_pattern **merged);

#endif
