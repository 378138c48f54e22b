/* The backward pass. Nodes are numbered as they are made, so descending order visits each after all
 * its users. The pass keeps its state in arrays of its own, never in the nodes, and runs in loops,
 * so a tape may be any length. Gradient rules call ordinary operations: inside a program the same
 * pass appends the gradient to it. */
#include "autograd/grad.h"
#include "base/alloc.h"
#include "base/lock.h"
#include "engine/hook.h"
#include "engine/interrupt.h"
#include "engine/program.h"
#include "ops/ops.h"

typedef struct {
    wh_node *node;
    wh_tensor *grad;    /* owned */
    wh_tensor *earlier; /* owned; the sum of the terms before those in `grad`, or NULL */
    int64_t added;      /* the elements that have been added to `grad` */
    int64_t uses;       /* an upper bound on the number of terms */
    wh_dtype dtype;     /* of the terms */
    bool target;        /* its gradient is a result */
    bool needed;        /* it is a target or leads to one */
} visit;

typedef struct {
    visit *visits; /* in descending order */
    wh_node **heap;
    uint64_t number;
    bool collected;     /* `visits` is complete */
    wh_box_state *undo; /* scratch; with a hook, the gradients as they were before the pass */
    int64_t undo_count;
    int64_t count, capacity, heap_count, heap_capacity;
} pass;

static WH_THREAD_LOCAL uint64_t current_pass;

uint64_t wh_backward_pass(void)
{
    return current_pass;
}

static wh_status push(pass *p, wh_node *node)
{
    WH_TRY(wh_reserve(&p->heap, &p->heap_capacity, p->heap_count + 1, sizeof(wh_node *)));
    int64_t i = p->heap_count++;
    for (; i > 0 && p->heap[(i - 1) / 2]->order < node->order; i = (i - 1) / 2)
        p->heap[i] = p->heap[(i - 1) / 2];
    p->heap[i] = node;
    return WH_OK;
}

static wh_node *pop(pass *p)
{
    wh_node *top = p->heap[0];
    wh_node *moved = p->heap[--p->heap_count];
    int64_t i = 0;
    for (int64_t child = 1; child < p->heap_count; i = child, child = 2 * i + 1) {
        child += child + 1 < p->heap_count && p->heap[child + 1]->order > p->heap[child]->order;
        if (p->heap[child]->order <= moved->order)
            break;
        p->heap[i] = p->heap[child];
    }
    p->heap[i] = moved;
    return top;
}

static wh_node *operand_node(const wh_node *node, int i)
{
    return node->saved[i].tensor->node;
}

static wh_status collect(pass *p)
{
    while (p->heap_count > 0) {
        wh_node *node = pop(p);
        if (p->count > 0 && p->visits[p->count - 1].node == node) {
            p->visits[p->count - 1].uses++;
            continue;
        }
        WH_TRY(wh_reserve(&p->visits, &p->capacity, p->count + 1, sizeof(visit)));
        p->visits[p->count++] = (visit){.node = wh_object_retain(node), .uses = 1};
        for (int i = 0; i < node->in_count; i++)
            if (operand_node(node, i))
                WH_TRY(push(p, operand_node(node, i)));
    }
    p->collected = true;
    return WH_OK;
}

static visit *find(const pass *p, const wh_node *node)
{
    for (int64_t low = 0, high = p->count; node && low < high;) {
        visit *v = &p->visits[(low + high) / 2];
        if (v->node == node)
            return v;
        if (v->node->order > node->order)
            low = v - p->visits + 1;
        else
            high = v - p->visits;
    }
    return NULL;
}

static visit *needed_operand(const pass *p, const wh_node *node, int i)
{
    visit *v = find(p, operand_node(node, i));
    return v && v->needed ? v : NULL;
}

static int snapshot_count(const wh_node *node)
{
    return node->prim ? node->in_count + wh_output_count(node->prim) : 0;
}

