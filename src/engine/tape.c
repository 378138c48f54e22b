#include "engine/tape.h"

#include "base/lock.h"
#include "base/profile.h"
#include "engine/program.h"
#include "engine/watch.h"
#include "tensor/sparse_aliases.h"

static WH_THREAD_LOCAL bool paused;

bool wh_set_grad_enabled(bool enabled)
{
    bool was = !paused;
    paused = !enabled;
    return was;
}

bool wh_is_grad_enabled(void)
{
    return !paused;
}

static void finish_node(void *self)
{
    wh_node *node = self;
    for (int i = 0; node->prim && i < node->in_count + wh_output_count(node->prim); i++) {
        if (node->saved[i].counted)
            wh_drop_snapshot_data(&node->saved[i]);
        wh_release(node->saved[i].tensor);
        wh_release(node->saved[i].held);
    }
    wh_object_release(node->box);
    wh_object_release(node->callback);
    wh_object_release(node->hooks);
}

static wh_node *new_node(int snapshots, int attr_count)
{
    static _Atomic uint64_t made;
    size_t size = sizeof(wh_node) + (size_t)snapshots * sizeof(wh_snapshot);
    wh_node *node = wh_object_new(size + (size_t)attr_count * sizeof(int64_t), finish_node);
    if (node) {
        node->order = atomic_fetch_add_explicit(&made, 1, memory_order_relaxed);
        node->attr = (int64_t *)&node->saved[snapshots];
    }
    return node;
}

bool wh_take_snapshot(wh_snapshot *s, wh_tensor *x, bool with_data)
{
    if (x->flags & (WH_IS_PATTERN | WH_IS_NUMBER))
        s->tensor = wh_retain(x);
    else
        s->tensor = with_data ? wh_tensor_alias(x) : wh_tensor_meta(x);
    s->version = x->storage ? x->storage->version : 0;
    s->has_data = with_data && x->storage && !(x->flags & WH_IS_NUMBER);
    return s->tensor != NULL;
}

void wh_drop_snapshot_data(wh_snapshot *s)
{
    wh_lock(s);
    wh_storage *storage = s->tensor->storage;
    s->tensor->storage = NULL;
    wh_unlock(s);
    if (storage && s->counted)
        storage->taped--;
    wh_object_release(storage);
}

static wh_status watch(wh_snapshot *s)
{
    WH_TRY(wh_unshare(s->tensor));
    s->version = s->tensor->storage->version;
    s->checksum = wh_watch(s->tensor);
    s->counted = s->tensor->storage->pending;
    if (s->counted)
        s->tensor->storage->taped++;
    return WH_OK;
}

/* The data is read outside the lock, through an alias that no other backward pass can free. */
bool wh_snapshot_changed_outside(const wh_snapshot *s)
{
    wh_tensor window = {0};
    wh_lock(s);
    wh_tensor_share(&window, s->tensor);
    wh_unlock(s);
    bool changed = wh_changed_outside(&window, s->checksum);
    wh_object_release(window.storage);
    return changed;
}

void wh_bind_node(wh_tensor *x, wh_node *node)
{
    wh_node *old = x->node;
    x->node = wh_object_retain(node);
    x->flags = node ? x->flags | WH_NEEDS_GRAD : x->flags & ~(unsigned)WH_NEEDS_GRAD;
    wh_object_release(old);
}

static bool is_tracked(const wh_op *op, int i)
{
    return wh_in_set(op->prim->grads, i) && wh_needs_grad(op->in[i]);
}

wh_status wh_record(const wh_op *op, wh_tensor *const *out, bool in_program)
{
    const wh_prim *prim = op->prim;
    unsigned saves = in_program ? ~0U : 0;
    bool tracked = false;
    for (int i = 0; prim->grads && i < op->in_count; i++)
        if (is_tracked(op, i)) {
            tracked = true;
            saves |= prim->saved_for ? prim->saved_for(op, i) : prim->saves[i < 2 ? i : 2];
        }
    if (!tracked)
        return WH_OK;

    wh_node *node = new_node(op->in_count + wh_output_count(prim), op->attr_count);
    if (!node)
        return WH_ERR_MEMORY;
    node->prim = prim;
    node->operation = wh_operation();
    node->call = wh_is_profiling() ? wh_event_number() : 0;
    node->in_count = op->in_count;
    node->attr_count = op->attr_count;
    for (int i = 0; i < op->attr_count; i++)
        node->attr[i] = op->attr[i];
    bool saved = true;
    for (int i = 0; i < op->in_count && saved; i++) {
        saved = wh_take_snapshot(&node->saved[i], op->in[i], wh_in_set(saves, i));
        if (saved && in_program && node->saved[i].has_data && !(op->in[i]->flags & WH_IS_CONSTANT))
            node->saved[i].held = wh_retain(op->in[i]);
        if (saved && is_tracked(op, i))
            wh_bind_node(node->saved[i].tensor, op->in[i]->node);
    }
    for (int i = 0; i < wh_output_count(prim) && saved; i++)
        if (saves & WH_OUT << i)
            saved = wh_take_snapshot(&node->saved[op->in_count + i], out[i], true);
    wh_status status = saved ? WH_OK : WH_ERR_MEMORY;
    for (int i = 0; i < op->in_count + wh_output_count(prim) && status == WH_OK; i++)
        if (node->saved[i].has_data && !in_program)
            status = watch(&node->saved[i]);
    if (status == WH_OK)
        wh_bind_node(out[0], node);
    if (out[0]->view_base && (wh_is_leaf(op->in[0]) || op->in[0]->flags & WH_VIEWS_LEAF))
        out[0]->flags |= WH_VIEWS_LEAF;
    wh_object_release(node);
    return status;
}

