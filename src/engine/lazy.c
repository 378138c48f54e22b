#include "engine/lazy.h"

#include "engine/program.h"

WH_THREAD_LOCAL wh_lazy_mode *wh_lazy;
wh_lazy_mode *(*wh_open_chain)(bool backward);

/* A program, or a lazy mode that is open already, does its own fusing. */
wh_chain wh_begin_chain(const wh_tensor *like)
{
    wh_chain chain = {wh_scope_begin(), NULL, false};
    if (like && !wh_lazy && !wh_current_program() &&
        (wh_elements(like) >= WH_LEAST_FUSED || wh_is_accelerator(like->place))) {
        wh_lazy = chain.mode = wh_open_chain(false);
        chain.failed = !chain.mode;
    }
    return chain;
}

/* The scope ends first, since the queue computes every result that is still held. */
wh_tensor *wh_end_chain(wh_chain chain, wh_tensor *result)
{
    result = wh_scope_end(chain.scope, result);
    if (!chain.mode)
        return result;
    wh_lazy = NULL;
    return chain.mode->close(chain.mode) == WH_OK ? result : NULL;
}
