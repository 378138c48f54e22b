/* What sparse convolution and pooling share.
 *
 * Their steps on values end with two operands, the input and the output sites. The attributes are
 * a mode, the window of pattern/rule_book.h, and whether the values move backwards, from the
 * outputs to the inputs. The rule book is no operand, so no file can forge one. */
#ifndef WH_OPS_CLOUD_SITES_H
#define WH_OPS_CLOUD_SITES_H

#include "ops/sparse/sparse.h"
#include "pattern/rule_book.h"

typedef enum { WH_PLAIN, WH_SUBMANIFOLD, WH_POOL, WH_POOL_CEIL } wh_site_mode;

/* All of such a step but its dense operands. */
typedef struct {
    wh_tensor *sites[2];
    int64_t attr[2 + WH_MAX_RANK * WH_PER_AXIS];
    int attr_count;
} wh_site_step;

/* `x` coalesced, with its channels alone dense. */
wh_tensor *wh_as_cloud(wh_tensor *x, const char *name, const wh_window *window);

/* The step from the sites of cloud `x` to `outputs`, or if that is NULL to those that the mode
 * gives. After a failure sites[1] is NULL. */
wh_site_step wh_step_from(wh_tensor *x, wh_tensor *outputs, const wh_window *window,
                          wh_site_mode mode);

/* The step of a call, and with `turned` the same in the other direction. */
wh_site_step wh_step_of(const wh_call *call, bool turned);

#define WH_APPLY_STEP(id, step, ...)                                                               \
    WH_APPLY(id, WH_IN(__VA_ARGS__, (step).sites[0], (step).sites[1]), (step).attr,                \
             (step).attr_count)

/* For shape rules: checks the sites, the attributes, and that operand 0 has a row for each source.
 * Gives output 0 a row like those for each target, and sets `taps`. */
wh_status wh_infer_step(const wh_call *call, int64_t *taps);

/* Refuses an operand that is not of the dtype and the rank of output 0, with as many rows. */
wh_status wh_need_targets(const wh_call *call, const wh_tensor *x);

/* Whether the kernels take the call: float32 or float64, with at most WH_SHORT_SUM taps. */
bool wh_step_suits_kernel(const wh_call *call);

/* For compositions: `compose` gets the call's rule book, and each pair's source and target. */
typedef wh_tensor *wh_pair_composition(const wh_call *call, const wh_rule_book *book,
                                       wh_tensor *sources, wh_tensor *targets);
wh_tensor *wh_compose_pairs(const wh_call *call, wh_pair_composition *compose);

#endif
