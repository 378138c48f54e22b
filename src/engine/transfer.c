#include "engine/transfer.h"

#include "engine/launch.h"
#include "engine/place.h"
#include "engine/program.h"
#include "engine/tape.h"

static size_t bytes_of(const wh_tensor *x)
{
    return (size_t)wh_elements(x) * wh_dtype_size(x->dtype);
}

static wh_status copy_on_host(wh_tensor *x, void *data, bool inward)
{
    wh_storage storage = {.data = data};
    wh_tensor outside = {.storage = &storage};
    wh_tensor_set_shape(&outside, x->dtype, x->rank, x->shape);
    wh_set_contiguous_strides(&outside);
    return inward ? wh_copy_into(x, &outside) : wh_copy_into(&outside, x);
}

static wh_status copy_on_device(wh_tensor *x, void *data, bool inward)
{
    const wh_buffer *buffer = inward ? x->storage->buffers : NULL;
    return buffer ? buffer->device->upload(buffer, data, bytes_of(x))
                  : wh_storage_read(x->storage, (size_t)x->offset * wh_dtype_size(x->dtype), data,
                                    bytes_of(x));
}

static wh_status copy(wh_tensor *x, void *data, bool inward)
{
    if (wh_elements(x) == 0)
        return WH_OK;
    if (!data)
        return wh_fail(WH_ERR_VALUE, "data is NULL");
    WH_TRY(wh_storage_await(x->storage, inward));
    if (wh_storage_is_on_host(x->storage))
        return copy_on_host(x, data, inward);
    wh_tensor *contiguous = wh_is_contiguous(x) ? wh_tensor_alias(x) : wh_converted(x, x->dtype);
    if (!contiguous)
        return wh_failure();
    wh_status status = wh_storage_await(contiguous->storage, false);
    if (status == WH_OK)
        status = (wh_storage_is_on_host(contiguous->storage) ? copy_on_host : copy_on_device)(
            contiguous, data, inward);
    wh_release(contiguous);
    return status;
}

wh_status wh_copy_in(wh_tensor *x, const void *data)
{
    return copy(x, (void *)data, true);
}

wh_status wh_copy_out(wh_tensor *x, void *data)
{
    return copy(x, data, false);
}

/* A contiguous copy of dense `x` at `place`, owned by the scope. A copy between two devices goes
 * through the host. */
static wh_tensor *copied_to(wh_tensor *x, const wh_device *place)
{
    wh_tensor *y = wh_adopt(wh_tensor_new_on(place, x->dtype, x->rank, x->shape));
    if (!y || !wh_is_accelerator(place))
        return y && wh_copy_out(x, wh_data(y)) == WH_OK ? y : NULL;
    if (x->place == place)
        return wh_copy_into(y, x) ? NULL : y;
    x = wh_storage_is_on_host(x->storage) && wh_is_contiguous(x) ? x : copied_to(x, &wh_host);
    return x && wh_copy_in(y, wh_data(x)) == WH_OK ? y : NULL;
}

static wh_tensor *compose_transfer(const wh_call *call)
{
    return copied_to(call->in[0], call->in[1]->place);
}

static wh_tensor *transferred(wh_tensor *x, const wh_device *place);

static wh_tensor *transfer_grad(const wh_call *call, wh_tensor *g, int arg)
{
    return transferred(g, call->in[arg]->place ? call->in[arg]->place : &wh_host);
}

/* Operand 0 at the place of operand 1. No program holds it. */
WH_PRIVATE_PRIMITIVE(transfer, .inputs = 2, .strided = WH_0, .meta = WH_1, .infer = wh_infer_same,
                     .compose = compose_transfer, .grads = WH_0, .grad = transfer_grad);

static wh_tensor *transferred(wh_tensor *x, const wh_device *place)
{
    if (x && wh_current_program())
        return x;
    wh_tensor *y = WH_APPLY(transfer, WH_IN(x, &(wh_tensor){.place = place}), WH_NO_ATTR);
    if (y)
        y->place = place;
    return y;
}

static wh_tensor *to_place(wh_tensor *x, const wh_device *place)
{
    if (!x || !place || wh_current_program())
        return place ? x : NULL;
    wh_tensor *values = transferred(wh_tracked(x), place);
    return values && wh_is_sparse(x)
               ? wh_adopt(wh_tensor_sparse(x->structure, values, x->layout, x->index_dtype))
               : values;
}

wh_tensor *wh_to_place(wh_tensor *x, wh_place place)
{
    WH_OPERATION("to", to_place(x, wh_device_at(place)));
}

static wh_status move(wh_tensor *x, const wh_device *place)
{
    if (!x || !place)
        return wh_failure();
    x = wh_tracked(x);
    WH_TRY(wh_need_data(x, "x"));
    if (x->flags & WH_IS_NUMBER)
        return WH_OK;
    if (x->place == place || (!x->place && place == &wh_host)) {
        if (!x->place)
            x->place = place;
        return WH_OK;
    }
    if (wh_needs_grad(x) && !wh_is_leaf(x))
        return wh_fail(WH_ERR_STATE, "x, of shape %s, has a history and cannot be moved; use to()",
                       WH_SHAPE(x));
    wh_tensor *grad = x->box && x->box->grad ? wh_tracked(x->box->grad) : NULL;
    wh_tensor *moved = copied_to(x, place);
    wh_tensor *moved_grad = moved && grad ? copied_to(grad, place) : NULL;
    if (!moved || (grad && !moved_grad))
        return wh_failure();
    wh_tensor_share(x, moved);
    wh_object_release(atomic_exchange(&x->view_base, NULL));
    x->writes_seen = 0;
    if (x->box)
        x->box->moved_to = place;
    if (grad)
        wh_tensor_share(grad, moved_grad);
    return WH_OK;
}

wh_status wh_move_to_place(wh_tensor *x, wh_place place)
{
    WH_PROCEDURE("to", move(x, wh_device_at(place)));
}

wh_tensor *wh_moved_to(wh_tensor *x, const wh_device *place)
{
    return x && (wh_is_symbolic(x) || move(x, place) == WH_OK) ? x : NULL;
}
