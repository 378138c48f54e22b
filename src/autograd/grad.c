#include "autograd/grad.h"

#include "base/lock.h"
#include "ops/sparse/sparse.h"
#include "tensor/sparse_aliases.h"

wh_tensor *wh_own_grad(wh_tensor *g)
{
    if (!g || wh_is_symbolic(g))
        return g;
    const wh_tensor *values = wh_tracked(g);
    bool sole = g->refs == 1 && values->refs == 1 && wh_storage_is_private(values->storage) &&
                !(values->flags & WH_IS_NUMBER);
    return sole && wh_is_contiguous(values) ? g : wh_clone(g);
}

/* A position stored k times has gradient g, not k times g, so only its first entry is used. */
wh_tensor *wh_grad_from_values(wh_tensor *x, wh_tensor *g)
{
    g = wh_is_sparse(x) ? wh_to_dense(g) : g;
    if (!wh_is_sparse(x) || wh_is_coalesced(x))
        return wh_with_new_values(x, g);
    wh_tensor *first = NULL;
    wh_tensor *structure = wh_coalesced_pattern(x->structure, &first);
    return wh_assemble(structure, wh_take(g, first, (wh_addressing){.axis = 0}), x);
}

/* Checks the dtype, shape and place of `g` against `x`. A 0-D CPU `g` is moved to its place. */
static wh_tensor *checked_grad(wh_tensor *x, wh_tensor *g)
{
    if (wh_need_same_dtype(x, "the tensor", g, "its gradient"))
        return NULL;
    if (!wh_may_be_same_shape(x, g))
        return wh_fail_null(WH_ERR_VALUE, "the tensor has shape %s but its gradient has shape %s",
                            WH_SHAPE(x), WH_SHAPE(g));
    const wh_device *own = wh_tracked(x)->place;
    const wh_device *given = wh_tracked(g)->place;
    if (own && given == &wh_host && own != given && g->rank == 0)
        return wh_to_place(g, own->place);
    if (own && given && own != given)
        return wh_fail_null(
            WH_ERR_VALUE,
            "the tensor is on %s but its gradient is on %s; bring them together with to()",
            own->name, given->name);
    return g;
}

wh_tensor *wh_grad_to_values(wh_tensor *x, wh_tensor *g)
{
    g = checked_grad(x, g);
    return g && wh_is_sparse(x) ? wh_values_at(g, x->structure) : wh_to_dense(g);
}

/* Once a user has read a sparse tensor's gradient, the box holds the sparse tensor that the user
 * got, so that writes to it take effect. Returns its owner's pattern if `g` is one, or NULL. */
static wh_tensor *presented_for(const wh_tensor *g)
{
    return g && wh_alias_of(g) ? wh_alias_of(g)->gradient_of : NULL;
}

/* A box's content as the gradient of a dense tensor, or of a sparse one's values. */
static wh_tensor *unpresented(wh_tensor *g)
{
    wh_tensor *structure = presented_for(g);
    if (!structure)
        return g;
    return structure == g->structure ? g->values : wh_values_at(g, structure);
}

wh_tensor *wh_add_grads(wh_tensor *a, wh_tensor *b)
{
    if (b && wh_is_sparse(a) && wh_is_sparse(b))
        return wh_add(a, b);
    return WH_MAP(add, wh_is_sparse(a) ? wh_to_dense(a) : a,
                  b && wh_is_sparse(b) ? wh_to_dense(b) : b);
}

/* Sets `*grad` to the box's gradient, owned by the scope. */
static wh_status peek(wh_grad_box *box, wh_tensor **grad)
{
    wh_lock(box);
    *grad = wh_retain(box->grad);
    wh_unlock(box);
    return !*grad || wh_adopt(*grad) ? WH_OK : WH_ERR_MEMORY;
}

/* Replaces the content if it is still `*expected`, or whatever it is if `expected` is NULL. */
static bool exchange(wh_grad_box *box, wh_tensor *const *expected, wh_tensor *grad, bool zeroed)
{
    wh_tensor *dropped = NULL;
    wh_lock(box);
    bool done = box->closed || !expected || box->grad == *expected;
    if (done && !box->closed) {
        dropped = box->grad;
        zeroed =
            zeroed && (dropped ? !wh_is_sparse(dropped) || presented_for(dropped) : box->zeroed);
        atomic_store_explicit(&box->zeroed, zeroed, memory_order_relaxed);
        box->grad = wh_retain(grad);
    }
    wh_unlock(box);
    wh_release(dropped);
    return done;
}

static wh_status add_to(wh_grad_box *box, wh_tensor *g, wh_tensor **before, wh_tensor **after)
{
    WH_TRY(peek(box, before));
    if (box->moved_to && wh_tracked(g)->place != box->moved_to &&
        !(g = wh_to_place(g, box->moved_to->place)))
        return wh_failure();
    wh_tensor *total = unpresented(*before);
    if (*before && !total)
        return wh_failure();
    *after = total ? wh_add_grads(total, g) : wh_own_grad(g);
    return *after ? WH_OK : wh_failure();
}

