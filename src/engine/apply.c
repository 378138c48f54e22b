#include "engine/launch.h"
#include "engine/primitive.h"
#include "engine/program.h"
#include "engine/tape.h"

static wh_prim_entry *registered;

void wh_register_prim(wh_prim_entry *entry)
{
    entry->next = registered;
    registered = entry;
}

const wh_prim *wh_find_prim(const char *name)
{
    for (const wh_prim_entry *entry = registered; entry; entry = entry->next)
        if (strcmp(entry->prim->name, name) == 0)
            return entry->prim;
    return NULL;
}

const wh_prim_entry *wh_registered_prims(void)
{
    return registered;
}

wh_status wh_infer_same(wh_call *call)
{
    const wh_tensor *x = call->in[0];
    wh_tensor_set_shape(call->out[0], x->dtype, x->rank, x->shape);
    return WH_OK;
}

wh_status wh_infer_nothing(wh_call *call)
{
    (void)call;
    return WH_OK;
}

wh_status wh_share_operand(const wh_call *call)
{
    wh_tensor_share(call->out[0], call->in[0]);
    return WH_OK;
}

wh_tensor *wh_pass_grad(const wh_call *call, wh_tensor *g, int arg)
{
    (void)call, (void)arg;
    return g;
}

static wh_status check_operands(const wh_op *op)
{
    const wh_prim *prim = op->prim;
    if ((prim->inputs == WH_ANY ? op->in_count < 1 : op->in_count != prim->inputs) ||
        (prim->attrs != WH_ANY && op->attr_count != prim->attrs))
        return wh_fail(WH_ERR_VALUE, "%s cannot take %d operands and %d attributes", prim->name,
                       op->in_count, op->attr_count);
    for (int i = 0; i < op->in_count; i++) {
        const wh_tensor *x = op->in[i];
        if (!x || wh_is_sparse(x))
            return wh_need_dense(x, i == 0 ? "x" : "an operand");
        if (wh_in_set(prim->patterns, i) != !!(x->flags & WH_IS_PATTERN))
            return wh_fail(WH_ERR_TYPE, "operand %d of %s is of the wrong kind", i, prim->name);
    }
    return WH_OK;
}

static wh_call call_of(const wh_op *op, wh_tensor *const *out)
{
    return (wh_call){.in = op->in,
                     .out = out,
                     .attr = op->attr,
                     .in_count = op->in_count,
                     .attr_count = op->attr_count,
                     .variant = op->prim->variant,
                     .compute = WH_AUTO};
}

wh_status wh_infer(const wh_op *op, wh_tensor *out)
{
    WH_TRY(check_operands(op));
    wh_call call = call_of(op, &out);
    return op->prim->infer(&call);
}

wh_dtype wh_compute_dtype_of(const wh_op *op)
{
    wh_tensor *out = &(wh_tensor){0};
    wh_call call = call_of(op, &out);
    return op->prim->kernel == WH_KERNEL_map && op->prim->infer(&call) == WH_OK ? call.compute
                                                                                : WH_AUTO;
}

/* A write to a variable gives it a new value, which its other views cannot follow. But a write to a
 * view of a captured tensor does reach memory when the program runs. */
static wh_status note_sharing(wh_tensor *view, wh_tensor *base)
{
    if (base->identity && !(base->flags & WH_VIEWS_HELD))
        return wh_set_view_base(view, base);
    if (!(base->flags & (WH_IS_CONSTANT | WH_IS_NUMBER)))
        view->flags |= WH_VIEWS_HELD;
    return WH_OK;
}

static wh_status apply(const wh_op *op, const wh_tensor *donated, wh_tensor **out)
{
    const wh_prim *prim = op->prim;
    WH_TRY(check_operands(op));
    wh_program *program = wh_current_program();
    bool recording = wh_is_grad_enabled();
    if (recording || program)
        WH_TRY(wh_check_histories(op));
    for (int i = 0; i < wh_output_count(prim); i++)
        if (!(out[i] = wh_tensor_blank()))
            return WH_ERR_MEMORY;

    wh_call call = call_of(op, out);
    WH_TRY(prim->infer(&call));
    WH_TRY(program ? wh_program_append(program, op, out) : wh_execute(prim, &call, donated));
    if (program && (prim->view || prim->alias))
        WH_TRY(note_sharing(out[0], op->in[0]));
    else if (prim->view && out[0]->storage == op->in[0]->storage)
        WH_TRY(wh_set_view_base(out[0], op->in[0]));
    return recording ? wh_record(op, out, program != NULL) : WH_OK;
}

wh_status wh_apply_owned(const wh_op *op, const wh_tensor *donated, wh_tensor **out)
{
    int count = wh_output_count(op->prim);
    for (int i = 0; i < count; i++)
        out[i] = NULL;
    wh_status status = apply(op, donated, out);
    for (int i = 0; status != WH_OK && i < count; i++) {
        wh_release(out[i]);
        out[i] = NULL;
    }
    return status;
}

wh_status wh_apply_all(const wh_op *op, wh_tensor **out)
{
    const wh_tensor *donated = NULL;
    for (int i = 0; op->prim->reuses && i < op->in_count; i++)
        donated = op->in[i] && op->in[i]->flags & WH_IS_DONATED ? op->in[i] : donated;
    return wh_adopt_all(wh_output_count(op->prim), out, wh_apply_owned(op, donated, out));
}

wh_tensor *wh_apply(const wh_op *op)
{
    wh_tensor *out[WH_MAX_OUTPUTS] = {NULL};
    wh_apply_all(op, out);
    return out[0];
}
