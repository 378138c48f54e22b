#include "tensor/tensor.h"

#include "base/alloc.h"
#include "base/lock.h"
#include "tensor/device.h"
#include "tensor/sparse_aliases.h"

enum { DATA_FLAGS = WH_IS_PATTERN | WH_IS_COALESCED | WH_IS_NUMBER };

wh_tensor *wh_tensor_blank(void)
{
    wh_tensor *x = wh_alloc(1, sizeof *x);
    if (x) {
        memset(x, 0, offsetof(wh_tensor, shape));
        atomic_init(&x->refs, 1);
    }
    return x;
}

void wh_set_contiguous_strides(wh_tensor *x)
{
    int64_t stride = 1;
    for (int d = x->rank - 1; d >= 0; d--) {
        x->strides[d] = stride;
        stride *= wh_max64(x->shape[d], 1);
    }
}

wh_status wh_tensor_allocate(wh_tensor *x)
{
    WH_TRY(wh_check_dense_size(x->rank, x->shape));
    wh_set_contiguous_strides(x);
    bool remote = wh_is_accelerator(x->place);
    if (remote)
        WH_TRY(wh_need_dtype_on(x->place, x->dtype));
    x->storage = wh_storage_new(x->place, wh_elements(x), wh_dtype_size(x->dtype));
    if (x->storage || wh_error_status() != WH_ERR_MEMORY)
        return x->storage ? WH_OK : wh_failure();
    return wh_fail(WH_ERR_MEMORY, "not enough memory%s%s for a %s tensor of shape %s",
                   remote ? " on " : "", remote ? x->place->name : "", wh_dtype_name(x->dtype),
                   WH_SHAPE(x));
}

wh_tensor *wh_tensor_new(wh_dtype dtype, int rank, const int64_t *shape)
{
    return wh_tensor_new_on(NULL, dtype, rank, shape);
}

wh_tensor *wh_tensor_new_on(const wh_device *place, wh_dtype dtype, int rank, const int64_t *shape)
{
    if (wh_check_dtype(dtype) || wh_check_shape(rank, shape))
        return NULL;
    wh_tensor *x = wh_tensor_blank();
    if (!x)
        return NULL;
    wh_tensor_set_shape(x, dtype, rank, shape);
    x->place = place;
    if (wh_tensor_allocate(x) == WH_OK)
        return x;
    wh_release(x);
    return NULL;
}

void wh_tensor_share(wh_tensor *x, const wh_tensor *source)
{
    wh_storage *old_storage = x->storage;
    struct wh_pattern *old_pattern = x->pattern;
    wh_tensor_set_shape(x, source->dtype, source->rank, source->shape);
    for (int d = 0; d < source->rank; d++)
        x->strides[d] = source->strides[d];
    x->flags = (x->flags & ~(unsigned)DATA_FLAGS) | (source->flags & DATA_FLAGS);
    x->place = source->place;
    x->storage = wh_object_retain(source->storage);
    x->offset = source->offset;
    x->pattern = wh_object_retain(source->pattern);
    x->nnz = source->nnz;
    x->variable = source->variable;
    x->identity = source->identity;
    wh_object_release(old_storage);
    wh_object_release(old_pattern);
}

wh_tensor *wh_tensor_alias(const wh_tensor *x)
{
    wh_tensor *alias = wh_tensor_blank();
    if (alias)
        wh_tensor_share(alias, x);
    return alias;
}

wh_tensor *wh_tensor_meta(const wh_tensor *x)
{
    wh_tensor *meta = wh_tensor_blank();
    if (meta) {
        wh_tensor_set_shape(meta, x->dtype, x->rank, x->shape);
        meta->flags = x->flags & WH_IS_NUMBER;
        meta->place = x->place;
    }
    return meta;
}

wh_tensor *wh_tensor_sparse(wh_tensor *structure, wh_tensor *values, wh_layout layout,
                            wh_dtype index_dtype)
{
    if (wh_check_rank(structure->rank + values->rank - 1))
        return NULL;
    wh_tensor *x = wh_tensor_blank();
    if (!x)
        return NULL;
    wh_tensor_set_shape(x, values->dtype, structure->rank, structure->shape);
    for (int d = 1; d < values->rank; d++)
        x->shape[x->rank++] = values->shape[d];
    x->layout = layout;
    x->index_dtype = index_dtype;
    x->structure = wh_retain(structure);
    x->values = wh_retain(values);
    return x;
}

wh_tensor *wh_retain(wh_tensor *x)
{
    if (x)
        atomic_fetch_add_explicit(&x->refs, 1, memory_order_relaxed);
    return x;
}

/* A recorded gradient can lead back to its own box; closing the box breaks that cycle. */
static void close_box(wh_grad_box *box)
{
    wh_lock(box);
    wh_tensor *grad = box->grad;
    box->grad = NULL;
    atomic_store_explicit(&box->closed, true, memory_order_relaxed);
    wh_unlock(box);
    wh_release(grad);
    wh_object_release(box);
}

void wh_release(wh_tensor *x)
{
    if (!x || !(wh_is_sparse(x) ? wh_drop_alias(x) : WH_DROP_REFERENCE(&x->refs)))
        return;
    if (x->box)
        close_box(x->box);
    if (x->structure)
        wh_release(x->structure);
    if (x->values)
        wh_release(x->values);
    wh_object_release(x->storage);
    wh_object_release(x->pattern);
    wh_object_release(x->node);
    wh_object_release(x->view_base);
    wh_free(x);
}

bool wh_is_uniform(const wh_tensor *x)
{
    for (int d = 0; d < x->rank; d++)
        if (x->shape[d] != 1 && x->strides[d] != 0)
            return false;
    return true;
}

wh_status wh_need_data(const wh_tensor *x, const char *name)
{
    WH_TRY(wh_need_dense(x, name));
    if (wh_is_symbolic(x))
        return wh_fail(
            WH_ERR_STATE,
            "%s, of shape %s, is a variable of a program and has no value until that runs, "
            "so it cannot be read or decide a branch; fetch it, or use where()",
            name, WH_SHAPE(x));
    return WH_OK;
}

wh_dtype wh_dtype_of(const wh_tensor *x)
{
    return x ? x->dtype : WH_AUTO;
}

wh_layout wh_layout_of(const wh_tensor *x)
{
    return x ? x->layout : WH_DENSE;
}

int wh_rank(const wh_tensor *x)
{
    return x ? x->rank : -1;
}

int64_t wh_size(const wh_tensor *x, int axis)
{
    if (!x || axis < -x->rank || axis >= x->rank)
        return WH_UNKNOWN;
    return wh_max64(x->shape[axis < 0 ? axis + x->rank : axis], WH_UNKNOWN);
}

int64_t wh_numel(const wh_tensor *x)
{
    return x ? wh_max64(wh_elements(x), WH_UNKNOWN) : WH_UNKNOWN;
}
