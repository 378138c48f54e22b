/* The COO entries that a reader has parsed. */
#ifndef WH_IO_FORMATS_ENTRIES_H
#define WH_IO_FORMATS_ENTRIES_H

#include "tensor/tensor.h"

/* The tensors belong to the open scope. */
typedef struct {
    wh_tensor *indices; /* int64, [2, count], from 0 */
    wh_tensor *values;  /* int64, float64 or complex128 */
    int64_t count;
    int64_t *rows, *cols;
    char *data; /* of the values */
} wh_entries;

wh_status wh_entries_new(int64_t count, wh_dtype dtype, wh_entries *entries);

static inline void wh_copy_entry(const wh_entries *to, int64_t at, const wh_entries *from,
                                 int64_t k)
{
    to->rows[at] = from->rows[k];
    to->cols[at] = from->cols[k];
    if (from->values->dtype == WH_COMPLEX128)
        memcpy(to->data + 16 * at, from->data + 16 * k, 16);
    else
        memcpy(to->data + 8 * at, from->data + 8 * k, 8);
}

bool wh_uses_both_triangles(const wh_entries *entries);

/* A permutation of the entries, in scratch memory, that puts those at (i, j) and (j, i) together,
 * and is otherwise stable. Cost: a sort. */
const int64_t *wh_order_with_mirrors(const wh_entries *entries, int64_t side);

static inline bool wh_same_or_mirror(const wh_entries *e, int64_t i, int64_t j)
{
    return (e->rows[i] == e->rows[j] && e->cols[i] == e->cols[j]) ||
           (e->rows[i] == e->cols[j] && e->cols[i] == e->rows[j]);
}

/* A copy of `count` elements on the host, which belongs to the open scope. */
wh_tensor *wh_vector_of(const void *data, wh_dtype dtype, int64_t count);

/* Moves `x`, which a reader built on the host, to the place where new tensors go. */
wh_tensor *wh_placed(wh_tensor *x);

/* A COO tensor at that place. */
wh_tensor *wh_entries_to_matrix(const wh_entries *entries, wh_dtype dtype, const int64_t *shape);

#endif