static wh_status refuse_freed(const wh_node *node)
{
    return wh_fail(WH_ERR_STATE,
                   "an earlier backward pass freed what %s saved; give that pass retain_graph=True",
                   node->prim->name);
}

static wh_status check_saved(const wh_node *node)
{
    for (const wh_snapshot *s = node->saved; s != node->saved + snapshot_count(node); s++) {
        if (!s->has_data)
            continue;
        wh_lock(s);
        const wh_storage *storage = s->tensor->storage;
        bool changed = storage && storage->version != s->version;
        bool external = storage && storage->external;
        wh_unlock(s);
        if (!storage)
            return refuse_freed(node);
        if (changed && !wh_current_program())
            return wh_fail(WH_ERR_STATE,
                           "a tensor of shape %s that the gradient of %s needs was changed in "
                           "place after it was used",
                           WH_SHAPE(s->tensor), node->prim->name);
        if (external && !wh_current_program() && wh_snapshot_changed_outside(s))
            return wh_fail(WH_ERR_STATE,
                           "a tensor of shape %s that the gradient of %s needs shares memory that "
                           "was changed after it was used; write after backward, or use a clone()",
                           WH_SHAPE(s->tensor), node->prim->name);
    }
    return WH_OK;
}

static bool runs(const pass *p, const wh_node *node)
{
    for (int i = 0; i < node->in_count; i++)
        if (needed_operand(p, node, i))
            return true;
    return false;
}

static wh_status mark_needed(const pass *p)
{
    for (int64_t at = p->count - 1; at >= 0; at--) {
        visit *v = &p->visits[at];
        bool running = runs(p, v->node);
        if (running)
            WH_TRY(check_saved(v->node));
        v->needed = v->target || running;
    }
    return WH_OK;
}

static wh_status replace(wh_tensor **place, wh_tensor *g)
{
    if (!g)
        return wh_failure();
    wh_retain(g);
    wh_release(*place);
    *place = g;
    return WH_OK;
}

/* Prepares the running sum for the term `g`. With more than two terms, a 16-bit sum is widened and
 * a long one is summed in blocks, so that rounding errors do not grow with a tensor's uses. */
static wh_status prepare_sum(visit *v, const wh_tensor *g)
{
    enum { BLOCK = 256 };
    if (!v->grad || v->uses <= 2)
        return WH_OK;
    int64_t size = wh_max64(wh_elements(wh_tracked(v->grad)), 1);
    v->added += wh_max64(wh_min64(wh_elements(wh_tracked(g)), size), 1);
    if (v->grad->dtype == WH_FLOAT16 || v->grad->dtype == WH_BFLOAT16)
        WH_TRY(replace(&v->grad, wh_cast(v->grad, WH_FLOAT32)));
    if (v->added / BLOCK < size)
        return WH_OK;
    WH_TRY(replace(&v->earlier, v->earlier ? wh_add_grads(v->earlier, v->grad) : v->grad));
    wh_release(v->grad);
    v->grad = NULL;
    v->added = 0;
    return WH_OK;
}

static wh_status add_term(visit *v, wh_tensor *g)
{
    if (!g)
        return wh_failure();
    v->dtype = g->dtype;
    return replace(&v->grad, v->grad ? wh_add_grads(v->grad, g) : g);
}

/* Completes the sum, once all its terms are in. */
static wh_status total(visit *v)
{
    if (v->earlier) {
        WH_TRY(replace(&v->grad, v->grad ? wh_add_grads(v->earlier, v->grad) : v->earlier));
        wh_release(v->earlier);
        v->earlier = NULL;
    }
    return v->grad->dtype == v->dtype ? WH_OK : replace(&v->grad, wh_cast(v->grad, v->dtype));
}

/* The rule gets its own aliases of the saved tensors, which no other pass can free. The result's
 * alias points to the node, so that a recorded pass can be differentiated in turn. */
