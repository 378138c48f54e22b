/* The positions that a sparse tensor stores.
 *
 * A pattern is filled, sealed, and then immutable, so kernels trust it. No caller outside the
 * library ever holds its memory. Derived data is built on first use and cached; threads may race to
 * build it, and one of them wins.
 *
 * A pattern is created either as COO coordinates or as CSR, which takes a quarter of the bytes. The
 * other form is then derived on demand. */
#ifndef WH_PATTERN_PATTERN_H
#define WH_PATTERN_PATTERN_H

#include "tensor/tensor.h"

typedef struct wh_pattern {
    wh_object object;
    uint64_t serial;  /* unique in the process */
    atomic_int depth; /* in a chain of patterns that each cache the next */
    int rank;
    bool coalesced;
    int64_t nnz;
    int64_t shape[WH_MAX_RANK];
    int64_t *axes[WH_MAX_RANK]; /* each entry's coordinates, after wh_pattern_need_axes */
    atomic_bool has_axes;
    void *_Atomic coordinates, *_Atomic csr, *_Atomic csc; /* its forms; each NULL until built */
    struct wh_attachment *_Atomic attachments;

    /* See pattern/tour.h. */
    _Atomic int64_t lines_read; /* by its products so far, for each entry */
    atomic_bool searched;
    void *_Atomic tours[2]; /* the CSR and the CSC with their rows in a better order, or NULL */
} wh_pattern;

/* Allocates `axes`, for the caller to fill. */
wh_pattern *wh_pattern_new(int rank, const int64_t *shape, int64_t nnz);

wh_status wh_pattern_need_axes(wh_pattern *p);

/* A good number of entries to read at once, into a buffer on the stack. */
enum { WH_PATTERN_BLOCK = 1024 };

/* The coordinates of entries [begin, end) on one axis, whatever form the pattern has. The result
 * points into the pattern or into `buffer`. */
const int64_t *wh_pattern_axis(const wh_pattern *p, int axis, int64_t begin, int64_t end,
                               int64_t *buffer);

/* Sets `coalesced`, once `axes` is filled. Returns `p`, which may be NULL. */
wh_pattern *wh_pattern_seal(wh_pattern *p);

bool wh_same_pattern(const wh_pattern *a, const wh_pattern *b);

/* Makes `x` the pattern tensor of `p`, taking over the reference. NULL passes a failure on. */
wh_status wh_pattern_bind(wh_tensor *x, wh_pattern *p);

/* Returns the wh_object in `*form`, one of those of `p`, calling `build` if there is none. */
void *wh_pattern_form(wh_pattern *p, void *_Atomic *form, void *(*build)(wh_pattern *));

/* Names one kind of data that is derived from patterns and lives as long as they do. Its owner
 * defines the key, as a constant whose address is its identity. The data is a wh_object. */
typedef struct {
    void *(*build)(wh_pattern *p); /* NULL for data that is only ever attached */
} wh_pattern_key;

/* Each returns the data, borrowed: NULL if there is none; built if there is none; and `data`, which
 * it takes over, unless another thread was first. */
void *wh_pattern_find(const wh_pattern *p, const wh_pattern_key *key);
void *wh_pattern_cache(wh_pattern *p, const wh_pattern_key *key);
void *wh_pattern_attach(wh_pattern *p, const wh_pattern_key *key, void *data);

/* Orders entry `i` of `a` and entry `j` of `b` on their first `rank` axes. */
static inline int wh_compare_entries(const wh_pattern *a, int64_t i, const wh_pattern *b, int64_t j,
                                     int rank)
{
    for (int d = 0; d < rank; d++)
        if (a->axes[d][i] != b->axes[d][j])
            return a->axes[d][i] < b->axes[d][j] ? -1 : 1;
    return 0;
}

/* An unfilled index tensor for `count` numbers below `limit`: int32 if they fit, or int64. */
wh_tensor *wh_map_new(int64_t count, int64_t limit);

/* The entries grouped by position, as coalescing needs them. The maps are int32 or int64. */
typedef struct {
    wh_object object;
    wh_pattern *coalesced; /* NULL if the pattern is already coalesced */
    wh_tensor *first;      /* for each position, the first entry there */
    wh_tensor *later;      /* the duplicates, by position and then in stored order */
    wh_tensor *positions;  /* the position of each duplicate */
} wh_duplicates;

const wh_duplicates *wh_pattern_duplicates(wh_pattern *p);

/* The same, with each entry's position, as numpy.unique's inverse. Both maps are int64. */
typedef struct {
    wh_object object;
    wh_pattern *coalesced; /* NULL if the pattern is already coalesced */
    wh_tensor *group;      /* for each entry, its position in the coalesced pattern */
    wh_tensor *first;      /* for each position, the first entry there */
} wh_groups;

const wh_groups *wh_pattern_groups(wh_pattern *p);

