/* What every optimizer's step shares. A sparse parameter is updated in its stored values.
 *
 * A 16-bit parameter may have master weights: a float32 copy that takes the steps, and whose
 * rounding the parameter then holds. An element of the master counts only while it rounds to the
 * parameter's. So any other write to the parameter wins, and nothing has to watch for one. */
#include "ops/optim/optimizer.h"

#include "engine/inplace.h"
#include "engine/launch.h"
#include "engine/program.h"

wh_status wh_begin_update(wh_update *u, const char *name, const wh_tensor *parameter,
                          const wh_tensor *master, const wh_tensor *grad)
{
    u->scope = wh_enter(name);
    u->recording = wh_set_grad_enabled(false);
    if (!wh_open_transaction)
        wh_begin_transaction(&u->transaction);
    WH_TRY(wh_flush_writes_to(parameter));
    WH_TRY(wh_flush_writes_to(master));
    return wh_flush_writes_to(grad);
}

wh_status wh_end_update(wh_update *u, wh_status status)
{
    wh_defer_writes(false);
    if (wh_open_transaction == &u->transaction)
        status = wh_end_transaction(&u->transaction, status);
    wh_set_grad_enabled(u->recording);
    return wh_leave(u->scope, status);
}

wh_status wh_check_master(const wh_tensor *values, const wh_tensor *master)
{
    if (!values || wh_need_dense(master, "the master weights"))
        return wh_failure();
    if (wh_needs_master(values) && master->dtype == WH_FLOAT32 && wh_same_shape(values, master))
        return WH_OK;
    return wh_fail(WH_ERR_VALUE,
                   "%s master weights of shape %s do not belong to a %s parameter with values of "
                   "shape %s; make new ones, or a new optimizer",
                   wh_dtype_name(master->dtype), WH_SHAPE(master), wh_dtype_name(values->dtype),
                   WH_SHAPE(values));
}

wh_tensor *wh_precise_values(wh_tensor *values, wh_tensor *master)
{
    if (!values || !master)
        return NULL;
    wh_tensor *valid = WH_MAP(equal, wh_as_dtype(master, values->dtype), values);
    return WH_MAP(where, valid, master, values);
}

/* A position that is stored twice takes one step, so its first entry gets all the gradient. The
 * decay is that of the entries' sum. It joins the gradient here, and `*decay` becomes 0. */
static wh_tensor *grad_of_duplicates(wh_tensor *parameter, wh_tensor *grad, double *decay)
{
    wh_tensor *first = NULL;
    grad = wh_values_at(grad, wh_coalesced_pattern(parameter->structure, &first));
    if (*decay != 0)
        grad = WH_MAP(add, grad,
                      WH_MAP(multiply, wh_values_of(wh_coalesced(parameter)), wh_scalar(*decay)));
    *decay = 0;
    return wh_put(wh_zeros_view(wh_values_of(parameter), parameter->dtype), first, grad, WH_ROWS,
                  WH_REPLACE);
}

wh_status wh_align_grad(wh_tensor *parameter, wh_tensor **grad, wh_tensor *rate, double *decay,
                        wh_tensor **rows)
{
    WH_TRY(wh_need_same_dtype(parameter, "the parameter", *grad, "its gradient"));
    WH_TRY(wh_need_one_element(rate, "the learning rate"));
    WH_TRY(wh_make_values_writable(parameter));
    if (wh_kind_of(parameter->dtype) < WH_KIND_FLOAT)
        return wh_fail(WH_ERR_TYPE, "a parameter must have a floating dtype, not %s",
                       wh_dtype_name(parameter->dtype));
    if (!wh_may_be_same_shape(parameter, *grad))
        return wh_fail(WH_ERR_VALUE, "the parameter has shape %s but its gradient has shape %s",
                       WH_SHAPE(parameter), WH_SHAPE(*grad));
    if (rows && !wh_is_sparse(parameter) && wh_sparse_rank(*grad) == 1) {
        wh_tensor *sorted = wh_coalesced(*grad);
        *rows = wh_flatten(wh_indices(sorted), 0, 1);
        *grad = wh_values_of(sorted);
        return *rows ? WH_OK : wh_failure();
    }
    if (!wh_is_sparse(parameter))
        *grad = wh_to_dense(*grad);
    else if (wh_is_coalesced(parameter))
        *grad = wh_values_at(*grad, parameter->structure);
    else
        *grad = grad_of_duplicates(parameter, *grad, decay);
    return *grad ? WH_OK : wh_failure();
}

static wh_status infer_store_rows(wh_call *call)
{
    return wh_need_index(call->in[1], 1, "rows");
}

static wh_status run_store_rows(const wh_call *call)
{
    WH_PROCEDURE(NULL, wh_put_in_place(call->in[0], call->in[1], call->in[2], WH_ROWS, WH_REPLACE));
}

