/* Running the primitives that work on the host wherever their operands are. */
#ifndef WH_ENGINE_HOST_STEP_H
#define WH_ENGINE_HOST_STEP_H

#include "engine/primitive.h"

wh_status wh_run_host_step(const wh_prim *prim, const wh_call *call);

#endif
