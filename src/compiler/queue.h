/* The queue of lazy kernels; see engine/lazy.h. */
#ifndef WH_COMPILER_QUEUE_H
#define WH_COMPILER_QUEUE_H

#include "compiler/function.h"

typedef struct wh_queue wh_queue;

/* Whose kernels wait: a to_static function's, one operation's, or a backward pass's. */
typedef enum { WH_OF_FUNCTION, WH_OF_CHAIN, WH_OF_BACKWARD } wh_queue_kind;

/* A queue for this thread. */
wh_queue *wh_queue_open(wh_queue_kind kind);

/* Runs what is left, and frees the queue. */
wh_status wh_queue_close(wh_queue *queue);

/* Queues a kernel that cannot fail on its data, gives its one output a pending storage, and sets
 * `*queued`. Does nothing if an operand is pending in another queue. Only `map` needs `prim`. */
wh_status wh_queue_add(wh_queue *queue, const wh_prim *prim, wh_kernel kernel, const wh_call *call,
                       bool *queued);

#endif