/* Each entry's row-major offset, as a borrowed index tensor. The shape must fit a dense tensor. */
wh_tensor *wh_pattern_offsets(wh_pattern *p);

/* The offsets in `shape`, which broadcasts to that of `p` and has fewer than 2^63 elements: of at
 * most WH_PATTERN_BLOCK entries; and of all, as an owned index tensor. */
void wh_offsets_in(const wh_pattern *p, const int64_t *shape, int64_t begin, int64_t count,
                   int64_t *restrict offsets);
wh_tensor *wh_offsets_map(const wh_pattern *p, const int64_t *shape);

enum { WH_CSR_PADDING = 32 };

/* The pattern as CSR, or its transpose as CSR, which is CSC. The axes before the last two number
 * the blocks of one block-diagonal matrix. A row keeps its entries in stored order. */
typedef struct {
    wh_object object;
    int64_t count;    /* of rows */
    int64_t *starts;  /* count + 1 row pointers, SciPy's indptr */
    void *cols;       /* followed by WH_CSR_PADDING zeros, so that a kernel may read ahead */
    void *order;      /* each slot's entry number, or NULL for the identity */
    bool wide;        /* `cols` and `order` are int64, not int32 */
    bool scattered;   /* neighbouring rows have little in common, so prefetching pays */
    int32_t *targets; /* in a tour, which row of the matrix each row is; otherwise NULL */

    wh_tensor *order_map; /* owns `order` */
    void *owner;          /* the wh_csr that owns `starts` and `cols`, or NULL for this one */
} wh_csr;

/* CSR, or with `transposed` CSC. It is cached in the pattern. */
const wh_csr *wh_pattern_csr(wh_pattern *p, bool transposed);

/* A by-value copy for a kernel. It skips the reference count, which other threads change. */
static inline wh_csr wh_csr_view(const wh_csr *r)
{
    wh_csr view = {.count = 0};
    memcpy((char *)&view + sizeof view.object, (const char *)r + sizeof view.object,
           sizeof view - sizeof view.object);
    return view;
}

/* The rows, or the columns, of the block-diagonal matrix; negative if that overflows. */
int64_t wh_line_count(int rank, const int64_t *shape, bool columns);

/* Whether such a pattern is a matrix whose CSR form fits int32 and takes O(nnz) bytes. */
bool wh_suits_csr(int rank, const int64_t *shape, int64_t nnz);

/* The first allocates `starts`, and sets starts[0]. The second allocates `cols`, each below
 * `width`. */
wh_csr *wh_csr_new(int64_t count);
wh_status wh_csr_reserve(wh_csr *r, int64_t nnz, int64_t width);

/* Shares the `starts` and `cols` of `owner`. */
wh_csr *wh_csr_share(const wh_csr *owner);

/* Sets `scattered`, once the rest is filled. */
void wh_csr_seal(wh_csr *r);

/* Takes over `csr`, which is filled and has no `order`. NULL passes a failure on. */
wh_pattern *wh_pattern_from_csr(int rank, const int64_t *shape, wh_csr *csr, bool coalesced);

/* Copy and check the int32 or int64 indices of a matrix for which wh_suits_csr holds. `*csr` is
 * NULL, with no error, if an index is out of range or the entries are not sorted by row. */
wh_status wh_csr_from_coo(const int64_t *shape, const void *row_indices, const void *col_indices,
                          bool wide, int64_t nnz, wh_csr **csr);
wh_status wh_csr_from_arrays(const int64_t *shape, const wh_tensor *crows, const wh_tensor *cols,
                             wh_csr **csr);

/* Whether the columns, which must be int32, strictly increase in each row. */
bool wh_csr_is_sorted(const wh_csr *r);

/* Sets `*csc` to the CSC form if `p` is a symmetric matrix, and else to NULL. */
wh_status wh_csc_if_symmetric(wh_pattern *p, wh_csr **csc);

/* The transpose of a coalesced matrix: `p` if symmetric, or a pattern that shares its CSC. */
wh_pattern *wh_pattern_transposed(wh_pattern *p);

/* The pattern of the product of two coalesced batches of matrices. */
wh_pattern *wh_pattern_product(wh_pattern *a, wh_pattern *b);

/* The first row of part `part` of `parts`, which have about equal numbers of entries and rows. */
int64_t wh_csr_split(const wh_csr *rows, int64_t part, int64_t parts);

/* How many threads should share `nnz` entries, if each needs a table of `width` words. */
int64_t wh_workspace_parts(int64_t nnz, int64_t width);

/* The row, or the column, of entries [begin, end) in the block-diagonal matrix. The result points
 * into the pattern or into `buffer`. */
const int64_t *wh_pattern_lines(const wh_pattern *p, bool columns, int64_t begin, int64_t end,
                                int64_t *buffer);

#endif
