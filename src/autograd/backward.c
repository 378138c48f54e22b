/* `backward` and `grad`: which gradients are wanted, where they go, and what other ranks hear. */
#include "autograd/pass.h"
#include "engine/hook.h"
#include "engine/program.h"
#include "ops/ops.h"

/* Whether the pass has a rule to run that other processes take part in. */
static bool communicates(const wh_pass *p)
{
    bool found = false;
    for (int64_t at = p->count - 1; at >= 0; at--) {
        wh_visit *v = &p->visits[at];
        bool running = wh_node_runs(p, v->node);
        v->needed = v->target || running;
        found |= running && v->node->callback && v->node->callback->communicates;
    }
    return found;
}

/* Calls the hook at the end of a pass, unless it succeeded and involves no other rank. */
static wh_status report(const wh_pass *p, wh_pass_end end)
{
    end.communicates = p->collected && communicates(p);
    if (end.status == WH_OK && end.kind == WH_PASS_LOCAL && !end.communicates)
        return WH_OK;
    end.boxes = p->collected ? wh_scratch(p->count, sizeof(wh_grad_box *)) : NULL;
    for (int64_t i = 0; end.boxes && i < p->count; i++)
        if (p->visits[i].node->box)
            end.boxes[end.box_count++] = p->visits[i].node->box;
    if (!end.boxes && end.status == WH_OK)
        end.status = WH_ERR_MEMORY;
    wh_status status = wh_hook_end_pass(&end);
    for (int64_t i = 0; status != WH_OK && i < p->undo_count; i++)
        wh_restore_box(&p->undo[i]);
    return status;
}

static wh_status prepare_undo(wh_pass *p, int64_t count, wh_grad_box *const *boxes)
{
    if (!(p->undo = wh_scratch(count, sizeof *p->undo)))
        return WH_ERR_MEMORY;
    for (; p->undo_count < count; p->undo_count++)
        WH_TRY(wh_save_box(boxes[p->undo_count], &p->undo[p->undo_count]));
    return WH_OK;
}

/* Marks the tensors that keep their gradients, and returns their number. */
static int64_t mark_boxes(const wh_pass *p)
{
    int64_t targets = 0;
    for (int64_t i = 0; i < p->count; i++) {
        const wh_grad_box *box = p->visits[i].node->box;
        p->visits[i].target = box && !box->closed;
        targets += p->visits[i].target;
    }
    return targets;
}

static wh_status backward(wh_pass *p, int count, wh_tensor *const *outputs, wh_tensor *const *seeds,
                          unsigned flags)
{
    if (wh_current_program())
        return wh_fail(WH_ERR_STATE, "gradients cannot accumulate while a program is being built; "
                                     "use gradients() or an optimizer's minimize()");
    WH_TRY(wh_start_pass(p, count, outputs));
    int64_t targets = mark_boxes(p);
    WH_TRY(wh_propagate(p, count, outputs, seeds, flags | WH_FOR_UPDATE));
    wh_grad_box **boxes = wh_scratch(targets, sizeof(wh_grad_box *));
    wh_tensor **grads = wh_scratch(targets, sizeof(wh_tensor *));
    if (!boxes || !grads)
        return WH_ERR_MEMORY;
    int64_t found = 0;
    for (int64_t i = 0; i < p->count; i++)
        if (p->visits[i].terms.grad && p->visits[i].node->box) {
            boxes[found] = p->visits[i].node->box;
            grads[found++] = p->visits[i].terms.grad;
        }
    WH_TRY(wh_tape_hook ? prepare_undo(p, found, boxes) : WH_OK);
    return wh_accumulate(found, boxes, grads);
}

wh_status wh_backward_from(int count, wh_tensor *const *outputs, wh_tensor *const *seeds,
                           unsigned flags)
{
    wh_scope scope = wh_enter("backward");
    bool recording = wh_set_grad_enabled(flags & WH_CREATE_GRAPH);
    wh_pass p = {0};
    wh_status status = backward(&p, count, outputs, seeds, flags);
    if (wh_tape_hook && !wh_current_program())
        status = report(&p, (wh_pass_end){.kind = WH_PASS_ACCUMULATES, .status = status});
    wh_finish_pass(&p);
    wh_set_grad_enabled(recording);
    return wh_leave(scope, status);
}

