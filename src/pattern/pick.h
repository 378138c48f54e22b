/* Picking and joining the rows and columns of sorted matrices, in parallel on their CSR form. */
#ifndef WH_PATTERN_PICK_H
#define WH_PATTERN_PICK_H

#include "base/sort.h"
#include "pattern/pattern.h"

/* Whether `p` is coalesced and has, or suits, a CSR form with int32 columns; and is one matrix. */
bool wh_has_sorted_csr(const wh_pattern *p);
bool wh_is_sorted_matrix(const wh_pattern *p);

/* A coalesced pattern, and for each of its entries the old one that it came from. Both are owned.
 * The functions that fill one leave it empty, with no error, if it would not fit int32. */
typedef struct {
    wh_pattern *pattern;
    wh_tensor *source;
} wh_picked;

/* Each takes a sorted matrix, and positions that are in range.
 * Rows cost what they store. A scan of the columns costs the whole matrix. Columns that are looked
 * up cost what they store, once the CSC form is built, which must suit the matrix.
 * Given contiguous 1-D float32 or float64 `values`, the first puts those of the rows in `source`.
 */
wh_status wh_pick_rows(wh_pattern *p, const int64_t *rows, int64_t count, const wh_tensor *values,
                       wh_picked *picked);
wh_status wh_scan_columns(wh_pattern *p, const int64_t *columns, int64_t count, wh_picked *picked);
wh_status wh_look_up_columns(wh_pattern *p, const int64_t *columns, int64_t count,
                             wh_picked *picked);

/* The entries of a sorted matrix whose byte is not 0. */
wh_status wh_pick_entries(wh_pattern *p, const uint8_t *keep, wh_picked *picked);

/* The patterns of `parts`, which wh_has_sorted_csr holds for, joined into `shape`, whose rows,
 * columns and entries fit int32. The first joins on axis 0. The second joins matrices side by side,
 * and numbers the sources through all the parts. */
wh_pattern *wh_append_rows(int count, wh_tensor *const *parts, const int64_t *shape);
wh_status wh_append_columns(int count, wh_tensor *const *parts, const int64_t *shape,
                            wh_picked *picked);

/* Pairs the entries of `points`, in their order, with those of coalesced `p` at the same positions,
 * and drops the others. Sets two owned int64 maps: into `p`, and into `points`.
 * Cost: a binary search for each point. */
wh_status wh_pattern_locate(wh_pattern *p, const wh_pattern *points, wh_tensor *maps[2]);

/* The entries of coalesced `p` in another shape of as many elements. The 1-D form is cached. */
wh_pattern *wh_pattern_reshaped(wh_pattern *p, int rank, const int64_t *shape);
extern const wh_pattern_key wh_flat_form;

/* Groups the entries of a sorted matrix by row, or by column, as wh_groups does. `lines` lists the
 * lines that store something. All three are owned; `group` is int32. */
typedef struct {
    wh_tensor *lines, *group, *first;
} wh_line_groups;

wh_status wh_group_by_line(wh_pattern *p, bool columns, wh_line_groups *groups);

/* The first of `count` sorted keys, `step` words apart, that is at least `key`. */
static inline int64_t wh_lower_bound(const int64_t *keys, int64_t step, int64_t count, int64_t key)
{
    int64_t low = 0;
    for (; count > 1; count -= count / 2)
        low += keys[(low + count / 2) * step] < key ? count / 2 : 0;
    return low + (count > 0 && keys[low * step] < key);
}

/* For the files that fill a wh_picked. The first allocates the columns of `rows` and the source
 * map. The second takes over `rows`, and after a failure releases everything. */
wh_status wh_begin_picked(wh_csr *rows, int64_t nnz, wh_dtype dtype, wh_picked *picked);
wh_status wh_end_picked(wh_status status, wh_csr *rows, int64_t width, wh_picked *picked);

typedef int32_t wh_int32x4 __attribute__((vector_size(16), aligned(4), may_alias));

#endif
