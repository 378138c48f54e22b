/* Running the gradient rules of a pass, and users' hooks. */
#include "autograd/pass.h"
#include "base/lock.h"
#include "base/profile.h"
#include "engine/hook.h"
#include "engine/interrupt.h"
#include "engine/lazy.h"
#include "engine/program.h"
#include "ops/ops.h"

static WH_THREAD_LOCAL uint64_t current_pass;

uint64_t wh_backward_pass(void)
{
    return current_pass;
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

static wh_status mark_needed(const wh_pass *p)
{
    for (int64_t at = p->count - 1; at >= 0; at--) {
        wh_visit *v = &p->visits[at];
        bool running = wh_node_runs(p, v->node);
        if (running)
            WH_TRY(check_saved(v->node));
        v->needed = v->target || running;
    }
    return WH_OK;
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
        if (wanted || !node->saved[i].has_data)
            continue;
        wh_drop_snapshot_data(&node->saved[i]);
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

static wh_status run_hooks(wh_visit *v)
{
    for (const wh_callback *hook = v->node->hooks; hook; hook = hook->next) {
        wh_tensor *given = NULL;
        WH_TRY(run_callback(hook, v->terms.grad, NULL, 1, &given));
        if (given && !wh_may_be_same_shape(given, v->terms.grad))
            return wh_fail(WH_ERR_VALUE, "a hook gave shape %s for a gradient of shape %s",
                           WH_SHAPE(given), WH_SHAPE(v->terms.grad));
        WH_TRY(given ? wh_replace_grad(&v->terms.grad, given->dtype == v->terms.dtype
                                                           ? given
                                                           : wh_cast(given, v->terms.dtype))
                     : WH_OK);
    }
    return WH_OK;
}

static bool is_fusable(const wh_tensor *g)
{
    return g->storage && !wh_is_accelerator(g->place) && wh_elements(g) >= WH_LEAST_FUSED;
}

static bool may_write_in_place(void)
{
    return !wh_is_grad_enabled() && !wh_current_program();
}

/* The last rule to read a gradient that nothing else holds may write over it. A queue sees to that
 * itself, for the steps that it fuses. */
static wh_tensor *apply_rule(const wh_visit *v, const wh_call *call, wh_tensor *g, int arg,
                             bool last)
{
    const wh_prim *prim = v->node->prim;
    bool overwrites = prim->overwrites && arg == 0;
    bool donated = last && !v->target && g->refs == 1 && g->storage && may_write_in_place() &&
                   (overwrites || (prim->reads_once && !(wh_lazy && is_fusable(g))));
    if (donated && overwrites && wh_storage_await(g->storage, true))
        return NULL;
    if (!donated || !wh_storage_is_private(g->storage) || g->flags & WH_IS_NUMBER)
        return prim->grad(call, g, arg);
    g->flags |= WH_IS_DONATED;
    wh_tensor *term = prim->grad(call, g, arg);
    g->flags &= ~(unsigned)WH_IS_DONATED;
    return term;
}

/* Whether `v` is a view whose one term nobody sees, and which may so go straight to its base. */
static bool can_bypass(const wh_visit *v)
{
    const wh_prim *prim = v->node->prim;
    return prim && prim->view && v->terms.uses == 1 && !v->target && !v->node->hooks &&
           (prim->inputs == 1 || (prim->inputs == 2 && prim->meta == WH_1));
}

/* Sets `*place` to a view, of a running sum, that stands for the gradient of `v`; or to NULL.
 * Unless the part is a `slice` of that sum's own tensor, adding it there changes the order of the
 * additions, which is done only for a part that is very small. */
static wh_status find_place(const wh_pass *p, wh_visit *v, wh_tensor *like, const wh_tensor *part,
                            bool slice, int depth, wh_tensor **place)
{
    enum { DEEPEST = 8, VERY_SMALL = 32 };
    const wh_node *node = v->node;
    wh_visit *base = depth < DEEPEST && can_bypass(v) ? wh_needed_operand(p, node, 0) : NULL;
    bool pays = (depth > 0 || v->terms.uses > 1) &&
                (slice || wh_elements(part) <= wh_elements(like) / VERY_SMALL);
    if (!base)
        return pays ? wh_open_terms(&v->terms, like, part, place) : WH_OK;
    WH_TRY(find_place(p, base, node->saved[0].tensor, part, false, depth + 1, place));
    if (!*place)
        return WH_OK;
    wh_tensor *in[] = {*place, node->saved[node->in_count - 1].tensor};
    wh_tensor *view =
        wh_apply(&(wh_op){node->prim, in, node->in_count, node->attr, node->attr_count});
    *place = view && view->storage == in[0]->storage ? view : NULL;
    return view ? WH_OK : wh_failure();
}

/* Adding in place keeps each of many small parts of a tensor from costing as much as all of it. */
static wh_status add_operand_grad(const wh_pass *p, const wh_visit *v, const wh_call *call,
                                  wh_tensor *g, wh_visit *operand, int arg, bool last)
{
    const wh_prim *prim = v->node->prim;
    wh_tensor *place = NULL;
    if (prim->add_grad && may_write_in_place())
        /* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): `restore` set every operand */
        WH_TRY(find_place(p, operand, call->in[arg], g, prim->view, 0, &place));
    if (place) {
        g = wh_as_dtype(g, place->dtype);
        return g ? prim->add_grad(call, g, place) : wh_failure();
    }
    return wh_add_term(&operand->terms,
                       fit_to_operand(apply_rule(v, call, g, arg, last), call->in[arg]));
}

static wh_status step(const wh_pass *p, const wh_visit *v, bool keep)
{
    enum { FEW = 16 };
    wh_node *node = v->node;
    int waiting = 0;
    unsigned needed = 0;
    for (int i = 0; i < node->in_count; i++)
        if (wh_needed_operand(p, node, i)) {
            waiting++;
            needed |= 1U << wh_min64(i, 15);
        }
    if (!waiting)
        return WH_OK;
    int count = snapshot_count(node);
    wh_tensor *few[FEW];
    wh_tensor **in = 2 * count <= FEW ? few : wh_scratch(count, 2 * sizeof(wh_tensor *));
    wh_tensor *g = wh_is_sparse(v->terms.grad) ? wh_to_dense(v->terms.grad) : v->terms.grad;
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
    bool smaller_second = node->in_count == 2 && !keep && wh_elements(in[1]) < wh_elements(in[0]);
    bool reversed = smaller_second || node->prim->overwrites;
    for (int turn = 0; turn < node->in_count; turn++) {
        int i = reversed ? node->in_count - 1 - turn : turn;
        wh_visit *operand = wh_needed_operand(p, node, i);
        if (!operand || (given && !given[i]))
            continue;
        if (smaller_second && turn == 1 && !given)
            free_saved(node, in, node->prim->saves[i]);
        wh_scope scope = wh_scope_begin();
        WH_TRY(wh_leave(
            scope, given
                       ? wh_add_term(&operand->terms, fit_to_operand(wh_to_dense(given[i]), in[i]))
                       : add_operand_grad(p, v, &call, g, operand, i, --waiting == 0)));
    }
    if (!keep)
        free_saved(node, in, 0);
    return WH_OK;
}

static wh_status seed(const wh_pass *p, wh_tensor *y, wh_tensor *given)
{
    wh_tensor *values = wh_tracked(y);
    wh_tensor *g = given ? wh_grad_to_values(y, given)
                         : wh_broadcast_like(wh_as_dtype(wh_scalar_int(1), y->dtype), values);
    wh_visit *v = wh_needs_grad(values) ? wh_find_visit(p, values->node) : NULL;
    if (!g)
        return wh_failure();
    return v && v->needed ? wh_add_term(&v->terms, g) : WH_OK;
}

/* Readies the gradient of `v` for its rule. */
static wh_status complete(wh_visit *v, unsigned flags, bool keep, bool *called_back)
{
    if (wh_needs_totalling(&v->terms)) {
        wh_scope scope = wh_scope_begin();
        WH_TRY(wh_leave(scope, wh_total_terms(&v->terms)));
    }
    if (v->terms.grad && v->node->hooks && (v->node->prim || flags & WH_FOR_UPDATE)) {
        wh_scope scope = wh_scope_begin();
        WH_TRY(wh_leave(scope, run_hooks(v)));
        *called_back = true;
    }
    if (!keep && v->node->prim && v->node->hooks) { /* which may hold the tensor's own graph */
        wh_callback *hooks = v->node->hooks;
        v->node->hooks = NULL;
        wh_object_release(hooks);
    }
    return WH_OK;
}

typedef struct {
    wh_lazy_mode *chain;     /* from the first large gradient on, elementwise steps wait there */
    const wh_node *profiled; /* the node that began the open event, or NULL */
} progress;

/* Runs the steps that wait, and ends the event. */
static wh_status catch_up(progress *at)
{
    wh_status status = WH_OK;
    if (at->chain) {
        wh_lazy = NULL;
        status = at->chain->close(at->chain);
    }
    if (at->profiled)
        wh_end_event();
    *at = (progress){NULL, NULL};
    return status;
}

/* The profiler has an event for the nodes of each call, so it fuses no steps of different calls. */
static wh_status prepare_step(progress *at, const wh_visit *v)
{
    const wh_node *node = v->node;
    if (wh_is_profiling() && (!at->profiled || at->profiled->operation != node->operation ||
                              at->profiled->call != node->call)) {
        WH_TRY(catch_up(at));
        wh_begin_event(node->operation ? node->operation : node->prim->name, WH_BACKWARD);
        at->profiled = node;
    }
    if (!is_fusable(v->terms.grad) || wh_lazy || wh_current_program())
        return WH_OK;
    wh_lazy = at->chain = wh_open_chain(true);
    return at->chain ? WH_OK : WH_ERR_MEMORY;
}

static wh_status visit_all(const wh_pass *p, unsigned flags, progress *at)
{
    bool keep = flags & WH_RETAIN_GRAPH || wh_current_program();
    bool called_back = false; /* a user's rule may have changed saved tensors */
    for (wh_visit *v = p->visits; v < p->visits + p->count; v++) {
        WH_TRY(complete(v, flags, keep, &called_back));
        if (v->terms.grad && v->node->prim) {
            WH_TRY(wh_check_interrupt());
            WH_TRY(called_back && wh_node_runs(p, v->node) ? check_saved(v->node) : WH_OK);
            called_back |= v->node->callback != NULL;
            WH_TRY(prepare_step(at, v));
            wh_scope scope = wh_scope_begin();
            WH_TRY(wh_leave(scope, step(p, v, keep)));
        }
        if (!v->target)
            wh_free_terms(&v->terms);
    }
    return WH_OK;
}

wh_status wh_propagate(const wh_pass *p, int count, wh_tensor *const *outputs,
                       wh_tensor *const *seeds, unsigned flags)
{
    for (int i = 0; i < count; i++)
        WH_TRY(wh_check_history(wh_tracked(outputs[i])));
    WH_TRY(mark_needed(p));
    for (int i = 0; i < count; i++) {
        wh_scope scope = wh_scope_begin();
        WH_TRY(wh_leave(scope, seed(p, outputs[i], seeds ? seeds[i] : NULL)));
    }
    progress at = {NULL, NULL};
    wh_status status = visit_all(p, flags, &at);
    wh_status finished = catch_up(&at);
    return status ? status : finished;
}
