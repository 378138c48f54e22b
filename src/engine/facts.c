#include "engine/facts.h"

#include "base/lock.h"
#include "engine/transaction.h"

enum { SLOTS = 4 };

/* A storage's `facts`. A write drops it, so its serial names one content. All is under the
 * storage's wh_lock. */
typedef struct {
    wh_object object;
    int64_t serial;
    wh_fact *recent[SLOTS]; /* the latest first */
} notes;

static void finish_notes(void *self)
{
    for (int i = 0; i < SLOTS; i++)
        wh_object_release(((notes *)self)->recent[i]);
}

static int64_t serial_of(wh_storage *storage, notes **fresh)
{
    wh_lock(storage);
    if (!storage->facts) {
        storage->facts = *fresh;
        *fresh = NULL;
    }
    const notes *n = storage->facts;
    int64_t serial = n ? n->serial : 0;
    wh_unlock(storage);
    return serial;
}

wh_status wh_content_of(const wh_tensor *x, wh_content *content)
{
    static _Atomic int64_t made;
    wh_storage *storage = x->storage;
    *content = (wh_content){0, x->dtype, x->offset, x->strides[0], x->shape[0]};
    WH_TRY(wh_flush_writes_to(x));
    /* A storage without `finish` is tiny, and could not release its facts. */
    if (storage->external || !storage->object.finish)
        return WH_OK;
    notes *fresh = NULL;
    if ((content->serial = serial_of(storage, &fresh)))
        return WH_OK;
    if (!(fresh = wh_object_new(sizeof *fresh, finish_notes)))
        return WH_ERR_MEMORY;
    fresh->serial = ++made;
    content->serial = serial_of(storage, &fresh);
    wh_object_release(fresh);
    return WH_OK;
}

void *wh_take_fact(const wh_tensor *x, const struct wh_fact_key *key)
{
    wh_fact *found = NULL;
    wh_lock(x->storage);
    notes *n = x->storage->facts;
    for (int i = 0; n && i < SLOTS; i++) {
        if (!found && n->recent[i] && memcmp(&n->recent[i]->key, key, sizeof *key) == 0)
            found = n->recent[i];
        if (found)
            n->recent[i] = i + 1 < SLOTS ? n->recent[i + 1] : NULL;
    }
    wh_unlock(x->storage);
    return found;
}

void wh_keep_fact(const wh_tensor *x, wh_fact *fact)
{
    wh_fact *dropped = fact;
    wh_lock(x->storage);
    notes *n = x->storage->facts;
    if (fact && n && n->serial == fact->key.contents[0].serial &&
        (fact->key.contents[1].serial || !fact->key.contents[1].length)) {
        dropped = n->recent[SLOTS - 1];
        memmove(n->recent + 1, n->recent, (SLOTS - 1) * sizeof(wh_fact *));
        n->recent[0] = fact;
    }
    wh_unlock(x->storage);
    wh_object_release(dropped);
}
