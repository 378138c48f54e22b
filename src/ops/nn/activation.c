/* Activations. */
#include "engine/lazy.h"
#include "ops/sparse/sparse.h"

static wh_tensor *relu6(wh_tensor *x)
{
    return wh_with_new_values(x, WH_MAP(relu6, wh_values_of(x)));
}

wh_tensor *wh_relu6(wh_tensor *x)
{
    WH_OPERATION("relu6", relu6(wh_coalesced(x)));
}

static wh_tensor *leaky_relu(wh_tensor *x, double slope)
{
    return wh_with_new_values(x, WH_MAP(leaky_relu, wh_values_of(x), wh_scalar(slope)));
}

wh_tensor *wh_leaky_relu(wh_tensor *x, double negative_slope)
{
    WH_OPERATION("leaky_relu", leaky_relu(wh_coalesced(x), negative_slope));
}

static wh_tensor *elu_of(wh_tensor *x, double alpha)
{
    wh_tensor *below = WH_MAP(expm1, WH_MAP(where_positive, x, wh_scalar_int(0), x));
    return WH_MAP(where_positive, x, x,
                  alpha == 1 ? below : WH_MAP(multiply, below, wh_scalar(alpha)));
}

static wh_tensor *elu(wh_tensor *x, double alpha)
{
    wh_tensor *values = wh_values_of(x);
    WH_RETURN_FUSED(values, wh_with_new_values(x, elu_of(values, alpha)));
}

wh_tensor *wh_elu(wh_tensor *x, double alpha)
{
    WH_OPERATION("elu", elu(wh_coalesced(x), alpha));
}

/* -|x| is taken by a choice, whose slope at 0 is right to every order. */
static wh_tensor *log_sigmoid_of(wh_tensor *x)
{
    x = wh_kind_of(x->dtype) < WH_KIND_FLOAT ? wh_widen(x) : x;
    wh_tensor *tail = WH_MAP(log1p, WH_MAP(exp, WH_MAP(where_positive, x, WH_MAP(neg, x), x)));
    return WH_MAP(subtract, WH_MAP(where_positive, x, wh_scalar_int(0), x), tail);
}

static wh_tensor *log_sigmoid(wh_tensor *x)
{
    WH_RETURN_FUSED(x, wh_need_dense(x, "x") ? NULL : log_sigmoid_of(x));
}

wh_tensor *wh_log_sigmoid(wh_tensor *x)
{
    WH_OPERATION("log_sigmoid", log_sigmoid(x));
}
