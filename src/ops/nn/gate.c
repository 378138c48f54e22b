#include "ops/nn/gate.h"

#include "engine/launch.h"
#include "engine/lazy.h"
#include "engine/program.h"
#include "ops/nn/formula.h"
#include "tensor/fused.h"
#include "tensor/gates.h"

bool wh_suits_gate(const wh_tensor *x)
{
    enum { FEWEST = 1 << 18 };
    return x && x->dtype == WH_FLOAT32 && x->storage && wh_elements(x) >= FEWEST && !wh_lazy &&
           !wh_current_program() && x->place && wh_uses_kernel(x->place, WH_KERNEL_gate);
}

static wh_status infer_gate(wh_call *call)
{
    const int64_t words = wh_ceil_div(wh_elements(call->in[0]), WH_GATE_BLOCK) * WH_GATE_BLOCK / 32;
    wh_tensor_set_shape(call->out[1], WH_INT32, 1, &words);
    return wh_infer_same(call);
}

static wh_tensor *gate_grad(const wh_call *call, wh_tensor *g, int arg);

#define GATE(id, which, ...)                                                                       \
    WH_PRIVATE_PRIMITIVE(id, .attrs = WH_GATE_ATTRS, .kernel = WH_KERNEL_gate, .variant = (which), \
                         .grads = WH_0, .reads_once = true, .grad = gate_grad, __VA_ARGS__)
#define NOTING .inputs = 1, .extra_outputs = 1, .infer = infer_gate, .saves = {WH_OUT_1}
GATE(gate_positive, WH_GATE_POSITIVE, NOTING);
GATE(gate_at_random, WH_GATE_AT_RANDOM, NOTING, .random = true);
GATE(gate_as_noted, WH_GATE_AS_NOTED, .inputs = 2, .reuses = WH_0, .infer = wh_infer_same,
     .saves = {WH_1});

static wh_tensor *gate_grad(const wh_call *call, wh_tensor *g, int arg)
{
    (void)arg;
    wh_tensor *bits = call->variant == WH_GATE_AS_NOTED ? call->in[1] : call->out[1];
    return WH_APPLY(gate_as_noted, WH_IN(wh_as_dtype(g, WH_FLOAT32), bits), call->attr,
                    WH_GATE_ATTRS);
}

wh_tensor *wh_gate_positive(wh_tensor *x)
{
    return WH_APPLY(gate_positive, WH_IN(x), WH_ATTR(wh_attr_of_real(1), 0));
}

wh_tensor *wh_gate_at_random(wh_tensor *x, double p)
{
    return WH_APPLY(gate_at_random, WH_IN(x),
                    WH_ATTR(wh_attr_of_real(1 / (1 - p)), wh_attr_of_real(p)));
}
