/* Choosing where a call runs. */
#ifndef WH_ENGINE_PLACE_H
#define WH_ENGINE_PLACE_H

#include "engine/primitive.h"

/* The device at `place`, opened. NULL with an error if there is none. */
const wh_device *wh_device_at(wh_place place);

/* The place of new tensors; NULL with an error if WHERRY_DEVICE names none. */
const wh_device *wh_default_place(void);

/* The ambient place is where this thread's kernels run if no operand has a place. If it is NULL
 * they run on the host, and the result has no place. The setter returns the previous one. */
const wh_device *wh_ambient_place(void);
const wh_device *wh_set_ambient_place(const wh_device *place);

/* Sets the call's place from its operands, and fails if their devices differ. */
wh_status wh_choose_place(const wh_prim *prim, wh_call *call);

typedef struct {
    wh_scope scope;
    const wh_device *outer;
    bool failed;
} wh_creation;

wh_creation wh_begin_creation(const char *name);
wh_tensor *wh_end_creation(wh_creation creation, wh_tensor *x);

/* WH_OPERATION for creation functions, such as zeros. Called by a user, they use the default place;
 * called by another operation, the ambient one, if any. */
#define WH_CREATION(name, expression)                                                              \
    wh_creation creation = wh_begin_creation(name);                                                \
    return wh_end_creation(creation, creation.failed ? NULL : (expression))

/* The index of a bare device name such as "gpu": the local rank modulo the device count. */
int wh_own_device(wh_device_kind kind);
void wh_set_local_rank(int rank);

#endif
