/* The tensor record. One struct has three roles:
 *   dense    a strided view of a storage;
 *   pattern  a wh_pattern as an operand, which users never see;
 *   sparse   a pattern tensor and a dense one of values, shown as COO or CSR.
 * Primitives and the tape see only the first two. Either may be symbolic, a value of a
 * program with no data; a dense tensor may also be a meta tensor, with only a shape and dtype.
 *
 * The constructors here return owned references, which belong to no scope. */
#ifndef WH_TENSOR_TENSOR_H
#define WH_TENSOR_TENSOR_H

#include "base/error.h"
#include "base/object.h"
#include "tensor/dtype.h"
#include "tensor/shape.h"
#include "tensor/storage.h"
#include "wherry/tensor.h"

/* Where a tensor accumulates its gradient. The tape holds the box, never the tensor, and
 * the tensor closes the box when it dies. */
typedef struct wh_grad_box {
    wh_object object;
    atomic_bool closed;
    atomic_bool zeroed;               /* a NULL `grad` means zeros */
    wh_tensor *grad;                  /* under wh_lock */
    const struct wh_device *moved_to; /* the tensor's place, if it was ever moved */
} wh_grad_box;

/* Shared by a tensor and its differentiable views. A recorded write through one of them
 * leaves the others with a history that no longer describes their data. */
typedef struct wh_view_base {
    wh_object object;
    _Atomic uint64_t writes;
} wh_view_base;

enum {
    WH_IS_PATTERN = 1 << 0,
    WH_IS_COALESCED = 1 << 1, /* a pattern that is sorted and unique */
    WH_IS_NUMBER = 1 << 2,    /* from wh_scalar: immutable, and weak in dtype promotion */
    WH_IS_CONSTANT = 1 << 3,  /* held by a program, and never changed */
    WH_NEEDS_GRAD = 1 << 4,
    WH_VIEWS_LEAF = 1 << 5,  /* a view of a leaf that needs a gradient */
    WH_VIEWS_HELD = 1 << 12, /* a variable that is a view of a tensor that its program holds */
    WH_IS_DONATED = 1 << 6   /* its last reader's result may reuse its memory */
};

struct wh_tensor {
    atomic_int refs;
    unsigned flags;
    wh_layout layout;
    wh_dtype dtype;
    int rank;

    /* Where its operations run. NULL for a tensor made from numbers and patterns alone, which can
     * be combined with one at any place. */
    const struct wh_device *place;

    wh_storage *storage;
    int64_t offset; /* in elements, as the strides are */

    struct wh_pattern *pattern;
    int64_t nnz; /* of a pattern; in a variable that holds a size, that size's symbol */

    wh_tensor *structure, *values;
    wh_dtype index_dtype;

    int variable;      /* its index in its program's values */
    uint64_t identity; /* of that value; 0 unless symbolic */

    struct wh_node *node;
    wh_grad_box *box;
    wh_view_base *_Atomic view_base;
    uint64_t writes_seen;

    int64_t shape[WH_MAX_RANK];
    int64_t strides[WH_MAX_RANK];
};

/* A 0-D dense tensor without storage. */
wh_tensor *wh_tensor_blank(void);

/* An uninitialised contiguous dense tensor: at `place`, or on the host with no place. */
wh_tensor *wh_tensor_new_on(const struct wh_device *place, wh_dtype dtype, int rank,
                            const int64_t *shape);
wh_tensor *wh_tensor_new(wh_dtype dtype, int rank, const int64_t *shape);

/* Gives `x` contiguous strides and new storage for its dtype, shape and place. */
wh_status wh_tensor_allocate(wh_tensor *x);
void wh_set_contiguous_strides(wh_tensor *x);

static inline void wh_tensor_set_shape(wh_tensor *x, wh_dtype dtype, int rank, const int64_t *shape)
{
    x->dtype = dtype;
    x->rank = rank;
    for (int d = 0; d < rank; d++)
        x->shape[d] = shape[d];
}

/* Makes `x` share the data of dense or pattern `source`. It keeps its own autograd history. */
void wh_tensor_share(wh_tensor *x, const wh_tensor *source);

/* A new tensor that shares the data of `x`, and a meta tensor like `x`. Neither has a history. */
wh_tensor *wh_tensor_alias(const wh_tensor *x);
wh_tensor *wh_tensor_meta(const wh_tensor *x);

