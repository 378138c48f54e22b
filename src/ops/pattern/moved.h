/* Making the two outputs of a step that moves entries: the pattern, and its source map. */
#ifndef WH_OPS_PATTERN_MOVED_H
#define WH_OPS_PATTERN_MOVED_H

#include "ops/pattern/steps.h"
#include "pattern/pick.h"

/* The part of the shape rule that the steps on the axis in attribute 0 share. */
wh_status wh_infer_on_axis(wh_call *call);

/* Allocates a pattern of `nnz` entries in the shape of output 0, and output 1 for its sources. */
wh_pattern *wh_begin_moved(const wh_call *call, int64_t nnz, int64_t **source);

/* Sorts the distinct entries of `p`, with their sources, and makes it output 0. */
wh_status wh_end_moved(const wh_call *call, wh_pattern *p);

/* Takes over what was picked, as the two outputs. */
wh_status wh_bind_picked(const wh_call *call, const wh_picked *picked);

#endif
