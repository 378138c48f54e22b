/* A pattern step's last result, kept from run to run. When the same indices come again, the run
 * gets the same pattern, with its transpose and all else that it has cached. */
#ifndef WH_COMPILER_MEMO_H
#define WH_COMPILER_MEMO_H

#include "engine/primitive.h"

/* wh_apply_owned, unless `*memo`, a wh_object or NULL, has the answer. */
wh_status wh_apply_memoized(void *_Atomic *memo, const wh_op *op, wh_tensor **out);

#endif
