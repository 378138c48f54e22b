/* The memo shares the operands' memory and notes its version, which every write increments. While
 * the version holds, a new operand matches if it is the same memory or has equal bytes. External
 * memory can change unseen, so the memo keeps a copy of it. */
#include "compiler/memo.h"

#include "engine/launch.h"
#include "engine/tape.h"

typedef struct {
    wh_object object;
    const wh_prim *prim;
    int in_count, attr_count;
    int64_t *attr; /* follows `in` */
    wh_tensor *out[WH_MAX_OUTPUTS];
    wh_snapshot in[];
} record;

static void finish_record(void *self)
{
    record *r = self;
    for (int i = 0; i < WH_MAX_OUTPUTS; i++)
        wh_release(r->out[i]);
    for (int i = 0; i < r->in_count; i++)
        wh_release(r->in[i].tensor);
}

static bool same_operand(const wh_snapshot *seen, const wh_tensor *x)
{
    const wh_tensor *old = seen->tensor;
    if (old->pattern != x->pattern || old->dtype != x->dtype || !wh_same_shape(old, x))
        return false;
    if (!old->storage)
        return true;
    if (old->storage->version != seen->version || old->storage->external)
        return false;
    if (wh_same_memory(old, x))
        return true;
    return wh_is_contiguous(old) && wh_is_contiguous(x) && !wh_fetch(old) && !wh_fetch(x) &&
           memcmp(wh_data(old), wh_data(x), (size_t)wh_elements(x) * wh_dtype_size(x->dtype)) == 0;
}

static bool same_step(const record *r, const wh_op *op)
{
    bool same =
        r->prim == op->prim && r->in_count == op->in_count && r->attr_count == op->attr_count;
    for (int i = 0; same && i < op->attr_count; i++)
        same = r->attr[i] == op->attr[i];
    for (int i = 0; same && i < op->in_count; i++)
        same = same_operand(&r->in[i], op->in[i]);
    return same;
}

static wh_status compute(record *r, const wh_op *op)
{
    r->prim = op->prim;
    r->attr = (int64_t *)&r->in[op->in_count];
    for (; r->attr_count < op->attr_count; r->attr_count++)
        r->attr[r->attr_count] = op->attr[r->attr_count];
    for (; r->in_count < op->in_count; r->in_count++) {
        wh_tensor *x = op->in[r->in_count];
        bool read = !wh_in_set(op->prim->meta, r->in_count);
        bool copied = read && x->storage && x->storage->external;
        x = copied ? wh_converted(x, x->dtype) : wh_retain(x);
        bool kept = x && wh_take_snapshot(&r->in[r->in_count], x, read);
        wh_release(x);
        if (!kept)
            return wh_failure();
    }
    return wh_apply_owned(op, NULL, r->out);
}

wh_status wh_apply_memoized(void *_Atomic *memo, const wh_op *op, wh_tensor **out)
{
    /* While this thread has the record, another finds none and makes its own. */
    record *r = atomic_exchange(memo, NULL);
    if (!r || !same_step(r, op)) {
        wh_object_release(r);
        r = wh_object_new(sizeof *r + (size_t)op->in_count * sizeof(wh_snapshot) +
                              (size_t)op->attr_count * sizeof(int64_t),
                          finish_record);
        wh_status status = r ? compute(r, op) : WH_ERR_MEMORY;
        if (status != WH_OK) {
            wh_object_release(r);
            return status;
        }
    }
    for (int i = 0; i < wh_output_count(op->prim); i++)
        out[i] = wh_retain(r->out[i]);
    wh_object_release(atomic_exchange(memo, r));
    return WH_OK;
}