/* Unlike a recorded write, this touches only its rows inside a program too. */
WH_PRIMITIVE(store_rows, .inputs = 3, .strided = WH_0, .writes = WH_0, .infer = infer_store_rows,
             .run = run_store_rows);

wh_status wh_write_rows(wh_tensor *x, wh_tensor *rows, wh_tensor *source)
{
    return rows ? wh_apply_all(WH_OP(store_rows, WH_IN(x, rows, source), WH_NO_ATTR), NULL)
                : wh_write_back(x, source);
}

/* The rate as a 0-D operand that does not widen `values`. The CPU narrows it in passing, beside an
 * operand with axes; an accelerator, where a program too may run, may lack its dtype. */
static wh_tensor *rate_for(const wh_tensor *values, wh_tensor *rate)
{
    rate = rate->rank ? wh_reshape(rate, 0, NULL) : rate;
    if (values->rank && wh_widest_real(values) == WH_FLOAT64 && !wh_current_program())
        return rate;
    return wh_as_dtype(rate, wh_real_dtype(wh_compute_dtype(values->dtype)));
}

wh_status wh_read_operands(wh_tensor *parameter, wh_tensor *master, wh_tensor *grad,
                           wh_tensor *rate, double weight_decay, bool by_rows,
                           wh_update_operands *out)
{
    wh_tensor *rows = NULL;
    WH_TRY(wh_align_grad(parameter, &grad, rate, &weight_decay, by_rows ? &rows : NULL));
    wh_tensor *stored = wh_values_of(parameter);
    wh_tensor *values = rows ? wh_take(stored, rows, WH_ROWS) : stored;
    if (master) {
        WH_TRY(wh_check_master(stored, master));
        values = wh_precise_values(values, rows ? wh_take(master, rows, WH_ROWS) : master);
    }
    if (!values)
        return wh_failure();
    grad = wh_widen(grad);
    if (weight_decay != 0)
        grad = WH_MAP(add, grad, WH_MAP(multiply, wh_widen(values), wh_scalar(weight_decay)));
    *out = (wh_update_operands){values, grad, rate_for(values, rate), rows};
    return WH_OK;
}

/* Turns operands that the scope owns into those that wh_read_update promises. */
static wh_status export_operands(wh_update_operands in, const wh_tensor *parameter,
                                 wh_update_operands *out)
{
    wh_tensor *values = wh_widen(in.values);
    if (!in.rows && !wh_needs_master(parameter))
        values = wh_clone(values);
    wh_tensor *rate = values ? wh_as_dtype(in.rate, wh_real_dtype(values->dtype)) : NULL;
    if (!rate || !in.grad)
        return wh_failure();
    *out = (wh_update_operands){wh_retain(values), wh_retain(in.grad), wh_retain(rate),
                                wh_retain(in.rows)};
    return WH_OK;
}

wh_status wh_read_update(const char *name, wh_tensor *parameter, wh_tensor *master, wh_tensor *grad,
                         wh_tensor *rate, double weight_decay, bool by_rows,
                         wh_update_operands *out)
{
    wh_update u;
    wh_update_operands in = {NULL, NULL, NULL, NULL};
    wh_status status = wh_begin_update(&u, name, parameter, master, grad);
    if (status == WH_OK)
        status = wh_read_operands(parameter, master, grad, rate, weight_decay, by_rows, &in);
    return wh_end_update(&u, status ? status : export_operands(in, parameter, out));
}

wh_status wh_write_update(const char *name, wh_tensor *x, wh_tensor *rows, wh_tensor *source)
{
    wh_update u;
    wh_status status = wh_begin_update(&u, name, x, NULL, source);
    wh_defer_writes(true);
    return wh_end_update(&u, status ? status : wh_write_rows(wh_values_of(x), rows, source));
}

static wh_status master_init(wh_tensor *values, wh_tensor **master)
{
    WH_TRY(wh_need_data(values, "the parameter"));
    if (!master)
        return wh_fail(WH_ERR_VALUE, "master is NULL");
    *master = wh_needs_master(values) ? wh_converted(values, WH_FLOAT32) : NULL;
    return *master || !wh_needs_master(values) ? WH_OK : wh_failure();
}

wh_status wh_master_init(wh_tensor *parameter, wh_tensor **master)
{
    WH_PROCEDURE("master weights", master_init(wh_values_of(parameter), master));
}

static wh_status master_refresh(wh_tensor *values, wh_tensor *master)
{
    WH_TRY(wh_check_master(values, master));
    return wh_write_back(master, wh_precise_values(values, master));
}

wh_status wh_master_refresh(wh_tensor *parameter, wh_tensor *master)
{
    wh_update u;
    wh_status status = wh_begin_update(&u, "master weights", parameter, master, NULL);
    return wh_end_update(&u, status ? status : master_refresh(wh_values_of(parameter), master));
}