static wh_status restore(wh_node *node, wh_tensor **tensors)
{
    for (int i = 0; i < snapshot_count(node); i++) {
        const wh_snapshot *s = &node->saved[i];
        wh_tensor *x = tensors[i] = s->tensor;
        if (!x || x->flags & (WH_IS_NUMBER | WH_IS_PATTERN) || !(s->has_data || x->identity))
            continue;
        /* A captured tensor may get other memory later, so the program reads the tensor itself. */
        if (s->held && wh_current_program()) {
            if (!(tensors[i] = wh_if_training(s->held, s->held)))
                return wh_failure();
            wh_bind_node(tensors[i], x->node);
            continue;
        }
        tensors[i] = wh_adopt(wh_tensor_blank());
        if (!tensors[i])
            return WH_ERR_MEMORY;
        wh_lock(s);
        wh_tensor_share(tensors[i], x);
        wh_unlock(s);
        if (s->has_data && !tensors[i]->storage)
            return refuse_freed(node);
        wh_bind_node(tensors[i], i == node->in_count ? node : x->node);
    }
    return WH_OK;
}

/* Frees what the node saved, except the operands and outputs in `kept`. */
static void free_saved(wh_node *node, wh_tensor *const *restored, unsigned kept)
{
    for (int i = 0; i < snapshot_count(node); i++) {
        bool wanted =
            i < node->in_count ? wh_in_set(kept, i) : kept & WH_OUT << (i - node->in_count);
        const wh_snapshot *s = &node->saved[i];
        if (wanted || !s->has_data)
            continue;
        wh_lock(s);
        wh_storage *storage = s->tensor->storage;
        s->tensor->storage = NULL;
        wh_unlock(s);
        wh_object_release(storage);
        if (kept && restored[i]->refs == 1) {
            wh_object_release(restored[i]->storage);
            restored[i]->storage = NULL;
        }
    }
}

/* Sums and casts a rule's result to fit operand `x`. */
static wh_tensor *fit_to_operand(wh_tensor *g, wh_tensor *x)
{
    return g && wh_is_sparse(g) ? g : wh_as_dtype(wh_sum_like(g, x), x->dtype);
}

/* Calls the user's rule, which fills `given` with `count` gradients. */
static wh_status run_callback(const wh_callback *callback, wh_tensor *g, wh_tensor *result,
                              int count, wh_tensor **given)
{
    g = wh_own_grad(g);
    if (!g)
        return wh_failure();
    wh_error_clear();
    int depth = wh_suspend_scopes();
    const char *operation = wh_set_operation(NULL);
    wh_status status =
        callback->rule.backward(callback->rule.context, g, result ? result : g, count, given);
    wh_set_operation(operation);
    wh_resume_scopes(depth);
    if (status != WH_OK && wh_error_status() == WH_OK)
        wh_set_error(status, "a custom gradient failed");
    return wh_adopt_all(count, given, status);
}

static wh_status run_hooks(visit *v)
{
    for (const wh_callback *hook = v->node->hooks; hook; hook = hook->next) {
        wh_tensor *given = NULL;
        WH_TRY(run_callback(hook, v->grad, NULL, 1, &given));
        if (given && !wh_may_be_same_shape(given, v->grad))
            return wh_fail(WH_ERR_VALUE, "a hook gave shape %s for a gradient of shape %s",
                           WH_SHAPE(given), WH_SHAPE(v->grad));
        WH_TRY(given
                   ? replace(&v->grad, given->dtype == v->dtype ? given : wh_cast(given, v->dtype))
                   : WH_OK);
    }
    return WH_OK;
}

/* The last rule to read a gradient that nothing else holds may write over it. */
static wh_tensor *apply_rule(const visit *v, const wh_call *call, wh_tensor *g, int arg, bool last)
{
    const wh_prim *prim = v->node->prim;
    bool donated = last && prim->reads_once && !v->target && g->refs == 1 && g->storage &&
                   wh_storage_is_private(g->storage) && !(g->flags & WH_IS_NUMBER) &&
                   !wh_is_grad_enabled() && !wh_current_program();
    if (!donated)
        return prim->grad(call, g, arg);
    g->flags |= WH_IS_DONATED;
    wh_tensor *term = prim->grad(call, g, arg);
    g->flags &= ~(unsigned)WH_IS_DONATED;
    return term;
}