void wh_refuse_backward(int count, wh_tensor *const *outputs)
{
    if (!wh_tape_hook || wh_current_program())
        return;
    wh_scope scope = wh_enter("backward");
    wh_pass p = {0};
    if (wh_start_pass(&p, count, outputs) == WH_OK)
        mark_boxes(&p);
    wh_status status =
        report(&p, (wh_pass_end){.kind = WH_PASS_ACCUMULATES, .status = WH_ERR_VALUE});
    wh_finish_pass(&p);
    (void)wh_leave(scope, status);
}

wh_status wh_backward(wh_tensor *y)
{
    return wh_backward_from(1, &y, NULL, 0);
}

static wh_visit *visit_of(const wh_pass *p, const wh_tensor *x)
{
    return wh_requires_grad(x) ? wh_find_visit(p, wh_tracked(x)->node) : NULL;
}

static wh_status mark_inputs(const wh_pass *p, int count, wh_tensor *const *inputs)
{
    for (int i = 0; i < count; i++) {
        wh_visit *v = visit_of(p, inputs[i]);
        if (!inputs[i])
            return wh_failure();
        if (v)
            v->target = true;
    }
    return WH_OK;
}

static wh_tensor *grad_of(const wh_pass *p, const wh_tensor *x)
{
    const wh_visit *v = visit_of(p, x);
    return v ? v->terms.grad : NULL;
}

/* Reports the end of wh_gradients. `*replaced` becomes the hook's gradients, if it may give any. */
static wh_status report_gradients(const wh_pass *p, wh_status status, unsigned flags, int count,
                                  wh_tensor *const *inputs, wh_tensor ***replaced)
{
    if (!(flags & WH_FOR_UPDATE))
        return report(p, (wh_pass_end){.kind = WH_PASS_LOCAL, .status = status});
    wh_tensor **grads = wh_scratch(count, 2 * sizeof(wh_tensor *));
    if (!grads)
        return report(p, (wh_pass_end){.kind = WH_PASS_LOCAL, .status = WH_ERR_MEMORY});
    *replaced = grads + count;
    for (int i = 0; i < count; i++) {
        grads[i] = status ? NULL : grad_of(p, inputs[i]);
        (*replaced)[i] = NULL;
    }
    return report(p, (wh_pass_end){.kind = WH_PASS_FOR_UPDATE,
                                   .status = status,
                                   .count = count,
                                   .inputs = inputs,
                                   .grads = grads,
                                   .replaced = *replaced});
}

/* Leaves owned references in `grads`. */
static wh_status gather_results(const wh_pass *p, int count, wh_tensor *const *inputs,
                                wh_tensor *const *replaced, wh_tensor **grads)
{
    for (int i = 0; i < count; i++) {
        wh_tensor *g = replaced && replaced[i] ? replaced[i] : grad_of(p, inputs[i]);
        if (g && !(grads[i] = wh_retain(wh_grad_from_values(inputs[i], wh_own_grad(g)))))
            return wh_failure();
    }
    return WH_OK;
}

wh_status wh_gradients(int count, wh_tensor *const *outputs, wh_tensor *const *seeds,
                       int input_count, wh_tensor *const *inputs, unsigned flags, wh_tensor **grads)
{
    WH_TRY(wh_need_list(input_count, inputs, "inputs"));
    WH_TRY(wh_need_list(input_count, grads, "grads"));
    for (int i = 0; i < input_count; i++)
        grads[i] = NULL;
    wh_scope scope = wh_enter("grad");
    bool recording = wh_set_grad_enabled(flags & WH_CREATE_GRAPH);
    wh_pass p = {0};
    wh_status status = wh_start_pass(&p, count, outputs);
    status = status ? status : mark_inputs(&p, input_count, inputs);
    status = status ? status : wh_propagate(&p, count, outputs, seeds, flags);
    wh_tensor **replaced = NULL;
    if (wh_tape_hook)
        status = report_gradients(&p, status, flags, input_count, inputs, &replaced);
    status = status ? status : gather_results(&p, input_count, inputs, replaced, grads);
    wh_finish_pass(&p);
    wh_set_grad_enabled(recording);
    return wh_adopt_all(input_count, grads, wh_leave(scope, status));
}
