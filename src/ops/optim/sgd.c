/* Gradient descent. Without weight decay, a row-sparse gradient touches only its rows. */
#include "ops/optim/optimizer.h"

#include "engine/inplace.h"

static wh_status sgd_step(wh_tensor *parameter, wh_tensor *master, wh_tensor *grad, wh_tensor *rate,
                          double weight_decay)
{
    wh_update_operands in = {NULL, NULL, NULL, NULL};
    WH_TRY(wh_read_operands(parameter, master, grad, rate, weight_decay, weight_decay == 0, &in));
    wh_tensor *stored = wh_values_of(parameter);
    const wh_op *descend =
        WH_OP(subtract, WH_IN(in.values, WH_MAP(multiply, in.grad, in.rate)), WH_NO_ATTR);
    if (!in.rows && !wh_needs_master(stored)) {
        wh_defer_writes(true);
        return wh_apply_in_place(descend);
    }
    wh_tensor *moved = wh_apply(descend);
    wh_tensor *rounded = wh_as_dtype(moved, stored->dtype);
    wh_defer_writes(true);
    WH_TRY(wh_write_rows(stored, in.rows, rounded));
    return master ? wh_write_rows(master, in.rows, moved) : WH_OK;
}

wh_status wh_sgd_step_mixed(wh_tensor *parameter, wh_tensor *master, wh_tensor *grad,
                            wh_tensor *rate, double weight_decay)
{
    bool taken = false;
    WH_TRY(wh_step_by_rule("SGD",
                           &(wh_rule_step){.rule = "sgd",
                                           .parameter = parameter,
                                           .master = master,
                                           .grad = grad,
                                           .rate = rate,
                                           .weight_decay = weight_decay,
                                           .by_rows = weight_decay == 0},
                           &taken));
    if (taken)
        return WH_OK;
    wh_update u;
    wh_status status = wh_begin_update(&u, "SGD", parameter, master, grad);
    return wh_end_update(&u,
                         status ? status : sgd_step(parameter, master, grad, rate, weight_decay));
}

wh_status wh_sgd_step(wh_tensor *parameter, wh_tensor *grad, wh_tensor *rate, double weight_decay)
{
    return wh_sgd_step_mixed(parameter, NULL, grad, rate, weight_decay);
}
