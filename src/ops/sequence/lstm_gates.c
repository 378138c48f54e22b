/* The elementwise part of an LSTM's step, as one primitive: its forty small operations, forward and
 * back, would cost more than the step's products. */
#include "ops/math/formula.h"
#include "tensor/fused.h"

#define ONE_MINUS(a) SUB(ONE, a)

enum { INPUT, FORGET, CANDIDATE, OUTPUT, GATES };

/* Operands 0 and 1 are [batch, 4 * hidden], and operand 2 is [batch, hidden]. */
static wh_status check_operands(const wh_call *call)
{
    wh_tensor *const *in = call->in;
    if (in[0]->rank != 2 || in[2]->rank != 2 || !wh_may_be_same_shape(in[0], in[1]) ||
        !wh_may_equal(in[0]->shape[0], in[2]->shape[0]) || in[1]->shape[1] < 0 ||
        in[1]->shape[1] % GATES != 0 || !wh_may_equal(in[1]->shape[1] / GATES, in[2]->shape[1]))
        return wh_fail(WH_ERR_VALUE, "gates of shapes %s and %s do not fit a state of shape %s",
                       WH_SHAPE(in[0]), WH_SHAPE(in[1]), WH_SHAPE(in[2]));
    for (int i = 0; i < call->in_count; i++)
        if (in[i]->dtype != in[0]->dtype ||
            (in[0]->dtype != WH_FLOAT32 && in[0]->dtype != WH_FLOAT64))
            return wh_fail(WH_ERR_TYPE,
                           "the operands must all be float32 or float64, not %s and %s",
                           wh_dtype_name(in[0]->dtype), wh_dtype_name(in[i]->dtype));
    return WH_OK;
}

/* Sets the gates, and returns the new c. */
static wh_tensor *open_gates(const wh_call *call, wh_tensor **gates)
{
    wh_tensor *sums = ADD(call->in[0], call->in[1]);
    int64_t hidden = call->in[1]->shape[1] / GATES;
    for (int k = 0; k < GATES; k++) {
        wh_tensor *part = wh_narrow(sums, 1, k * hidden, (k + 1) * hidden);
        gates[k] = k == CANDIDATE ? WH_MAP(tanh, part) : WH_MAP(sigmoid, part);
    }
    wh_tensor *kept = MUL(gates[FORGET], call->in[2]);
    return ADD(kept, MUL(gates[INPUT], gates[CANDIDATE]));
}

/* The gradients in the gates' sums and in the old c. */
static wh_status gradients(const wh_call *call, wh_tensor *g, wh_tensor **grads)
{
    wh_tensor *gates[GATES];
    wh_tensor *squashed = WH_MAP(tanh, open_gates(call, gates));
    wh_tensor *of_h = wh_item_at(g, 0);
    wh_tensor *through_h = MUL(MUL(of_h, gates[OUTPUT]), ONE_MINUS(MUL(squashed, squashed)));
    wh_tensor *of_c = ADD(wh_item_at(g, 1), through_h);
    wh_tensor *factors[] = {gates[CANDIDATE], call->in[2], gates[INPUT], squashed};
    wh_tensor *parts[GATES];
    for (int k = 0; k < GATES; k++) {
        wh_tensor *slope = k == CANDIDATE ? ONE_MINUS(MUL(gates[k], gates[k]))
                                          : MUL(gates[k], ONE_MINUS(gates[k]));
        parts[k] = MUL(MUL(k == OUTPUT ? of_h : of_c, factors[k]), slope);
    }
    grads[0] = wh_concat(GATES, parts, 1);
    grads[1] = MUL(of_c, gates[FORGET]);
    return grads[0] && grads[1] ? WH_OK : wh_failure();
}

static wh_status infer_grad(wh_call *call)
{
    WH_TRY(check_operands(call));
    const wh_tensor *c = call->in[2];
    const wh_tensor *g = call->in[3];
    if (g->rank != 3 || !wh_may_equal(g->shape[0], 2) ||
        !wh_shapes_may_equal(2, g->shape + 1, c->shape))
        return wh_fail(WH_ERR_VALUE, "a gradient of shape %s does not fit states of shape %s",
                       WH_SHAPE(g), WH_SHAPE(c));
    wh_tensor_set_shape(call->out[1], c->dtype, 2, c->shape);
    return wh_infer_same(call);
}

static wh_tensor *compose_grad(const wh_call *call)
{
    wh_tensor *grads[2];
    if (gradients(call, call->in[3], grads))
        return NULL;
    wh_tensor_share(call->out[1], grads[1]);
    return grads[0];
}

/* Saved: `lstm_gates_grad` | a, b, c, g | | the gradients of `lstm_gates` in a or b; in c */
WH_PRIMITIVE(lstm_gates_grad, .inputs = 4, .extra_outputs = 1, .infer = infer_grad,
             .kernel = WH_KERNEL_lstm_gates, .variant = 1, .compose = compose_grad);

static wh_status infer_gates(wh_call *call)
{
    WH_TRY(check_operands(call));
    const wh_tensor *c = call->in[2];
    wh_tensor_set_shape(call->out[0], c->dtype, 3, (int64_t[]){2, c->shape[0], c->shape[1]});
    return WH_OK;
}

static wh_tensor *compose_gates(const wh_call *call)
{
    wh_tensor *gates[GATES];
    wh_tensor *c = open_gates(call, gates);
    return wh_stack(2, (wh_tensor *[]){MUL(gates[OUTPUT], WH_MAP(tanh, c)), c}, 0);
}

static wh_status gates_grads(const wh_call *call, wh_tensor *g, unsigned needed, wh_tensor **grads)
{
    (void)needed;
    wh_tensor *const *in = call->in;
    WH_TRY(wh_is_grad_enabled()
               ? gradients(call, g, grads + 1)
               : wh_apply_all(WH_OP(lstm_gates_grad, WH_IN(in[0], in[1], in[2], g), WH_NO_ATTR),
                              grads + 1));
    grads[0] = grads[1];
    return WH_OK;
}

/* Saved: `lstm_gates` | a, b, c | | an LSTM's new h and c, stacked, from the old c and the sums a +
 * b of its input, forget, candidate and output gates */
WH_PRIMITIVE(lstm_gates, .inputs = 3, .infer = infer_gates, .kernel = WH_KERNEL_lstm_gates,
             .compose = compose_gates, .grads = WH_ALL, .saves = {WH_ALL, WH_ALL, WH_ALL},
             .all_grads = gates_grads);
