/* These primitives are not registered, so no file can name them. */
#include "engine/hook.h"

const wh_hook *_Atomic wh_tape_hook;

typedef struct {
    int depth;
    const char *operation;
} saved_state;

static saved_state leave_scopes(void)
{
    return (saved_state){wh_suspend_scopes(), wh_set_operation(NULL)};
}

static wh_status return_to_scopes(saved_state from, wh_status status)
{
    wh_set_operation(from.operation);
    wh_resume_scopes(from.depth);
    if (status != WH_OK && wh_error_status() == WH_OK)
        wh_set_error(status, "the ranks could not go on together");
    return status;
}

wh_status wh_hook_end_pass(const wh_pass_end *end)
{
    saved_state from = leave_scopes();
    wh_status status = wh_tape_hook->end_pass(end);
    status = return_to_scopes(from, end->status ? end->status : status);
    return wh_adopt_all(end->count, end->replaced, status);
}

wh_status wh_hook_end_run(const wh_program *program)
{
    saved_state from = leave_scopes();
    return return_to_scopes(from, wh_tape_hook->end_run(program));
}

static wh_status infer_rows(wh_call *call)
{
    for (int i = 0; i < call->in_count; i++) {
        const wh_tensor *x = call->in[i];
        if (x->rank == 0)
            return wh_fail(WH_ERR_VALUE, "rows and their indices must have an axis");
        wh_tensor_set_shape(call->out[i], x->dtype, x->rank, x->shape);
        call->out[i]->shape[0] = WH_UNKNOWN;
    }
    return WH_OK;
}

static wh_status run_step(const wh_call *call)
{
    wh_tensor *results[WH_MAX_OUTPUTS] = {NULL};
    saved_state from = leave_scopes();
    wh_status status = return_to_scopes(from, wh_tape_hook->step(call, results));
    for (int i = 0; i < call->in_count; i++) {
        if (status == WH_OK)
            wh_tensor_share(call->out[i], results[i]);
        wh_release(results[i]);
    }
    return status;
}

static wh_tensor *refuse_grad(const wh_call *call, wh_tensor *g, int arg)
{
    (void)call, (void)g, (void)arg;
    return wh_fail_null(WH_ERR_UNSUPPORTED,
                        "a gradient that is averaged over the ranks has no gradient of its own; "
                        "take this rank's with static.gradients()");
}

/* Marked `random`, since each run gives a new result. */
WH_PRIVATE_PRIMITIVE(across_ranks, .inputs = 1, .attrs = WH_HOOK_ATTRS, .random = true,
                     .infer = wh_infer_same, .run = run_step, .grads = WH_0, .grad = refuse_grad);

WH_PRIVATE_PRIMITIVE(rows_across_ranks, .inputs = 2, .attrs = WH_HOOK_ATTRS, .extra_outputs = 1,
                     .random = true, .infer = infer_rows, .run = run_step, .grads = WH_0,
                     .grad = refuse_grad);

static wh_status run_nothing(const wh_call *call)
{
    (void)call;
    return WH_OK;
}

/* The passes treat it as a write, though what has changed is other processes and not its operand.
 */
const wh_prim wh_prim_keep_step = {.name = "keep_step",
                                   .inputs = 1,
                                   .attrs = WH_HOOK_ATTRS,
                                   .strided = WH_0,
                                   .writes = WH_1,
                                   .infer = wh_infer_nothing,
                                   .run = run_nothing};

static wh_status append_step(int count, wh_tensor *const *operands, const int64_t *attr,
                             wh_tensor **results)
{
    if (!wh_tape_hook || !wh_current_program())
        return wh_fail(WH_ERR_STATE, "a step needs a hook and a program");
    const wh_prim *prim = count == 1 ? &wh_prim_across_ranks : &wh_prim_rows_across_ranks;
    WH_TRY(wh_apply_all(&(wh_op){prim, operands, count, attr, WH_HOOK_ATTRS}, results));
    WH_TRY(wh_apply_all(WH_OP(keep_step, results, 1, attr, WH_HOOK_ATTRS), NULL));
    wh_mark_training_write();
    return WH_OK;
}

wh_status wh_hook_step(int count, wh_tensor *const *operands, const int64_t *attr,
                       wh_tensor **results)
{
    wh_scope scope = wh_enter("DataParallel");
    return wh_leave_with(scope, append_step(count, operands, attr, results), count, results);
}
