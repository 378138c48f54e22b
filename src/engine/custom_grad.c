/* A gradient that the caller supplies. */
#include "engine/tape.h"

/* Reached only when a program is replayed on the tape: a program cannot hold the callback. */
static wh_tensor *refuse_grad(const wh_call *call, wh_tensor *g, int arg)
{
    (void)call, (void)g, (void)arg;
    return wh_fail_null(WH_ERR_UNSUPPORTED,
                        "a custom gradient (PyLayer) inside a saved function cannot be "
                        "reached from outside it; "
                        "take the gradient inside, or call the PyLayer eagerly");
}

/* The other operands' data is never read, but they must not be declared `meta`: a pass would
 * replace them with meta tensors, and their gradients would silently be lost. */
/* Saved: `custom` | x, like... | | x; a `PyLayer`'s result, which has no gradient once saved */
WH_PRIMITIVE(custom, .inputs = WH_ANY, .strided = WH_ALL, .infer = wh_infer_same,
             .run = wh_share_operand, .grads = WH_ALL - WH_0, .saves = {WH_OUT, WH_OUT, WH_OUT},
             .grad = refuse_grad);

static void finish_callback(void *self)
{
    const wh_callback *callback = self;
    int depth = wh_suspend_scopes();
    if (callback->rule.release)
        callback->rule.release(callback->rule.context);
    wh_resume_scopes(depth);
    wh_object_release(callback->next);
}

/* Releases the rule's context if it fails. */
static wh_callback *new_callback(wh_gradient_rule rule)
{
    wh_callback *callback = wh_object_new(sizeof *callback, finish_callback);
    if (callback)
        callback->rule = rule;
    else if (rule.release)
        rule.release(rule.context);
    return callback;
}

static wh_tensor *with_gradient(wh_tensor *result, int count, wh_tensor *const *inputs,
                                wh_callback *callback)
{
    if (!result || !callback)
        return NULL;
    if (count < 0 || (count > 0 && !inputs) || !callback->rule.backward)
        return wh_fail_null(WH_ERR_VALUE, "it needs a list of inputs and a backward function");
    wh_tensor **in = wh_scratch(count + 1, sizeof(wh_tensor *));
    for (int i = 0; in && i <= count; i++) {
        wh_tensor *x = i ? inputs[i - 1] : result;
        in[i] = x ? wh_tracked(x) : NULL;
    }
    wh_tensor *y = in ? WH_APPLY(custom, in, count + 1, WH_NO_ATTR) : NULL;
    if (y && y->node)
        y->node->callback = wh_object_retain(callback);
    return y && wh_is_sparse(result)
               ? wh_adopt(
                     wh_tensor_sparse(result->structure, y, result->layout, result->index_dtype))
               : y;
}

wh_tensor *wh_with_gradient(wh_tensor *result, int count, wh_tensor *const *inputs,
                            wh_gradient_rule rule)
{
    wh_scope scope = wh_enter("PyLayer");
    wh_callback *callback = new_callback(rule);
    wh_tensor *y = with_gradient(result, count, inputs, callback);
    wh_object_release(callback);
    return wh_scope_end(scope, y);
}

static wh_status add_hook(wh_tensor *x, wh_callback *hook)
{
    if (!x || !hook)
        return wh_failure();
    if (!wh_requires_grad(x) || !hook->rule.backward)
        return wh_fail(WH_ERR_VALUE, "it needs a tensor that requires a gradient, and a function");
    wh_callback **last = &wh_tracked(x)->node->hooks;
    while (*last)
        last = &(*last)->next;
    *last = wh_object_retain(hook);
    return WH_OK;
}

wh_status wh_add_grad_hook(wh_tensor *x, wh_gradient_rule rule)
{
    wh_scope scope = wh_enter("register_hook");
    wh_callback *hook = new_callback(rule);
    wh_status status = add_hook(x, hook);
    wh_object_release(hook);
    return wh_leave(scope, status);
}
