/* Lazy evaluation, which `to_static` and fused chains are built on. While a thread is in lazy mode,
 * operations check their operands, record on the tape and make views as they always do, but a
 * kernel may wait in a queue. Its result then has a pending storage, and whatever reads that, or
 * writes memory that the queue reads, first runs the queue (wh_storage_await). So the delay cannot
 * be observed. compiler/queue.c is the queue. */
#ifndef WH_ENGINE_LAZY_H
#define WH_ENGINE_LAZY_H

#include "engine/primitive.h"

typedef struct wh_lazy_mode {
    /* Sets `*queued`, and gives the output a pending storage, if the kernel can wait. `prim` is
     * NULL for an internal copy or cast. */
    wh_status (*offer)(const wh_prim *prim, wh_kernel kernel, const wh_call *call,
                       struct wh_lazy_mode *self, bool *queued);
    wh_status (*run_host_step)(const wh_prim *prim, const wh_call *call, struct wh_lazy_mode *self);
    /* For a chain: runs the queue, and frees `self`. */
    wh_status (*close)(struct wh_lazy_mode *self);
} wh_lazy_mode;

/* This thread's lazy mode, or NULL. */
extern WH_THREAD_LOCAL wh_lazy_mode *wh_lazy;

static inline wh_lazy_mode *wh_set_lazy_mode(wh_lazy_mode *next)
{
    wh_lazy_mode *previous = wh_lazy;
    wh_lazy = next;
    return previous;
}

/* On the CPU, fusing fewer elements than this costs more than it saves. */
enum { WH_LEAST_FUSED = 1 << 15 };

/* Opens the lazy mode of a chain, or of a backward pass, in which only elementwise steps and what
 * sums or copies them wait. The compiler sets it at load time. */
extern wh_lazy_mode *(*wh_open_chain)(bool backward);

typedef struct {
    wh_scope scope;
    wh_lazy_mode *mode; /* NULL if the steps run as they come */
    bool failed;
} wh_chain;

wh_chain wh_begin_chain(const wh_tensor *like);
wh_tensor *wh_end_chain(wh_chain chain, wh_tensor *result);

/* Returns `expression`, whose elementwise steps on tensors of the size of `like` run as one pass
 * over memory, in eager mode too. The bits are those of separate steps. A result that only the
 * tape needs is not stored, but computed again in the backward pass. */
#define WH_RETURN_FUSED(like, expression)                                                          \
    wh_chain chain = wh_begin_chain(like);                                                         \
    return wh_end_chain(chain, chain.failed ? NULL : (expression))

#endif