/* Adding in place keeps each of many slices of one tensor from costing as much as all of it. */
static bool can_add_in_place(const wh_prim *prim, const wh_tensor *g, const wh_tensor *total)
{
    return prim->add_grad && total && total->storage && total->refs == 1 &&
           wh_storage_await(total->storage, true) == WH_OK &&
           wh_storage_is_private(total->storage) && wh_is_contiguous(total) &&
           !wh_needs_grad(total) && total->place == g->place &&
           wh_elements(g) < wh_elements(total) && !wh_is_grad_enabled() && !wh_current_program();
}

static wh_status step(const pass *p, const visit *v, bool keep)
{
    enum { FEW = 16 };
    wh_node *node = v->node;
    int waiting = 0;
    unsigned needed = 0;
    for (int i = 0; i < node->in_count; i++)
        if (needed_operand(p, node, i)) {
            waiting++;
            needed |= 1U << wh_min64(i, 15);
        }
    if (!waiting)
        return WH_OK;
    int count = snapshot_count(node);
    wh_tensor *few[FEW];
    wh_tensor **in = 2 * count <= FEW ? few : wh_scratch(count, 2 * sizeof(wh_tensor *));
    wh_tensor *g = wh_is_sparse(v->grad) ? wh_to_dense(v->grad) : v->grad;
    WH_TRY(in && g ? restore(node, in) : wh_failure());
    wh_call call = {.in = in,
                    .out = in + node->in_count,
                    .attr = node->attr,
                    .in_count = node->in_count,
                    .attr_count = node->attr_count,
                    .variant = node->prim->variant,
                    .compute = WH_AUTO};
    wh_tensor **given = node->callback || node->prim->all_grads ? in + count : NULL;
    if (given) {
        memset(given, 0, (size_t)node->in_count * sizeof(wh_tensor *));
        current_pass = node->callback ? p->number : current_pass;
        WH_TRY(node->callback
                   ? run_callback(node->callback, g, call.out[0], node->in_count - 1, given + 1)
                   : node->prim->all_grads(&call, g, needed, given));
    }
    /* Of two operands the smaller goes first, so that the larger is freed before its gradient is
     * made. */
    bool reversed = node->in_count == 2 && !keep && wh_elements(in[1]) < wh_elements(in[0]);
    for (int turn = 0; turn < node->in_count; turn++) {
        int i = reversed ? 1 - turn : turn;
        visit *operand = needed_operand(p, node, i);
        if (!operand || (given && !given[i]))
            continue;
        if (reversed && turn == 1 && !given)
            free_saved(node, in, node->prim->saves[i]);
        if (operand->grad) {
            wh_scope scope = wh_scope_begin();
            WH_TRY(wh_leave(scope, prepare_sum(operand, node->prim->add_grad ? g : operand->grad)));
        }
        wh_scope scope = wh_scope_begin();
        if (can_add_in_place(node->prim, g, operand->grad)) {
            WH_TRY(wh_leave(scope, node->prim->add_grad(&call, g, operand->grad)));
            continue;
        }
        wh_tensor *term =
            given ? wh_to_dense(given[i]) : apply_rule(v, &call, g, i, --waiting == 0);
        WH_TRY(wh_leave(scope, add_term(operand, fit_to_operand(term, in[i]))));
    }
    if (!keep)
        free_saved(node, in, 0);
    return WH_OK;
}

static wh_status seed(const pass *p, wh_tensor *y, wh_tensor *given)
{
    wh_tensor *values = wh_tracked(y);
    wh_tensor *g = given ? wh_grad_to_values(y, given)
                         : wh_broadcast_like(wh_as_dtype(wh_scalar_int(1), y->dtype), values);
    visit *v = wh_needs_grad(values) ? find(p, values->node) : NULL;
    if (!g)
        return wh_failure();
    if (!v || !v->needed)
        return WH_OK;
    WH_TRY(prepare_sum(v, g));
    return add_term(v, g);
}

