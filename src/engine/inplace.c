#include "engine/inplace.h"

#include "engine/launch.h"
#include "engine/program.h"
#include "engine/tape.h"

static wh_status infer_store(wh_call *call)
{
    const wh_tensor *target = call->in[0];
    const wh_tensor *source = call->in[1];
    if (source->dtype != target->dtype)
        return wh_fail(WH_ERR_TYPE, "the result is %s, but x is %s", wh_dtype_name(source->dtype),
                       wh_dtype_name(target->dtype));
    if (!wh_may_be_same_shape(source, target))
        return wh_fail(WH_ERR_VALUE, "the result has shape %s, but x has %s", WH_SHAPE(source),
                       WH_SHAPE(target));
    return WH_OK;
}

static wh_status run_store(const wh_call *call)
{
    wh_tensor *target = call->in[0];
    wh_tensor *source = call->in[1];
    source = wh_storages_overlap(target->storage, source->storage)
                 ? wh_converted(source, source->dtype)
                 : wh_retain(source);
    wh_status status = source ? wh_copy_into(target, source) : wh_failure();
    wh_release(source);
    return status;
}

WH_PRIMITIVE(store, .inputs = 2, .strided = WH_ALL, .writes = WH_0, .infer = infer_store,
             .run = run_store);

static bool on_tape(const wh_tensor *x, const wh_tensor *operand)
{
    return wh_is_grad_enabled() && (wh_needs_grad(x) || wh_needs_grad(operand));
}

bool wh_write_is_recorded(const wh_tensor *x, const wh_tensor *operand)
{
    return wh_current_program() || on_tape(x, operand);
}

static wh_status check_writable(const wh_tensor *x)
{
    WH_TRY(wh_need_dense(x, "x"));
    if (x->flags & WH_IS_NUMBER)
        return wh_fail(WH_ERR_VALUE, "a scalar cannot be changed in place");
    WH_TRY(wh_need_writable(x));
    if (wh_is_grad_enabled() && wh_needs_grad(x) && (wh_is_leaf(x) || x->flags & WH_VIEWS_LEAF))
        return wh_fail(
            WH_ERR_VALUE,
            "x, of shape %s, is a leaf that needs a gradient, or a view of one, and cannot be "
            "changed in place; do it under no_grad(), or on a clone()",
            WH_SHAPE(x));
    return WH_OK;
}

/* As in Paddle, a retained gradient stays that of the value which the tensor had then. */
static void rebind(wh_tensor *x, wh_node *node)
{
    if (wh_is_leaf(x) && x->node && x->node->box) {
        wh_object_release(x->node->box);
        x->node->box = NULL;
    }
    if (wh_is_leaf(x) && node && x->box && !node->box)
        node->box = wh_object_retain(x->box);
    wh_bind_node(x, node);
}

void wh_take_history(wh_tensor *x, const wh_tensor *result)
{
    rebind(x, wh_needs_grad(result) ? result->node : NULL);
    if (x->view_base)
        x->writes_seen = ++x->view_base->writes;
}

wh_tensor *wh_record_write(const wh_tensor *x, const wh_op *op)
{
    if (check_writable(x) || wh_infer(op, &(wh_tensor){0}) || wh_check_histories(op))
        return NULL;
    wh_tensor *result = wh_adopt(wh_tensor_alias(op->in[0]));
    return result && wh_record(op, &result, false) == WH_OK ? result : NULL;
}

wh_status wh_write_back(wh_tensor *x, wh_tensor *result)
{
    WH_TRY(check_writable(x));
    WH_TRY(wh_need_dense(result, "the result"));
    bool recorded = on_tape(x, result);
    const wh_op *store = WH_OP(store, WH_IN(x, result), WH_NO_ATTR);
    bool rebound = x->identity && !(x->flags & WH_VIEWS_HELD);
    if (rebound) {
        WH_TRY(wh_infer(store, NULL));
        WH_TRY(wh_check_variable(wh_current_program(), x));
        wh_tensor_share(x, result);
    } else if (recorded && wh_current_program()) {
        return wh_fail(
            WH_ERR_STATE,
            "x, of shape %s, was made outside the program, and a value that needs a gradient "
            "cannot be written to it; write to a clone(), or under no_grad()",
            WH_SHAPE(x));
    } else {
        WH_TRY(wh_apply_all(store, NULL));
    }
    if (recorded)
        wh_take_history(x, result);
    else if (x->view_base && rebound)
        x->writes_seen = ++x->view_base->writes;
    return WH_OK;
}

wh_status wh_apply_in_place(const wh_op *op)
{
    wh_tensor *x = op->in[0];
    WH_TRY(check_writable(x));
    bool recorded = false;
    for (int i = 0; i < op->in_count; i++)
        recorded |= op->in[i] && wh_write_is_recorded(x, op->in[i]);
    wh_tensor *result = NULL;
    WH_TRY(wh_apply_owned(op, recorded ? NULL : x, &result));
    wh_status status = WH_OK;
    if (!recorded && result->storage == x->storage)
        x->storage->version++;
    else
        status = wh_write_back(x, result);
    wh_release(result);
    return status;
}
