/* Adam and AdamW, in one pass over the parameter and its two moments. */
#include "ops/optim/optimizer.h"

#include "engine/launch.h"

#include <math.h>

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
                    wh_may_be_same_shape(in[i], p) &&
                    (i == GRAD || !in[i]->storage || wh_is_contiguous(in[i]));
    if (!fits)
        return wh_fail(WH_ERR_VALUE, "the state does not belong to a %s parameter of shape %s",
                       wh_dtype_name(p->dtype), WH_SHAPE(p));
    for (int i = RATE; i < OPERANDS; i++)
        WH_TRY(wh_need_one_element(in[i], "a setting"));
    return has_master(call) ? wh_check_master(p, in[MASTER]) : WH_OK;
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
    wh_tensor *precise = wh_retain(wh_precise_values(p, call->in[MASTER]));
    wh_defer_writes(deferring);
    wh_leave(scope, precise ? WH_OK : wh_failure());
    return precise;
}

enum { SETTINGS = sizeof(wh_adam_settings) / sizeof(int64_t) };

WH_PRIVATE_PRIMITIVE(adam_update, .inputs = 4, .attrs = SETTINGS, .writes = WH_0 | WH_1 | WH_2,
                     .infer = wh_infer_nothing, .kernel = WH_KERNEL_adam);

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
    WH_TRY(wh_align_grad(parameter, &grad, rate, &coupled, o->lazy ? &rows : NULL));
    wh_tensor *values = wh_values_of(parameter);
    WH_TRY(master ? wh_check_master(values, master) : WH_OK);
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
    wh_update u;
    wh_status status = wh_begin_update(&u, "Adam", parameter, master, grad);
    return wh_end_update(&u, status ? status
                                    : adam_step(parameter, master, grad, rate, state, options));
}

wh_status wh_adam_step(wh_tensor *parameter, wh_tensor *grad, wh_tensor *rate,
                       const wh_adam_state *state, const wh_adam_options *options)
{
    return wh_adam_step_mixed(parameter, NULL, grad, rate, state, options);
}
