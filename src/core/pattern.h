/* The positions that a sparse tensor stores.
 *
 * A pattern is filled by its maker, sealed, and never changes again, so kernels trust it.
 * No caller outside the library ever holds its memory. What kernels derive from it is built
 * on first use and kept; threads may race to do so, and one of them wins. */
#ifndef WH_CORE_PATTERN_H
#define WH_CORE_PATTERN_H

#include "core/tensor.h"

typedef enum {
    WH_CACHE_ROWS,
    WH_CACHE_COLUMNS,
    WH_CACHE_GROUPS,
    WH_CACHE_OFFSETS,
    WH_CACHE_STEPS,
    WH_CACHE_DEVICE_ROWS,
    WH_CACHE_DEVICE_COLUMNS,
    WH_CACHE_DEVICE_ENTRIES,
    WH_CACHE_COUNT
} wh_cache;

typedef struct wh_pattern {
    wh_object object;
    uint64_t serial; /* no other pattern ever has it */
    int rank;
    bool coalesced;
    int64_t entries;
    int64_t shape[WH_MAX_RANK];
    int64_t *axes[WH_MAX_RANK]; /* each entry's coordinate, an array for each axis */
    void *_Atomic caches[WH_CACHE_COUNT];
} wh_pattern;

/* With room for the coordinates, which the maker sets. */
wh_pattern *wh_pattern_new(int rank, const int64_t *shape, int64_t entries);

/* Finds out whether the entries are coalesced. */
void wh_pattern_seal(wh_pattern *p);

bool wh_same_pattern(const wh_pattern *a, const wh_pattern *b);

/* Makes `x` the pattern tensor of `p`, taking over the reference. NULL passes a failure on. */
wh_status wh_pattern_bind(wh_tensor *x, wh_pattern *p);

/* The `count` entries of `p` that `which` lists; not sealed. */
wh_pattern *wh_pattern_pick(const wh_pattern *p, const int64_t *which, int64_t count);

/* Returns the cache, a wh_object, calling `build` if it is empty. */
void *wh_pattern_cache(wh_pattern *p, wh_cache cache, void *(*build)(wh_pattern *));

/* Orders entry `i` of `a` and entry `j` of `b` on their first `rank` axes. */
static inline int wh_compare_entries(const wh_pattern *a, int64_t i, const wh_pattern *b, int64_t j,
                                     int rank)
{
    for (int d = 0; d < rank; d++)
        if (a->axes[d][i] != b->axes[d][j])
            return a->axes[d][i] < b->axes[d][j] ? -1 : 1;
    return 0;
}

/* How the entries fall into distinct positions. Both maps are int64 tensors. */
typedef struct {
    wh_object object;
    wh_pattern *coalesced; /* NULL if the pattern itself is */
    wh_tensor *group;      /* for each entry, its position in the coalesced pattern */
    wh_tensor *first;      /* for each position, the first entry there */
} wh_groups;

const wh_groups *wh_pattern_groups(wh_pattern *p);

/* Each entry's row-major offset, as a borrowed int64 tensor. The shape must fit a dense tensor. */
wh_tensor *wh_pattern_offsets(wh_pattern *p);

enum { WH_ROWS_PADDING = 32 };

/* The pattern as compressed rows. The axes before the last two number the blocks of one
 * block-diagonal matrix. A row keeps its entries in stored order. */
typedef struct {
    wh_object object;
    int64_t count;   /* of rows */
    int64_t *starts; /* count + 1 */
    void *cols;      /* followed by WH_ROWS_PADDING zeros, so that a kernel may read ahead */
    void *order;     /* the entry in each slot, or NULL if that is the slot's own number */
    bool wide;       /* `cols` and `order` are int64, not int32 */
    bool scattered;  /* neighbouring rows have little in common, so prefetching pays */
} wh_rows;

const wh_rows *wh_pattern_rows(wh_pattern *p, bool transposed);

/* The first row of part `part` of `parts`, which have about equal numbers of entries and rows. */
int64_t wh_rows_split(const wh_rows *rows, int64_t part, int64_t parts);

/* How many threads may each have a table of `width` words, for work on `entries`. */
int64_t wh_workspace_parts(int64_t entries, int64_t width);

/* The row, or the column, of entries [begin, end) in that block-diagonal matrix. The result
 * points into the pattern or into `buffer`. */
const int64_t *wh_pattern_lines(const wh_pattern *p, bool columns, int64_t begin, int64_t end,
                                int64_t *buffer);

#endif
