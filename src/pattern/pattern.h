/* The positions that a sparse tensor stores.
 *
 * A pattern is filled by its maker, sealed, and never changes again, so kernels trust it.
 * No caller outside the library ever holds its memory. What kernels derive from it is built
 * on first use and kept; threads may race to do so, and one of them wins.
 *
 * A pattern is born either as coordinates or as compressed rows, which are a quarter of the bytes.
 * The other form is then one of those derived things. */
#ifndef WH_PATTERN_PATTERN_H
#define WH_PATTERN_PATTERN_H

#include "tensor/tensor.h"

typedef struct wh_pattern {
    wh_object object;
    uint64_t serial;  /* no other pattern ever has it */
    atomic_int depth; /* in a chain of patterns that each remember the next */
    int rank;
    bool coalesced;
    int64_t nnz;
    int64_t shape[WH_MAX_RANK];
    int64_t *axes[WH_MAX_RANK]; /* each entry's coordinates, after wh_pattern_need_axes */
    atomic_bool has_axes;
    void *_Atomic coordinates, *_Atomic csr, *_Atomic csc; /* its forms; each NULL until built */
    struct wh_attachment *_Atomic attachments;
} wh_pattern;

/* With room for the coordinates, which the maker sets. */
wh_pattern *wh_pattern_new(int rank, const int64_t *shape, int64_t nnz);

wh_status wh_pattern_need_axes(wh_pattern *p);

/* A good number of entries to read at once, into a buffer on the stack. */
enum { WH_PATTERN_BLOCK = 1024 };

/* The coordinates of entries [begin, end) on one axis, whatever form the pattern has. The result
 * points into the pattern or into `buffer`. */
const int64_t *wh_pattern_axis(const wh_pattern *p, int axis, int64_t begin, int64_t end,
                               int64_t *buffer);

/* Finds out whether the entries are coalesced. */
void wh_pattern_seal(wh_pattern *p);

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

/* A list of `count` numbers below `limit`, not yet set: int32 where that will do, else int64. */
wh_tensor *wh_map_new(int64_t count, int64_t limit);

/* How the entries fall into distinct positions. The maps are int32 or int64. */
typedef struct {
    wh_object object;
    wh_pattern *coalesced; /* NULL if the pattern itself is */
    wh_tensor *first;      /* for each position, the first entry there */
    wh_tensor *later;      /* the other entries, by position and then as stored */
    wh_tensor *positions;  /* of those */
} wh_duplicates;

const wh_duplicates *wh_pattern_duplicates(wh_pattern *p);

/* The same, with a map over all the entries. Both maps are int64 tensors. */
typedef struct {
    wh_object object;
    wh_pattern *coalesced; /* NULL if the pattern itself is */
    wh_tensor *group;      /* for each entry, its position in the coalesced pattern */
    wh_tensor *first;      /* for each position, the first entry there */
} wh_groups;

const wh_groups *wh_pattern_groups(wh_pattern *p);

/* Each entry's row-major offset, as a borrowed index tensor. The shape must fit a dense tensor. */
wh_tensor *wh_pattern_offsets(wh_pattern *p);

enum { WH_CSR_PADDING = 32 };

/* The pattern as compressed rows. The axes before the last two number the blocks of one
 * block-diagonal matrix. A row keeps its entries in stored order. */
typedef struct {
    wh_object object;
    int64_t count;   /* of rows */
    int64_t *starts; /* count + 1 */
    void *cols;      /* followed by WH_CSR_PADDING zeros, so that a kernel may read ahead */
    void *order;     /* the entry in each slot, or NULL if that is the slot's own number */
    bool wide;       /* `cols` and `order` are int64, not int32 */
    bool scattered;  /* neighbouring rows have little in common, so prefetching pays */

    wh_tensor *order_map; /* owns `order` */
    void *lender;         /* the rows that own `starts` and `cols`, if these do not */
} wh_csr;

const wh_csr *wh_pattern_csr(wh_pattern *p, bool transposed);

/* A copy for a kernel's own use. It leaves out the count of references, which other threads move.
 */
static inline wh_csr wh_csr_view(const wh_csr *r)
{
    wh_csr view = {.count = 0};
    memcpy((char *)&view + sizeof view.object, (const char *)r + sizeof view.object,
           sizeof view - sizeof view.object);
    return view;
}

/* The number of rows, or of columns, of that matrix; negative if it overflows. */
int64_t wh_line_count(int rank, const int64_t *shape, bool columns);

/* Whether such a pattern is a matrix whose compressed rows are narrow and take O(entries) bytes. */
bool wh_suits_csr(int rank, const int64_t *shape, int64_t nnz);

/* With room for `starts`, of which the first is 0; and then for `cols`, each below `width`. */
wh_csr *wh_csr_new(int64_t count);
wh_status wh_csr_reserve(wh_csr *r, int64_t nnz, int64_t width);

/* Rows that share the `starts` and `cols` of `lender`. */
wh_csr *wh_csr_borrow(const wh_csr *lender);

/* Sets `scattered`, once the rest is filled. */
void wh_csr_seal(wh_csr *r);

/* Takes over `rows`, which are filled and have no `order`. NULL passes a failure on. */
wh_pattern *wh_pattern_from_csr(int rank, const int64_t *shape, wh_csr *rows, bool coalesced);

/* Copies and checks the int32 or int64 indices of a matrix that suits rows. `*rows` is NULL, with
 * no error, if an index is out of range or the entries are not in the order of their rows. */
wh_status wh_csr_from_coo(const int64_t *shape, const void *row_indices, const void *col_indices,
                          bool wide, int64_t nnz, wh_csr **rows);
wh_status wh_csr_from_arrays(const int64_t *shape, const wh_tensor *crows, const wh_tensor *cols,
                             wh_csr **rows);

/* Whether the columns rise in each of these narrow rows. */
bool wh_csr_is_sorted(const wh_csr *r);

/* Sets `*columns` to the compressed columns if `p` is a symmetric matrix, and else to NULL. */
wh_status wh_csc_if_symmetric(wh_pattern *p, wh_csr **columns);

/* The transpose of a coalesced matrix: `p` itself, or a pattern that shares its columns. */
wh_pattern *wh_pattern_transposed(wh_pattern *p);

/* The pattern of the product of two coalesced batches of matrices. */
wh_pattern *wh_pattern_product(wh_pattern *a, wh_pattern *b);

/* The first row of part `part` of `parts`, which have about equal numbers of entries and rows. */
int64_t wh_csr_split(const wh_csr *rows, int64_t part, int64_t parts);

/* How many threads may each have a table of `width` words, for work on `nnz`. */
int64_t wh_workspace_parts(int64_t nnz, int64_t width);

/* The row, or the column, of entries [begin, end) in that block-diagonal matrix. The result
 * points into the pattern or into `buffer`. */
const int64_t *wh_pattern_lines(const wh_pattern *p, bool columns, int64_t begin, int64_t end,
                                int64_t *buffer);

#endif