static wh_status start(pass *p, int count, wh_tensor *const *outputs)
{
    static _Atomic uint64_t passes;
    p->number = ++passes;
    WH_TRY(wh_need_list(count, outputs, "outputs"));
    for (int i = 0; i < count; i++) {
        if (!outputs[i])
            return wh_failure();
        const wh_tensor *y = wh_tracked(outputs[i]);
        if (wh_needs_grad(y))
            WH_TRY(push(p, y->node));
    }
    return collect(p);
}

static wh_status propagate(const pass *p, int count, wh_tensor *const *outputs,
                           wh_tensor *const *seeds, unsigned flags)
{
    for (int i = 0; i < count; i++)
        WH_TRY(wh_check_history(wh_tracked(outputs[i])));
    WH_TRY(mark_needed(p));
    for (int i = 0; i < count; i++) {
        wh_scope scope = wh_scope_begin();
        WH_TRY(wh_leave(scope, seed(p, outputs[i], seeds ? seeds[i] : NULL)));
    }
    bool keep = flags & WH_RETAIN_GRAPH || wh_current_program();
    bool called_back = false; /* a user's rule may have changed saved tensors */
    for (visit *v = p->visits; v < p->visits + p->count; v++) {
        if (v->earlier || (v->grad && v->grad->dtype != v->dtype)) {
            wh_scope scope = wh_scope_begin();
            WH_TRY(wh_leave(scope, total(v)));
        }
        if (v->grad && v->node->hooks && (v->node->prim || flags & WH_FOR_UPDATE)) {
            wh_scope scope = wh_scope_begin();
            WH_TRY(wh_leave(scope, run_hooks(v)));
            called_back = true;
        }
        if (!keep && v->node->prim && v->node->hooks) { /* which may hold the tensor's own graph */
            wh_callback *hooks = v->node->hooks;
            v->node->hooks = NULL;
            wh_object_release(hooks);
        }
        if (v->grad && v->node->prim) {
            WH_TRY(wh_check_interrupt());
            WH_TRY(called_back && runs(p, v->node) ? check_saved(v->node) : WH_OK);
            called_back |= v->node->callback != NULL;
            wh_scope scope = wh_scope_begin();
            WH_TRY(wh_leave(scope, step(p, v, keep)));
        }
        if (!v->target) {
            wh_release(v->grad);
            v->grad = NULL;
        }
    }
    return WH_OK;
}

static void finish(pass *p)
{
    for (int64_t i = 0; i < p->count; i++) {
        wh_release(p->visits[i].grad);
        wh_release(p->visits[i].earlier);
        wh_object_release(p->visits[i].node);
    }
    wh_free(p->visits);
    wh_free(p->heap);
}

/* Whether the pass has a rule to run that other processes take part in. */
static bool communicates(const pass *p)
{
    bool found = false;
    for (int64_t at = p->count - 1; at >= 0; at--) {
        visit *v = &p->visits[at];
        bool running = runs(p, v->node);
        v->needed = v->target || running;
        found |= running && v->node->callback && v->node->callback->communicates;
    }
    return found;
}

/* Calls the hook at the end of a pass, unless it succeeded and involves no other rank. */
static wh_status report(const pass *p, wh_pass_end end)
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

static wh_status prepare_undo(pass *p, int64_t count, wh_grad_box *const *boxes)
{
    if (!(p->undo = wh_scratch(count, sizeof *p->undo)))
        return WH_ERR_MEMORY;
    for (; p->undo_count < count; p->undo_count++)
        WH_TRY(wh_save_box(boxes[p->undo_count], &p->undo[p->undo_count]));
    return WH_OK;
}

/* Marks the tensors that keep their gradients, and returns their number. */
static int64_t mark_boxes(const pass *p)
{
    int64_t targets = 0;
    for (int64_t i = 0; i < p->count; i++) {
        const wh_grad_box *box = p->visits[i].node->box;
        p->visits[i].target = box && !box->closed;
        targets += p->visits[i].target;
    }
    return targets;
}