wh_status wh_accumulate(int64_t count, wh_grad_box *const *boxes, wh_tensor *const *grads)
{
    wh_tensor **before = wh_scratch(count, 2 * sizeof(wh_tensor *));
    if (!before)
        return WH_ERR_MEMORY;
    wh_tensor **after = before + count;
    for (int64_t i = 0; i < count; i++)
        WH_TRY(add_to(boxes[i], grads[i], &before[i], &after[i]));
    /* The exchange fails only if another thread has added to the same leaf meanwhile. */
    for (int64_t i = 0; i < count; i++)
        while (!exchange(boxes[i], &before[i], after[i], false))
            WH_TRY(add_to(boxes[i], grads[i], &before[i], &after[i]));
    return WH_OK;
}

wh_status wh_save_box(wh_grad_box *box, wh_box_state *state)
{
    *state = (wh_box_state){box, NULL, box->zeroed};
    return peek(box, &state->grad);
}

void wh_restore_box(const wh_box_state *state)
{
    exchange(state->box, NULL, state->grad, false);
    state->box->zeroed = state->zeroed;
}

static wh_status get_grad(wh_tensor *x, wh_tensor **grad)
{
    wh_grad_box *box = wh_tracked(x)->box;
    if (!box)
        return WH_OK;
    wh_tensor *g = NULL;
    WH_TRY(peek(box, &g));
    if (!g && !box->zeroed)
        return WH_OK;
    if (!g) {
        wh_tensor *zeros = wh_full_like(wh_tracked(x), wh_scalar_int(0), WH_AUTO);
        if (zeros)
            exchange(box, &g, zeros, false);
        g = zeros;
    }
    *grad = g;
    if (g && wh_is_sparse(x) && !presented_for(g)) {
        bool recording = wh_set_grad_enabled(true);
        *grad = wh_as_gradient(wh_grad_from_values(x, g), x->structure);
        wh_set_grad_enabled(recording);
        if (*grad)
            exchange(box, &g, *grad, false);
    }
    return *grad ? WH_OK : wh_failure();
}

wh_status wh_get_grad(wh_tensor *x, wh_tensor **grad)
{
    if (!x || !grad)
        return wh_failure();
    wh_scope scope = wh_enter("grad");
    wh_program *program = wh_set_program(NULL);
    wh_tensor *found = NULL;
    wh_status status = get_grad(x, &found);
    wh_set_program(program);
    *grad = wh_scope_end(scope, found);
    return found && !*grad ? WH_ERR_MEMORY : status;
}

static wh_status set_grad(wh_tensor *x, wh_tensor *grad)
{
    if (!x || !grad)
        return wh_failure();
    bool rows = !wh_is_sparse(x) && wh_sparse_rank(grad) == 1;
    wh_tensor *g = wh_clone(
        wh_detach(rows ? wh_coalesced(checked_grad(x, grad)) : wh_grad_to_values(x, grad)));
    WH_TRY(wh_need_data(wh_values_of(g), "the gradient"));
    WH_TRY(wh_retain_grad(x));
    if (!wh_tracked(x)->box)
        return wh_fail(WH_ERR_STATE,
                       "the tensor, of shape %s, has stop_gradient set and cannot hold a gradient",
                       WH_SHAPE(x));
    exchange(wh_tracked(x)->box, NULL, g, false);
    return WH_OK;
}

wh_status wh_set_grad(wh_tensor *x, wh_tensor *grad)
{
    WH_PROCEDURE("grad", set_grad(x, grad));
}

static wh_status stored_grad(wh_grad_box *box, wh_tensor **grad)
{
    WH_TRY(box ? peek(box, grad) : WH_OK);
    if (!presented_for(*grad))
        return WH_OK;
    wh_tensor *presented = *grad;
    *grad = unpresented(presented);
    if (*grad)
        exchange(box, &presented, *grad, false);
    return *grad ? WH_OK : wh_failure();
}

wh_status wh_stored_grad(const wh_tensor *x, wh_tensor **grad)
{
    wh_scope scope = wh_enter("grad");
    *grad = NULL;
    return wh_leave_with(scope, stored_grad(wh_tracked(x)->box, grad), 1, grad);
}

void wh_store_grad(wh_tensor *x, wh_tensor *grad)
{
    if (wh_tracked(x)->box)
        exchange(wh_tracked(x)->box, NULL, grad, false);
}

void wh_clear_grad(wh_tensor *x, bool to_zero)
{
    if (x && wh_tracked(x)->box)
        exchange(wh_tracked(x)->box, NULL, NULL, to_zero);
}

void wh_forget_result(wh_tensor *y)
{
    if (!y->node)
        return;
    wh_snapshot *result = &y->node->saved[y->node->in_count];
    wh_drop_snapshot_data(result);
    result->has_data = false;
}
