/* Calling a function with its kernels deferred; see engine/lazy.h. */
#ifndef WH_COMPILER_LAZY_H
#define WH_COMPILER_LAZY_H

#include "wherry/base.h"

/* What a function keeps from call to call: the patterns that it built. A wh_object. */
typedef struct wh_memos wh_memos;
wh_memos *wh_memos_new(void);

/* Calls `function(context)`, and then runs the queue. On the CPU, a result of fewer than `least`
 * elements is queued only if an operand is pending. INT64_MAX turns queueing off everywhere. */
wh_status wh_call_lazily(wh_memos *memos, int64_t least, void (*function)(void *context),
                         void *context);

#endif