/* Joins a pattern tensor and values, retaining both. */
wh_tensor *wh_tensor_sparse(wh_tensor *structure, wh_tensor *values, wh_layout layout,
                            wh_dtype index_dtype);

bool wh_is_uniform(const wh_tensor *x); /* one element, broadcast */

static inline bool wh_is_sparse(const wh_tensor *x)
{
    return x->layout != WH_DENSE;
}

static inline bool wh_is_symbolic(const wh_tensor *x)
{
    return wh_is_sparse(x) ? x->values->identity || x->structure->identity : x->identity != 0;
}

/* Call before wh_data on a tensor that may be on an accelerator, or not yet computed. */
static inline wh_status wh_fetch(const wh_tensor *x)
{
    return !x->storage || wh_storage_is_on_host(x->storage) ? WH_OK : wh_storage_fetch(x->storage);
}

/* A 0-D tensor on the stack, whose element lies at `element`. */
#define WH_AROUND(type, element)                                                                   \
    (&(wh_tensor){.dtype = (type), .storage = &(wh_storage){.data = (char *)(element)}})

static inline void *wh_data(const wh_tensor *x)
{
    return x->storage->data + x->offset * (int64_t)wh_dtype_size(x->dtype);
}

/* The product of the sizes from axis `first` up to, but not including, `end`. */
static inline int64_t wh_extent(const wh_tensor *x, int64_t first, int64_t end)
{
    return wh_product((int)(end - first), x->shape + first);
}

static inline int64_t wh_elements(const wh_tensor *x)
{
    return wh_product(x->rank, x->shape);
}

static inline bool wh_is_contiguous(const wh_tensor *x)
{
    int64_t expected = 1;
    for (int d = x->rank - 1; d >= 0; d--) {
        if (x->shape[d] != 1 && x->strides[d] != expected)
            return wh_elements(x) == 0;
        expected *= x->shape[d];
    }
    return true;
}

static inline bool wh_same_shape(const wh_tensor *a, const wh_tensor *b)
{
    bool same = a->rank == b->rank;
    for (int d = 0; same && d < a->rank; d++)
        same = a->shape[d] == b->shape[d];
    return same;
}

static inline bool wh_may_be_same_shape(const wh_tensor *a, const wh_tensor *b)
{
    return a->rank == b->rank && wh_shapes_may_equal(a->rank, a->shape, b->shape);
}

/* Whether two tensors of one shape view the same elements. */
static inline bool wh_same_memory(const wh_tensor *a, const wh_tensor *b)
{
    return a->storage == b->storage && a->offset == b->offset &&
           (!a->storage || memcmp(a->strides, b->strides, (size_t)a->rank * sizeof(int64_t)) == 0);
}

static inline bool wh_shape_is_known(const wh_tensor *x)
{
    for (int d = 0; d < x->rank; d++)
        if (x->shape[d] < 0)
            return false;
    return true;
}

#define WH_SHAPE(x) (wh_sizes_text((x)->rank, (x)->shape).text)

/* Each fails for NULL or the wrong layout, naming the argument. */
static inline wh_status wh_need_dense(const wh_tensor *x, const char *name)
{
    if (!x)
        return wh_failure();
    if (wh_is_sparse(x))
        return wh_fail(
            WH_ERR_TYPE,
            "%s must be dense, but is a sparse tensor of shape %s; use to_dense() or values()",
            name, WH_SHAPE(x));
    return WH_OK;
}

static inline wh_status wh_need_sparse(const wh_tensor *x, const char *name)
{
    if (!x)
        return wh_failure();
    if (!wh_is_sparse(x))
        return wh_fail(WH_ERR_TYPE, "%s must be sparse, but is a dense tensor of shape %s", name,
                       WH_SHAPE(x));
    return WH_OK;
}

static inline wh_status wh_need_writable(const wh_tensor *x)
{
    if (!x->storage || !x->storage->read_only)
        return WH_OK;
    return wh_fail(WH_ERR_VALUE,
                   "x, of shape %s, shares memory that is read-only or repeats its elements, and "
                   "cannot be changed in place; write to a clone()",
                   WH_SHAPE(x));
}

/* Like wh_need_dense, but also fails for a symbolic tensor, which has no data. */
wh_status wh_need_data(const wh_tensor *x, const char *name);

#endif
