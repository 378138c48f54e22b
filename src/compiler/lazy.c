/* Which kernels are queued. One that could fail on its data runs at once, so every error but a lack
 * of memory comes from the call at fault. Random draws run at once too, and keep their order. */
#include "compiler/lazy.h"

#include "base/alloc.h"
#include "compiler/memo.h"
#include "compiler/queue.h"
#include "engine/host_step.h"
#include "engine/lazy.h"
#include "engine/transaction.h"
#include "ops/ops.h"
#include "tensor/fused.h"

enum { MEMOS = 32 };

struct wh_memos {
    wh_object object;
    void *_Atomic steps[MEMOS]; /* in the order in which a call builds patterns */
};

typedef struct {
    wh_lazy_mode lazy;
    wh_queue *queue;
    wh_memos *memos; /* NULL for a chain */
    int64_t least;
    int built; /* patterns so far */
    bool backward;
} lazy_call;

static void finish_memos(void *self)
{
    for (int i = 0; i < MEMOS; i++)
        wh_object_release(((wh_memos *)self)->steps[i]);
}

wh_memos *wh_memos_new(void)
{
    return wh_object_new(sizeof(wh_memos), finish_memos);
}

static bool is_within(const wh_tensor *index, int64_t size, bool wraps)
{
    if (!index->storage->data || !wh_is_contiguous(index))
        return false;
    const void *positions = wh_data(index);
    uint64_t shift = wraps ? (uint64_t)size : 0;
    bool outside = false;
    for (int64_t i = 0, count = wh_elements(index); i < count; i++)
        outside |= (uint64_t)wh_index_at(positions, index->dtype == WH_INT64, i) + shift >=
                   (uint64_t)size + shift;
    return !outside;
}

#define FUSED_CASE(name) case WH_KERNEL_##name:

static bool cannot_fail(wh_kernel kernel, const wh_call *call)
{
    wh_tensor *const *in = call->in;
    switch (kernel) {
    case WH_KERNEL_map:
        return call->compute != WH_INT64 ||
               (call->variant != WH_F_floor_divide && call->variant != WH_F_remainder);
    case WH_KERNEL_gather:
    case WH_KERNEL_scatter:
        return is_within(in[1], in[0]->shape[call->attr[WH_ATTR_AXIS]], call->attr[WH_ATTR_WRAP]) &&
               (call->in_count < 4 || is_within(in[3], in[2]->shape[0], false));
    case WH_KERNEL_copy:
    case WH_KERNEL_reduce:
    case WH_KERNEL_cumsum:
    case WH_KERNEL_gemm:
    case WH_KERNEL_spmm:
    case WH_KERNEL_sddmm:
        WH_FUSED_KERNELS(FUSED_CASE)
        return true;
    default:
        return false;
    }
}

/* Whether to queue a kernel that has no pending operand. Not if its result may be an index, which
 * would soon be read for checking; nor a gather or scatter of short rows, where checking the index
 * costs as much as using it. */
static bool is_worth_waiting(const lazy_call *d, wh_kernel kernel, const wh_call *call)
{
    enum { NARROWEST_ROW = 8 };
    const wh_tensor *out = call->out[0];
    if (wh_is_index_dtype(out->dtype) && d->least > 0)
        return false;
    if (kernel == WH_KERNEL_gather || kernel == WH_KERNEL_scatter) {
        int64_t row = wh_extent(call->in[0], call->attr[WH_ATTR_AXIS] + 1, call->in[0]->rank);
        if ((call->attr[WH_ATTR_ALONG] || row < NARROWEST_ROW) && d->least > 0)
            return false;
    }
    return wh_is_accelerator(call->place) || wh_elements(out) >= d->least;
}

static wh_status offer(const wh_prim *prim, wh_kernel kernel, const wh_call *call,
                       wh_lazy_mode *self, bool *queued)
{
    const lazy_call *d = (lazy_call *)self;
    const wh_tensor *out = call->out[0];
    /* A transaction makes its writes later, and nothing would run the queue then. */
    if (d->least == INT64_MAX || wh_open_transaction || wh_elements(out) <= 0 ||
        out->flags & WH_IS_NUMBER)
        return WH_OK;
    bool follows = false;
    for (int i = 0; i < call->in_count; i++) {
        const wh_storage *storage = call->in[i]->storage;
        /* External memory can change unseen, and a storage with no references is on the stack. */
        if (storage && (storage->external || !storage->object.refs))
            return WH_OK;
        follows |= storage && storage->pending;
    }
    if (d->backward && kernel != WH_KERNEL_map &&
        !(follows && (kernel == WH_KERNEL_reduce || kernel == WH_KERNEL_copy)))
        return WH_OK;
    if (!(follows || is_worth_waiting(d, kernel, call)) || !cannot_fail(kernel, call))
        return WH_OK;
    if (prim || kernel != WH_KERNEL_map)
        return wh_queue_add(d->queue, prim, kernel, call, queued);
    wh_call cast = *call;
    cast.attr = &(int64_t){out->dtype};
    cast.attr_count = 1;
    return wh_queue_add(d->queue, &wh_prim_cast, kernel, &cast, queued);
}

/* Indices that equal those of the previous call keep their pattern, with all that it has cached. */
static wh_status run_host_step(const wh_prim *prim, const wh_call *call, wh_lazy_mode *self)
{
    lazy_call *d = (lazy_call *)self;
    if (!d->memos || d->least == INT64_MAX || d->built == MEMOS ||
        !(call->out[0]->flags & WH_IS_PATTERN) || prim->patterns || prim->extra_outputs ||
        prim->random)
        return wh_run_host_step(prim, call);
    wh_tensor *structure = NULL;
    WH_TRY(wh_apply_memoized(&d->memos->steps[d->built++],
                             &(wh_op){prim, call->in, call->in_count, call->attr, call->attr_count},
                             &structure));
    wh_tensor_share(call->out[0], structure);
    wh_release(structure);
    return WH_OK;
}

wh_status wh_call_lazily(wh_memos *memos, int64_t least, void (*function)(void *context),
                         void *context)
{
    lazy_call d = {
        {offer, run_host_step, NULL}, wh_queue_open(WH_OF_FUNCTION), memos, least, 0, false};
    if (!d.queue)
        return WH_ERR_MEMORY;
    wh_lazy_mode *outer = wh_set_lazy_mode(&d.lazy);
    function(context);
    wh_set_lazy_mode(outer);
    return wh_queue_close(d.queue);
}

static wh_status close_chain(wh_lazy_mode *self)
{
    wh_status status = wh_queue_close(((lazy_call *)self)->queue);
    wh_free(self);
    return status;
}

static wh_lazy_mode *open_chain(bool backward)
{
    lazy_call *d = wh_alloc(1, sizeof *d);
    wh_queue *queue = d ? wh_queue_open(backward ? WH_OF_BACKWARD : WH_OF_CHAIN) : NULL;
    if (!queue) {
        wh_free(d);
        return NULL;
    }
    *d = (lazy_call){{offer, run_host_step, close_chain}, queue, NULL, WH_LEAST_FUSED, 0, backward};
    return &d->lazy;
}

__attribute__((constructor)) static void serve_chains(void)
{
    wh_open_chain = open_chain;
}