static wh_status backward(pass *p, int count, wh_tensor *const *outputs, wh_tensor *const *seeds,
                          unsigned flags)
{
    if (wh_current_program())
        return wh_fail(WH_ERR_STATE, "gradients cannot accumulate while a program is being built; "
                                     "use gradients() or an optimizer's minimize()");
    WH_TRY(start(p, count, outputs));
    int64_t targets = mark_boxes(p);
    WH_TRY(propagate(p, count, outputs, seeds, flags | WH_FOR_UPDATE));
    wh_grad_box **boxes = wh_scratch(targets, sizeof(wh_grad_box *));
    wh_tensor **grads = wh_scratch(targets, sizeof(wh_tensor *));
    if (!boxes || !grads)
        return WH_ERR_MEMORY;
    int64_t found = 0;
    for (int64_t i = 0; i < p->count; i++)
        if (p->visits[i].grad && p->visits[i].node->box) {
            boxes[found] = p->visits[i].node->box;
            grads[found++] = p->visits[i].grad;
        }
    WH_TRY(wh_tape_hook ? prepare_undo(p, found, boxes) : WH_OK);
    return wh_accumulate(found, boxes, grads);
}

wh_status wh_backward_from(int count, wh_tensor *const *outputs, wh_tensor *const *seeds,
                           unsigned flags)
{
    wh_scope scope = wh_enter("backward");
    bool recording = wh_set_grad_enabled(flags & WH_CREATE_GRAPH);
    pass p = {0};
    wh_status status = backward(&p, count, outputs, seeds, flags);
    if (wh_tape_hook && !wh_current_program())
        status = report(&p, (wh_pass_end){.kind = WH_PASS_ACCUMULATES, .status = status});
    finish(&p);
    wh_set_grad_enabled(recording);
    return wh_leave(scope, status);
}

void wh_refuse_backward(int count, wh_tensor *const *outputs)
{
    if (!wh_tape_hook || wh_current_program())
        return;
    wh_scope scope = wh_enter("backward");
    pass p = {0};
    if (start(&p, count, outputs) == WH_OK)
        mark_boxes(&p);
    wh_status status =
        report(&p, (wh_pass_end){.kind = WH_PASS_ACCUMULATES, .status = WH_ERR_VALUE});
    finish(&p);
    (void)wh_leave(scope, status);
}

wh_status wh_backward(wh_tensor *y)
{
    return wh_backward_from(1, &y, NULL, 0);
}

static visit *visit_of(const pass *p, const wh_tensor *x)
{
    return wh_requires_grad(x) ? find(p, wh_tracked(x)->node) : NULL;
}

static wh_status mark_inputs(const pass *p, int count, wh_tensor *const *inputs)
{
    for (int i = 0; i < count; i++) {
        visit *v = visit_of(p, inputs[i]);
        if (!inputs[i])
            return wh_failure();
        if (v)
            v->target = true;
    }
    return WH_OK;
}

static wh_tensor *grad_of(const pass *p, const wh_tensor *x)
{
    const visit *v = visit_of(p, x);
    return v ? v->grad : NULL;
}

/* Reports the end of wh_gradients. `*replaced` becomes the hook's gradients, if it may give any. */
static wh_status report_gradients(const pass *p, wh_status status, unsigned flags, int count,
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
static wh_status gather_results(const pass *p, int count, wh_tensor *const *inputs,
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
    pass p = {0};
    wh_status status = start(&p, count, outputs);
    status = status ? status : mark_inputs(&p, input_count, inputs);
    status = status ? status : propagate(&p, count, outputs, seeds, flags);
    wh_tensor **replaced = NULL;
    if (wh_tape_hook)
        status = report_gradients(&p, status, flags, input_count, inputs, &replaced);
    status = status ? status : gather_results(&p, input_count, inputs, replaced, grads);
    finish(&p);
    wh_set_grad_enabled(recording);
    return wh_adopt_all(input_count, grads, wh_leave(scope, status));
}
