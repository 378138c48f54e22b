/* Scopes inside the library. An operation opens a named one, calls others freely without
 * releasing anything, and leaves with its result. */
#ifndef WH_TENSOR_SCOPE_H
#define WH_TENSOR_SCOPE_H

#include "base/hash_table.h"
#include "wherry/tensor.h"

/* Like wh_scope_begin. Error messages start with `operation`, unless an outer scope has a name. */
wh_scope wh_enter(const char *operation);

/* Ends a scope that returns a status and no tensor. */
wh_status wh_leave(wh_scope scope, wh_status status);

/* Runs `expression` as the operation `name`, and returns its tensor or its status. */
#define WH_OPERATION(name, expression)                                                             \
    wh_scope operation_scope = wh_enter(name);                                                     \
    return wh_scope_end(operation_scope, (expression))
#define WH_PROCEDURE(name, expression)                                                             \
    wh_scope operation_scope = wh_enter(name);                                                     \
    return wh_leave(operation_scope, (expression))

/* Passes an owned reference to the innermost scope, if there is one. */
wh_tensor *wh_adopt(wh_tensor *owned);

/* The same for several, of which some may be NULL. If `status` is a failure, or this fails, the
 * references are dropped and the array is cleared. */
wh_status wh_adopt_all(int count, wh_tensor **owned, wh_status status);

/* Ends a scope that returns several tensors, as wh_scope_end does one. */
wh_status wh_leave_with(wh_scope scope, wh_status status, int count, wh_tensor **results);

/* Scratch memory that lasts until the innermost scope ends. */
void *wh_scratch(int64_t count, size_t size);

/* A hash table for `items` in such memory. Its slots are NULL after a failure. */
static inline wh_hash_table wh_scratch_table(int64_t items)
{
    return wh_hash_table_in(wh_scratch(wh_hash_slots(items), sizeof(int64_t)), items);
}

/* Hides the open scopes from foreign code that the library calls, and brings them back. */
int wh_suspend_scopes(void);
void wh_resume_scopes(int depth);

#endif