wh_status wh_set_view_base(wh_tensor *view, wh_tensor *base)
{
    wh_view_base *view_base = base->view_base;
    if (base->flags & WH_IS_NUMBER)
        return WH_OK;
    if (!view_base) {
        wh_view_base *created = wh_object_new(sizeof *created, NULL);
        if (!created)
            return WH_ERR_MEMORY;
        if (atomic_compare_exchange_strong(&base->view_base, &view_base, created))
            view_base = created;
        else
            wh_object_release(created);
    }
    atomic_init(&view->view_base, wh_object_retain(view_base));
    view->writes_seen = base->writes_seen;
    return WH_OK;
}

wh_status wh_check_history(const wh_tensor *x)
{
    const wh_view_base *view_base = x->view_base;
    if (!view_base || view_base->writes == x->writes_seen)
        return WH_OK;
    return wh_fail(
        WH_ERR_STATE,
        "a tensor of shape %s was changed in place through another view of its memory, "
        "which %s cannot follow; write to it in one step, as in x[i, j] = v, or clone() the view",
        WH_SHAPE(x), x->identity ? "a program" : "its gradient");
}

wh_status wh_check_histories(const wh_op *op)
{
    for (int i = 0; i < op->in_count; i++)
        if (op->in[i]->view_base && (wh_in_set(op->prim->grads, i) || op->in[i]->identity))
            WH_TRY(wh_check_history(op->in[i]));
    return WH_OK;
}

/* A primitive, so that a program also stops gradients when it is replayed on the tape. */
/* Saved: `detach` | x | | x, without its gradient */
WH_PRIMITIVE(detach, .inputs = 1, .strided = WH_0, .alias = true, .infer = wh_infer_same,
             .run = wh_share_operand);

static wh_tensor *detach(wh_tensor *x)
{
    if (!x || !wh_is_sparse(x))
        return WH_APPLY(detach, WH_IN(x), WH_NO_ATTR);
    wh_tensor *values = detach(x->values);
    wh_tensor *y =
        values ? wh_tensor_sparse(x->structure, values, x->layout, x->index_dtype) : NULL;
    return wh_as_handle(wh_adopt(y), x);
}

wh_tensor *wh_detach(wh_tensor *x)
{
    WH_OPERATION("detach", detach(x));
}

static void finish_box(void *self)
{
    wh_release(((wh_grad_box *)self)->grad);
}

static wh_status attach_box(wh_tensor *x, wh_node *node)
{
    if (!x->box && !(x->box = wh_object_new(sizeof *x->box, finish_box)))
        return WH_ERR_MEMORY;
    if (!node->box)
        node->box = wh_object_retain(x->box);
    return WH_OK;
}

static wh_status stop_grad(wh_tensor *x)
{
    if (x->identity && !wh_is_leaf(x) && wh_current_program()) {
        wh_tensor *stopped = detach(x);
        if (!stopped)
            return wh_failure();
        wh_tensor_share(x, stopped);
    }
    x->flags &= ~(unsigned)WH_NEEDS_GRAD;
    return WH_OK;
}

static wh_status start_grad(wh_tensor *x)
{
    if (x->flags & WH_IS_NUMBER)
        return wh_fail(WH_ERR_VALUE, "a scalar cannot have a gradient; cast it to a dtype first");
    if (x->node) {
        x->flags |= WH_NEEDS_GRAD;
        return WH_OK;
    }
    wh_node *leaf = new_node(0, 0);
    wh_status status = leaf ? attach_box(x, leaf) : WH_ERR_MEMORY;
    if (status == WH_OK)
        wh_bind_node(x, leaf);
    wh_object_release(leaf);
    return status;
}

wh_status wh_set_requires_grad(wh_tensor *x, bool requires_grad)
{
    if (!x)
        return wh_failure();
    WH_PROCEDURE("stop_gradient",
                 requires_grad ? start_grad(wh_tracked(x)) : stop_grad(wh_tracked(x)));
}

bool wh_requires_grad(const wh_tensor *x)
{
    return x && wh_needs_grad(wh_tracked(x));
}

bool wh_is_leaf(const wh_tensor *x)
{
    return !x || !wh_tracked(x)->node || !wh_tracked(x)->node->prim;
}

wh_status wh_retain_grad(wh_tensor *x)
{
    if (!x)
        return wh_failure();
    x = wh_tracked(x);
    if (x->box && !wh_is_leaf(x) && !x->node->box) { /* it belongs to a value before a write */
        x->box->closed = true;
        wh_object_release(x->box);
        x->box = NULL;
    }
    return x->node ? attach_box(x, x->node) : WH_OK;
}
