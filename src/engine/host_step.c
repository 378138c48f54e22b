/* Host steps are memoized. One that reads only patterns and shapes always gives the same results,
 * so its first pattern caches the last few. A training loop then builds each pattern and index map
 * once, and they keep their device copies. With no accelerator in use, a step is cached only when
 * it is repeated, so one-off work holds no memory. Cached patterns have caches of their own, so
 * both the depth of that chain and the total bytes are bounded. */
#include "engine/host_step.h"

#include "accel/devices.h"
#include "base/alloc.h"
#include "base/lock.h"
#include "pattern/pattern.h"

enum { KEY_WORDS = 48, SLOTS = 8, MAX_DEPTH = 12, SHARE_OF_MEMORY = 8 };

static _Atomic int64_t cached_bytes;

typedef struct {
    int length;
    int64_t words[KEY_WORDS];
} key;

/* A result that is an operand is stored as its index, which avoids a reference cycle. */
typedef struct {
    wh_object object;
    key key;
    bool filled;
    int operand;
    int64_t bytes;
    wh_tensor *out[WH_MAX_OUTPUTS];
} record;

typedef struct {
    wh_object object;
    record *recent[SLOTS]; /* the latest first; under wh_lock */
} step_cache;

static void finish_record(void *self)
{
    for (int i = 0; i < WH_MAX_OUTPUTS; i++)
        wh_release(((record *)self)->out[i]);
    cached_bytes -= ((record *)self)->bytes;
}

static void finish_cache(void *self)
{
    for (int i = 0; i < SLOTS; i++)
        wh_object_release(((step_cache *)self)->recent[i]);
}

static void *new_cache(wh_pattern *p)
{
    (void)p;
    return wh_object_new(sizeof(step_cache), finish_cache);
}

static bool append(key *k, int count, const int64_t *words)
{
    if (count >= KEY_WORDS - k->length)
        return false;
    k->words[k->length++] = count;
    for (int i = 0; i < count; i++)
        k->words[k->length++] = words[i];
    return true;
}

static bool find_key(const wh_prim *prim, const wh_call *call, key *k)
{
    k->length = 1;
    k->words[0] = (int64_t)(intptr_t)prim;
    bool found = !prim->unshared && !prim->random && call->in[0]->pattern &&
                 append(k, call->attr_count, call->attr);
    for (int i = 1; found && i < call->in_count; i++) {
        const wh_tensor *x = call->in[i];
        found = x->pattern ? append(k, 1, &(int64_t){(int64_t)x->pattern->serial})
                           : wh_in_set(prim->meta, i) && append(k, x->rank, x->shape);
    }
    return found;
}

/* The record of `k`, owned, or NULL. Moves `newer`, or else that record, to the front. */
static record *look_up(step_cache *m, const key *k, record *newer)
{
    wh_lock(m);
    int at = 0;
    while (at < SLOTS &&
           !(m->recent[at] && m->recent[at]->key.length == k->length &&
             memcmp(m->recent[at]->key.words, k->words, (size_t)k->length * sizeof(int64_t)) == 0))
        at++;
    record *found = at < SLOTS ? wh_object_retain(m->recent[at]) : NULL;
    at = (int)wh_min64(at, SLOTS - 1);
    record *dropped = newer ? m->recent[at] : NULL;
    if (newer || found) {
        memmove(m->recent + 1, m->recent, (size_t)at * sizeof(record *));
        m->recent[0] = newer ? newer : found;
    }
    wh_unlock(m);
    wh_object_release(dropped);
    return found;
}

static wh_status remember(step_cache *m, const key *k, const wh_prim *prim, const wh_call *call,
                          bool fill)
{
    record *r = wh_object_new(sizeof *r, finish_record);
    if (!r)
        return WH_ERR_MEMORY;
    int depth = call->in[0]->pattern->depth + 1;
    r->key = *k;
    r->operand = -1;
    for (int i = 0; i < call->in_count; i++)
        if (call->in[i]->pattern && call->in[i]->pattern == call->out[0]->pattern)
            r->operand = i;
    int64_t bytes = 0;
    for (int i = r->operand >= 0; fill && i < wh_output_count(prim); i++) {
        const wh_tensor *x = call->out[i];
        bytes += x->pattern ? x->nnz * x->rank * (int64_t)sizeof(int64_t) : 0;
        bytes += x->storage ? (int64_t)x->storage->bytes : 0;
    }
    r->filled = fill && depth <= MAX_DEPTH &&
                cached_bytes + bytes <= (int64_t)(wh_physical_bytes() / SHARE_OF_MEMORY);
    r->bytes = r->filled ? bytes : 0;
    cached_bytes += r->bytes;
    if (r->filled && r->operand < 0 && call->out[0]->pattern)
        call->out[0]->pattern->depth = depth;
    for (int i = r->operand >= 0; r->filled && i < wh_output_count(prim); i++)
        if (!(r->out[i] = wh_tensor_alias(call->out[i]))) {
            wh_object_release(r);
            return WH_ERR_MEMORY;
        }
    wh_object_release(look_up(m, k, r));
    return WH_OK;
}

static wh_status run(const wh_prim *prim, const wh_call *call)
{
    for (int i = 0; !prim->compressed && i < call->in_count; i++)
        if (call->in[i]->pattern)
            WH_TRY(wh_pattern_need_axes(call->in[i]->pattern));
    return prim->host(call);
}

static wh_status run_memoized(const wh_prim *prim, const wh_call *call, const key *k)
{
    static const wh_pattern_key recent_steps = {new_cache};
    step_cache *m = wh_pattern_cache(call->in[0]->pattern, &recent_steps);
    if (!m)
        return WH_ERR_MEMORY;
    record *r = look_up(m, k, NULL);
    wh_status status = WH_OK;
    if (r && r->filled) {
        for (int i = 0; i < wh_output_count(prim); i++)
            wh_tensor_share(call->out[i], r->out[i] ? r->out[i] : call->in[r->operand]);
    } else {
        status = run(prim, call);
        status = status ? status : remember(m, k, prim, call, r || wh_accelerator_in_use());
    }
    wh_object_release(r);
    return status;
}

wh_status wh_run_host_step(const wh_prim *prim, const wh_call *call)
{
    key k;
    if (find_key(prim, call, &k))
        return run_memoized(prim, call, &k);
    for (int i = 0; i < call->in_count; i++)
        if (!wh_in_set(prim->meta, i))
            WH_TRY(wh_fetch(call->in[i]));
    WH_TRY(run(prim, call));
    /* Patterns and their index maps have no place. */
    for (int i = 0; !prim->patterns && !call->out[0]->pattern && i < wh_output_count(prim); i++)
        call->out[i]->place = call->place;
    return WH_OK;
}
