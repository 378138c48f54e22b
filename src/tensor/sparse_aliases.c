/* Linking sparse tensors into rings of aliases, and listing a ring. */
#include "tensor/sparse_aliases.h"

#include "base/lock.h"
#include "tensor/scope.h"

/* One lock guards every ring, and the last reference to each tensor in one. */
static const char rings;

static void finish_alias(void *self)
{
    wh_release(((wh_alias *)self)->gradient_of);
    wh_release(((wh_alias *)self)->former);
}

/* Puts `x` in a ring of its own, unless it has one. */
static wh_alias *ensure_alias(wh_tensor *x)
{
    static _Atomic uint64_t groups;
    wh_view_base *present = x->view_base;
    wh_alias *made = present ? NULL : wh_object_new(sizeof *made, finish_alias);
    if (!made)
        return (wh_alias *)present;
    made->previous = made->next = made;
    made->tensor = x;
    made->group = ++groups;
    if (atomic_compare_exchange_strong(&x->view_base, &present, &made->view_base))
        return made;
    wh_object_release(made);
    return (wh_alias *)present;
}

static wh_tensor *join_ring(wh_tensor *y, wh_tensor *x, bool handle)
{
    wh_alias *old = y ? ensure_alias(x) : NULL;
    wh_alias *added = old ? ensure_alias(y) : NULL;
    if (!added)
        return NULL;
    added->lazy = !handle || old->lazy;
    if (handle) {
        added->group = old->group;
        added->part_of = old->part_of;
        added->gradient_of = wh_retain(old->gradient_of);
    }
    wh_lock(&rings);
    added->previous = old;
    added->next = old->next;
    old->next->previous = added;
    old->next = added;
    wh_unlock(&rings);
    return y;
}

wh_tensor *wh_as_handle(wh_tensor *y, wh_tensor *x)
{
    return join_ring(y, x, true);
}

wh_tensor *wh_as_lazy_copy(wh_tensor *y, wh_tensor *x)
{
    return join_ring(y, x, false);
}

wh_tensor *wh_as_part(wh_tensor *y, wh_tensor *x)
{
    if (!join_ring(y, x, false))
        return NULL;
    const wh_alias *whole = wh_alias_of(x);
    wh_alias_of(y)->part_of = whole->part_of ? whole->part_of : whole->group;
    return y;
}

wh_tensor *wh_as_gradient(wh_tensor *y, wh_tensor *structure)
{
    wh_alias *alias = y ? ensure_alias(y) : NULL;
    if (!alias)
        return NULL;
    alias->gradient_of = wh_retain(structure);
    return y;
}

/* Counts the ring, and fills `list` with owned references if it has room for them all. */
static int list_ring(wh_tensor *x, wh_tensor **list, int room)
{
    const wh_alias *first = wh_alias_of(x);
    int count = 1;
    wh_lock(&rings);
    for (const wh_alias *s = first; first && s->next != first; s = s->next)
        count++;
    for (int i = 0; count <= room && i < count; i++, first = first ? first->next : NULL)
        list[i] = wh_retain(first ? first->tensor : x);
    wh_unlock(&rings);
    return count;
}

wh_tensor **wh_aliases(wh_tensor *x, int *count)
{
    for (int room = 4;; room = *count) {
        wh_tensor **list = wh_scratch(room, sizeof(wh_tensor *));
        if (!list)
            return NULL;
        *count = list_ring(x, list, room);
        if (*count <= room)
            return wh_adopt_all(*count, list, WH_OK) ? NULL : list;
    }
}

bool wh_drop_alias(wh_tensor *x)
{
    wh_lock(&rings);
    bool last = atomic_fetch_sub_explicit(&x->refs, 1, memory_order_acq_rel) == 1;
    wh_alias *alias = last ? wh_alias_of(x) : NULL;
    if (alias) {
        alias->previous->next = alias->next;
        alias->next->previous = alias->previous;
    }
    wh_unlock(&rings);
    return last;
}
