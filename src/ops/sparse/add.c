/* The values of the sum or the difference of two sparse tensors. */
#include "ops/pattern/steps.h"
#include "pattern/merge.h"
#include "tensor/fused.h"

static wh_status infer_sum(wh_call *call)
{
    wh_tensor *const *in = call->in;
    wh_tensor second = {0};
    WH_TRY(wh_need_same_dtype(in[0], "x", in[1], "y"));
    if (wh_kind_of(in[0]->dtype) != WH_KIND_FLOAT || in[0]->rank != 1 || in[1]->rank != 1)
        return wh_fail(WH_ERR_TYPE, "the values must be real and 1-D, not %s of shapes %s and %s",
                       wh_dtype_name(in[0]->dtype), WH_SHAPE(in[0]), WH_SHAPE(in[1]));
    WH_TRY(wh_infer(WH_OP(project, WH_IN(in[1], in[3], in[4]), WH_NO_ATTR), &second));
    return wh_infer(WH_OP(project, WH_IN(in[0], in[2], in[4]), WH_NO_ATTR), call->out[0]);
}

/* Whether the result's pattern is the union of just these two, and still knows how they merged. */
static bool has_merge(const wh_call *call)
{
    wh_tensor *const *in = call->in;
    const wh_merge *merge = wh_pattern_find(in[4]->pattern, &wh_union_origin);
    return in[0]->dtype >= WH_FLOAT32 && merge && merge->serials[0] == in[2]->pattern->serial &&
           merge->serials[1] == in[3]->pattern->serial;
}

static wh_tensor *compose_sum(const wh_call *call)
{
    wh_tensor *const *in = call->in;
    return wh_apply(&(wh_op){
        call->attr[0] ? &wh_prim_subtract : &wh_prim_add,
        WH_IN(wh_project(in[0], in[2], in[4]), wh_project(in[1], in[3], in[4])), WH_NO_ATTR});
}

static wh_tensor *sum_grad(const wh_call *call, wh_tensor *g, int arg)
{
    g = wh_project(g, call->in[4], call->in[2 + arg]);
    return arg == 1 && call->attr[0] ? WH_MAP(neg, g) : g;
}

/* Saved: `project_sum` | u, v, A, B, C (patterns) | subtracts | real 1-D u on A plus or minus v
 * on B, read at the entries of C */
WH_PRIMITIVE(project_sum, .inputs = 5, .attrs = 1, .patterns = WH_2 | WH_3 | WH_4,
             .infer = infer_sum, .kernel = WH_KERNEL_sparse_add, .accepts = has_merge,
             .compose = compose_sum, .grads = WH_0 | WH_1, .grad = sum_grad);
