/* Optimising and running the program of a queue (queue.c), whose values are views of real storages.
 */
#ifndef WH_COMPILER_DRAIN_H
#define WH_COMPILER_DRAIN_H

#include "compiler/function.h"

/* A queued kernel other than `map`. These attributes follow the call's own. */
extern const wh_prim wh_queued_launch;
enum { WH_LAUNCH_KERNEL, WH_LAUNCH_VARIANT, WH_LAUNCH_REUSES, WH_LAUNCH_ATTRS };

/* Another view of a pending result. It computes nothing, and only orders the readers. */
extern const wh_prim wh_queued_view;

/* Drops every value, also if it fails. With `profiled`, each kernel is an event. */
wh_status wh_drain(wh_program *program, bool profiled);

#endif
