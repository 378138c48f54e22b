/* Optimizer steps. A sparse parameter is updated in its stored values.
 *
 * A 16-bit parameter may have master weights: a float32 copy that takes the steps, and whose
 * rounding the parameter then holds. An element of the master counts only while it rounds to the
 * parameter's. So any other write to the parameter wins, and nothing has to watch for one. */
#include "ops/optim/optimizer.h"

#include "engine/inplace.h"
#include "engine/launch.h"
#include "engine/program.h"
#include "engine/transaction.h"
#include "ops/sparse/sparse.h"

#include <math.h>

/* A step joins the open transaction of writes, or has its own, so that a failure changes nothing.
 */
typedef struct {
    wh_scope scope;
    wh_transaction transaction;
    bool recording;
} update;

static wh_status begin_update(update *u, const char *name, const wh_tensor *parameter,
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

static wh_status end_update(update *u, wh_status status)
{
    wh_defer_writes(false);
    if (wh_open_transaction == &u->transaction)
        status = wh_end_transaction(&u->transaction, status);
    wh_set_grad_enabled(u->recording);
    return wh_leave(u->scope, status);
}

static bool needs_master(const wh_tensor *x)
{
    return x->dtype == WH_FLOAT16 || x->dtype == WH_BFLOAT16;
}

static wh_status check_master(const wh_tensor *values, const wh_tensor *master)
{
    if (!values || wh_need_dense(master, "the master weights"))
        return wh_failure();
    if (needs_master(values) && master->dtype == WH_FLOAT32 && wh_same_shape(values, master))
        return WH_OK;
    return wh_fail(WH_ERR_VALUE,
                   "%s master weights of shape %s do not belong to a %s parameter with values of "
                   "shape %s; make new ones, or a new optimizer",
                   wh_dtype_name(master->dtype), WH_SHAPE(master), wh_dtype_name(values->dtype),
                   WH_SHAPE(values));
}

/* What 16-bit `values` stand for, as a new float32 tensor. */
static wh_tensor *precise_values(wh_tensor *values, wh_tensor *master)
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

/* Brings `*grad` to the shape of the parameter's values or, if `rows` is given and it has sparse
 * rows, to those rows and their numbers. `*decay` times the parameter is still to be added. */
static wh_status align(wh_tensor *parameter, wh_tensor **grad, wh_tensor *rate, double *decay,
                       wh_tensor **rows)
{
    WH_TRY(wh_need_same_dtype(parameter, "the parameter", *grad, "its gradient"));
    WH_TRY(wh_need_one_element(rate, "the learning rate"));
    WH_TRY(wh_make_values_writable(parameter));
    if (wh_kind_of(parameter->dtype) < WH_KIND_FLOAT)
        return wh_fail(WH_ERR_TYPE, "a parameter must have a floating dtype, not %s",
                       wh_dtype_name(parameter->dtype));
    if (parameter->rank != (*grad)->rank ||
        !wh_shapes_may_equal(parameter->rank, parameter->shape, (*grad)->shape))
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

/* Writes `source` to `rows` of `x`, or with NULL to all of it. */
static wh_status write_to(wh_tensor *x, wh_tensor *rows, wh_tensor *source)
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

/* Here `values` may still be the parameter's own, and have 16 bits. */
static wh_status read_operands(wh_tensor *parameter, wh_tensor *master, wh_tensor *grad,
                               wh_tensor *rate, double weight_decay, bool by_rows,
                               wh_update_operands *out)
{
    wh_tensor *rows = NULL;
    WH_TRY(align(parameter, &grad, rate, &weight_decay, by_rows ? &rows : NULL));
    wh_tensor *stored = wh_values_of(parameter);
    wh_tensor *values = rows ? wh_take(stored, rows, WH_ROWS) : stored;
    if (master) {
        WH_TRY(check_master(stored, master));
        values = precise_values(values, rows ? wh_take(master, rows, WH_ROWS) : master);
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
    if (!in.rows && !needs_master(parameter))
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
    update u;
    wh_update_operands in = {NULL, NULL, NULL, NULL};
    wh_status status = begin_update(&u, name, parameter, master, grad);
    if (status == WH_OK)
        status = read_operands(parameter, master, grad, rate, weight_decay, by_rows, &in);
    return end_update(&u, status ? status : export_operands(in, parameter, out));
}

wh_status wh_write_update(const char *name, wh_tensor *x, wh_tensor *rows, wh_tensor *source)
{
    update u;
    wh_status status = begin_update(&u, name, x, NULL, source);
    wh_defer_writes(true);
    return end_update(&u, status ? status : write_to(wh_values_of(x), rows, source));
}

static wh_status sgd_step(wh_tensor *parameter, wh_tensor *master, wh_tensor *grad, wh_tensor *rate,
                          double weight_decay)
{
    wh_update_operands in = {NULL, NULL, NULL, NULL};
    WH_TRY(read_operands(parameter, master, grad, rate, weight_decay, weight_decay == 0, &in));
    wh_tensor *stored = wh_values_of(parameter);
    const wh_op *descend =
        WH_OP(subtract, WH_IN(in.values, WH_MAP(multiply, in.grad, in.rate)), WH_NO_ATTR);
    if (!in.rows && !needs_master(stored)) {
        wh_defer_writes(true);
        return wh_apply_in_place(descend);
    }
    wh_tensor *moved = wh_apply(descend);
    wh_tensor *rounded = wh_as_dtype(moved, stored->dtype);
    wh_defer_writes(true);
    WH_TRY(write_to(stored, in.rows, rounded));
    return master ? write_to(master, in.rows, moved) : WH_OK;
}

wh_status wh_sgd_step_mixed(wh_tensor *parameter, wh_tensor *master, wh_tensor *grad,
                            wh_tensor *rate, double weight_decay)
{
    update u;
    wh_status status = begin_update(&u, "SGD", parameter, master, grad);
    return end_update(&u, status ? status : sgd_step(parameter, master, grad, rate, weight_decay));
}

wh_status wh_sgd_step(wh_tensor *parameter, wh_tensor *grad, wh_tensor *rate, double weight_decay)
{
    return wh_sgd_step_mixed(parameter, NULL, grad, rate, weight_decay);
}

/* A parameter without master weights stands in their place too. */
enum {
    PARAMETER,
    MOMENT1,
    MOMENT2,
    STEPS,
    GRAD,
    MASTER,
    RATE,
    BETA1,
    BETA2,
    EPSILON,
    DECAY,
    OPERANDS
};

enum { ADAM_WRITES = WH_0 | WH_1 | WH_2 | WH_3 | 1 << MASTER };

static bool has_master(const wh_call *call)
{
    return call->in[MASTER]->dtype != call->in[PARAMETER]->dtype;
}

static wh_status infer_adam(wh_call *call)
{
    wh_tensor *const *in = call->in;
    const wh_tensor *p = in[PARAMETER];
    bool fits = wh_kind_of(p->dtype) >= WH_KIND_FLOAT && in[STEPS]->dtype == WH_INT64 &&
                in[STEPS]->rank == 0;
    for (int i = MOMENT1; i <= GRAD; i++)
        if (i != STEPS)
            fits &= in[i]->dtype == (i == GRAD ? p->dtype : wh_compute_dtype(p->dtype)) &&
                    in[i]->rank == p->rank &&
                    wh_shapes_may_equal(p->rank, p->shape, in[i]->shape) &&
                    (i == GRAD || !in[i]->storage || wh_is_contiguous(in[i]));
    if (!fits)
        return wh_fail(WH_ERR_VALUE, "the state does not belong to a %s parameter of shape %s",
                       wh_dtype_name(p->dtype), WH_SHAPE(p));
    for (int i = RATE; i < OPERANDS; i++)
        WH_TRY(wh_need_one_element(in[i], "a setting"));
    return has_master(call) ? check_master(p, in[MASTER]) : WH_OK;
}

static wh_adam_settings settings_of(const wh_call *call, int64_t steps)
{
    wh_tensor *const *in = call->in;
    double rate = wh_first_double(in[RATE]);
    double decay = wh_first_double(in[DECAY]);
    bool decoupled = call->attr[0];
    wh_adam_settings s = {.beta1 = wh_first_double(in[BETA1]), .beta2 = wh_first_double(in[BETA2])};
    double correction = sqrt(1 - pow(s.beta2, (double)steps));
    s.rate = rate * correction / (1 - pow(s.beta1, (double)steps));
    s.epsilon = wh_first_double(in[EPSILON]) * correction;
    s.decay = decoupled ? 0 : decay;
    s.shrink = decoupled ? 1 - rate * decay : 1;
    return s;
}

/* What the kernel works on, owned: a contiguous copy, if the parameter is strided or has 16 bits.
 */
static wh_tensor *working_values(const wh_call *call)
{
    wh_tensor *p = call->in[PARAMETER];
    wh_dtype compute = wh_compute_dtype(p->dtype);
    if (!has_master(call))
        return p->dtype == compute && wh_is_contiguous(p) ? wh_retain(p) : wh_converted(p, compute);
    wh_scope scope = wh_scope_begin();
    bool deferring = wh_defer_writes(false);
    wh_tensor *precise = wh_retain(precise_values(p, call->in[MASTER]));
    wh_defer_writes(deferring);
    wh_leave(scope, precise ? WH_OK : wh_failure());
    return precise;
}

static wh_status infer_nothing(wh_call *call)
{
    (void)call;
    return WH_OK;
}

enum { SETTINGS = sizeof(wh_adam_settings) / sizeof(int64_t) };

WH_PRIVATE_PRIMITIVE(adam_update, .inputs = 4, .attrs = SETTINGS, .writes = WH_0 | WH_1 | WH_2,
                     .infer = infer_nothing, .kernel = WH_KERNEL_adam);

static wh_status update_values(const wh_call *call, const wh_adam_settings *settings)
{
    wh_tensor *p = call->in[PARAMETER];
    wh_tensor *in[] = {working_values(call), call->in[MOMENT1], call->in[MOMENT2], call->in[GRAD]};
    int64_t attr[SETTINGS];
    memcpy(attr, settings, sizeof attr);
    wh_status status =
        wh_apply_owned(WH_OP(adam_update, in, WH_COUNT(in), attr, SETTINGS), NULL, NULL);
    if (status == WH_OK && in[PARAMETER] != p) {
        wh_tensor *narrow = wh_converted(in[PARAMETER], p->dtype);
        status = narrow ? wh_copy_into(p, narrow) : wh_failure();
        wh_release(narrow);
    }
    if (status == WH_OK && has_master(call))
        status = wh_copy_into(call->in[MASTER], in[PARAMETER]);
    wh_release(in[PARAMETER]);
    return status;
}

/* The count of steps is kept on the host, whatever its place. */
static wh_status run_adam(const wh_call *call)
{
    for (int i = STEPS; i < OPERANDS; i++)
        WH_TRY(i == GRAD || i == MASTER ? WH_OK : wh_fetch(call->in[i]));
    const int64_t *steps = wh_data(call->in[STEPS]);
    wh_adam_settings settings = settings_of(call, WH_WRAP(*steps, +, 1));
    WH_TRY(update_values(call, &settings));
    return wh_count_update(call->in[STEPS], call->place);
}

WH_PRIMITIVE(adam, .inputs = OPERANDS, .attrs = 1, .strided = WH_0 | 1 << MASTER, .widened = WH_4,
             .writes = ADAM_WRITES, .infer = infer_adam, .run = run_adam);

/* The same for the rows that one more operand lists. */
static wh_status infer_adam_rows(wh_call *call)
{
    return wh_need_index(call->in[OPERANDS], 1, "rows");
}

static wh_status update_rows(const wh_call *call)
{
    wh_tensor *rows = call->in[OPERANDS];
    wh_tensor *in[OPERANDS];
    bool deferring = wh_defer_writes(false); /* these reads check the rows */
    for (int i = 0; i < OPERANDS; i++)
        in[i] = i < STEPS ? wh_take(call->in[i], rows, WH_ROWS) : call->in[i];
    in[MASTER] = has_master(call) ? wh_take(call->in[MASTER], rows, WH_ROWS) : in[PARAMETER];
    wh_defer_writes(deferring);
    WH_TRY(wh_apply_all(WH_OP(adam, in, OPERANDS, call->attr, 1), NULL));
    for (int i = 0; i < STEPS; i++)
        WH_TRY(wh_put_in_place(call->in[i], rows, in[i], WH_ROWS, WH_REPLACE));
    return has_master(call)
               ? wh_put_in_place(call->in[MASTER], rows, in[MASTER], WH_ROWS, WH_REPLACE)
               : WH_OK;
}

static wh_status run_adam_rows(const wh_call *call)
{
    WH_PROCEDURE(NULL, update_rows(call));
}

WH_PRIMITIVE(adam_rows, .inputs = OPERANDS + 1, .attrs = 1, .strided = WH_ALL,
             .writes = ADAM_WRITES, .infer = infer_adam_rows, .run = run_adam_rows);

/* Made at once, inside a program too. */
static wh_tensor *new_zeros(const wh_tensor *like, wh_dtype dtype, int rank)
{
    wh_program *program = wh_set_program(NULL);
    wh_tensor *x =
        wh_retain(wh_full(wh_on_device_of(wh_scalar_int(0), like), dtype, rank, like->shape));
    wh_set_program(program);
    return x;
}

static wh_status adam_init(const wh_tensor *values, wh_adam_state *state)
{
    WH_TRY(wh_need_data(values, "the parameter"));
    if (!state)
        return wh_fail(WH_ERR_VALUE, "state is NULL");
    wh_dtype dtype = wh_compute_dtype(values->dtype);
    wh_adam_state made = {new_zeros(values, dtype, values->rank),
                          new_zeros(values, dtype, values->rank), new_zeros(values, WH_INT64, 0)};
    if (made.moment1 && made.moment2 && made.steps) {
        *state = made;
        return WH_OK;
    }
    wh_release(made.moment1);
    wh_release(made.moment2);
    wh_release(made.steps);
    return wh_failure();
}

wh_status wh_adam_init(wh_tensor *parameter, wh_adam_state *state)
{
    WH_PROCEDURE("Adam", adam_init(wh_values_of(parameter), state));
}

static wh_status adam_step(wh_tensor *parameter, wh_tensor *master, wh_tensor *grad,
                           wh_tensor *rate, const wh_adam_state *s, const wh_adam_options *o)
{
    if (!s || !o)
        return wh_fail(WH_ERR_VALUE, "state or options is NULL");
    if (!(o->beta1 >= 0 && o->beta1 < 1 && o->beta2 >= 0 && o->beta2 < 1 && o->epsilon >= 0))
        return wh_fail(WH_ERR_VALUE,
                       "beta1 (%g) and beta2 (%g) must be in [0, 1), and epsilon (%g) not negative",
                       o->beta1, o->beta2, o->epsilon);
    wh_tensor *rows = NULL;
    double coupled = o->decoupled ? 0 : o->weight_decay;
    WH_TRY(align(parameter, &grad, rate, &coupled, o->lazy ? &rows : NULL));
    wh_tensor *values = wh_values_of(parameter);
    WH_TRY(master ? check_master(values, master) : WH_OK);
    wh_tensor *in[] = {values,
                       s->moment1,
                       s->moment2,
                       s->steps,
                       grad,
                       master ? master : values,
                       rate,
                       wh_scalar(o->beta1),
                       wh_scalar(o->beta2),
                       wh_scalar(o->epsilon),
                       wh_scalar(o->decoupled ? o->weight_decay : coupled),
                       rows};
    for (int i = MOMENT1; i <= STEPS; i++)
        WH_TRY(wh_flush_writes_to(in[i]));
    wh_defer_writes(true);
    return wh_apply_all(&(wh_op){rows ? &wh_prim_adam_rows : &wh_prim_adam, in,
                                 OPERANDS + (rows != NULL), WH_ATTR(o->decoupled)},
                        NULL);
}

wh_status wh_adam_step_mixed(wh_tensor *parameter, wh_tensor *master, wh_tensor *grad,
                             wh_tensor *rate, const wh_adam_state *state,
                             const wh_adam_options *options)
{
    update u;
    wh_status status = begin_update(&u, "Adam", parameter, master, grad);
    return end_update(&u,
                      status ? status : adam_step(parameter, master, grad, rate, state, options));
}

wh_status wh_adam_step(wh_tensor *parameter, wh_tensor *grad, wh_tensor *rate,
                       const wh_adam_state *state, const wh_adam_options *options)
{
    return wh_adam_step_mixed(parameter, NULL, grad, rate, state, options);
}

static wh_status master_init(wh_tensor *values, wh_tensor **master)
{
    WH_TRY(wh_need_data(values, "the parameter"));
    if (!master)
        return wh_fail(WH_ERR_VALUE, "master is NULL");
    *master = needs_master(values) ? wh_converted(values, WH_FLOAT32) : NULL;
    return *master || !needs_master(values) ? WH_OK : wh_failure();
}

wh_status wh_master_init(wh_tensor *parameter, wh_tensor **master)
{
    WH_PROCEDURE("master weights", master_init(wh_values_of(parameter), master));
}

static wh_status master_refresh(wh_tensor *values, wh_tensor *master)
{
    WH_TRY(check_master(values, master));
    return wh_write_back(master, precise_values(values, master));
}

wh_status wh_master_refresh(wh_tensor *parameter, wh_tensor *master)
{
    update u;
    wh_status status = begin_update(&u, "master weights", parameter, master, NULL);
    return end_update(&u, status ? status : master_refresh(wh_values_of(parameter), master));
}
