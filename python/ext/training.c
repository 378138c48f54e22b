/* Optimizer steps, and assignment to a tensor's `data`. */
#include "binding.h"

#include "engine/tape.h"
#include "ops/optim/optimizer.h"

/* Whether `live` has the very items of `copy`, through nested lists and dicts. It calls no Python.
 */
static bool has_same_items(PyObject *live, PyObject *copy)
{
    if (live == copy)
        return true;
    if (PyList_Check(live) && PyList_Check(copy)) {
        Py_ssize_t size = PyList_Size(live);
        bool same = size == PyList_Size(copy);
        for (Py_ssize_t i = 0; same && i < size; i++)
            same = has_same_items(PyList_GetItem(live, i), PyList_GetItem(copy, i));
        return same;
    }
    bool same = PyDict_Check(live) && PyDict_Check(copy) && PyDict_Size(live) == PyDict_Size(copy);
    PyObject *keys[2];
    PyObject *values[2];
    Py_ssize_t at[2] = {0, 0};
    while (same && PyDict_Next(live, &at[0], &keys[0], &values[0]) &&
           PyDict_Next(copy, &at[1], &keys[1], &values[1]))
        same = keys[0] == keys[1] && has_same_items(values[0], values[1]);
    return same;
}

/* A list of each parameter's gradient, or None if it has none or is frozen. */
static PyObject *trained_grads(int count, wh_tensor *const *parameters)
{
    PyObject *list = PyList_New(count);
    for (int i = 0; list && i < count; i++) {
        wh_tensor *grad = NULL;
        wh_status status =
            wh_requires_grad(parameters[i]) ? wh_get_grad(parameters[i], &grad) : WH_OK;
        PyObject *item = grad ? tensor_result(grad) : status_result(status);
        if (!item || PyList_SetItem(list, i, item) < 0)
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *clear_grads(int count, wh_tensor *const *parameters, bool to_zero)
{
    for (int i = 0; i < count; i++)
        wh_clear_grad(parameters[i], to_zero);
    Py_RETURN_NONE;
}

/* An optimizer's state follows its parameter from place to place. */
static wh_status follow(wh_tensor *state, wh_tensor *parameter)
{
    return !state || state->place == wh_tracked(parameter)->place
               ? WH_OK
               : wh_move_to_place(state, wh_place_of(parameter));
}

/* The master weights that `parameter` is to have now: `master`, new ones, or None. */
static PyObject *master_for(wh_tensor *parameter, PyObject *master)
{
    if (!wh_needs_master(parameter))
        Py_RETURN_NONE;
    if (PyObject_TypeCheck(master, binding.handle_type))
        return follow(((handle *)master)->tensor, parameter) ? raise_error() : Py_NewRef(master);
    wh_tensor *made = NULL;
    return wh_master_init(parameter, &made) ? raise_error() : tensor_result(made);
}

/* The values, the gradient and the rate for a rule's `update`, and the rows if it has only some. */
static PyObject *read_update(const argument *a)
{
    wh_update_operands o = {NULL, NULL, NULL, NULL};
    wh_status status =
        wh_read_update(TEXT(0), TENSOR(1), TENSOR(2), TENSOR(3), TENSOR(4), REAL(5), INT(6), &o);
    return tensors_result(status, o.rows ? 4 : 3,
                          (wh_tensor *[]){o.values, o.grad, o.rate, o.rows});
}

/* The state is a dict of the two moments and the count of steps, in that order. */
static PyObject *adam_step(const argument *a)
{
    wh_tensor *state[3];
    Py_ssize_t at = 0;
    for (int i = 0; i < 3; i++) {
        PyObject *item = NULL;
        if (!PyDict_Check(OBJECT(4)) || !PyDict_Next(OBJECT(4), &at, NULL, &item) ||
            !PyObject_TypeCheck(item, binding.handle_type))
            return PyErr_Format(PyExc_ValueError, "Adam: the state must be three tensors");
        state[i] = ((handle *)item)->tensor;
        if (follow(state[i], TENSOR(0)) != WH_OK)
            return raise_error();
    }
    return status_result(wh_adam_step_mixed(
        TENSOR(0), TENSOR(1), TENSOR(2), TENSOR(3), &(wh_adam_state){state[0], state[1], state[2]},
        &(wh_adam_options){REAL(5), REAL(6), REAL(7), REAL(8), INT(9), INT(10)}));
}

/* The rule is a tuple of its name and its settings. */
static PyObject *step_by_rule(const argument *a)
{
    wh_rule_step s = {.parameter = TENSOR(1),
                      .master = TENSOR(2),
                      .grad = TENSOR(3),
                      .rate = TENSOR(4),
                      .state = a[5].items,
                      .state_count = a[5].count,
                      .weight_decay = REAL(6),
                      .decoupled = INT(7),
                      .by_rows = INT(8)};
    double *x = s.settings;
    bool taken = false;
    if (!PyArg_ParseTuple(OBJECT(9), "s|dddd", &s.rule, &x[0], &x[1], &x[2], &x[3]))
        return NULL;
    return wh_step_by_rule(TEXT(0), &s, &taken) ? raise_error() : PyBool_FromLong(taken);
}

static bool are_alike(const wh_tensor *x, const wh_tensor *y)
{
    return x->dtype == y->dtype && x->layout == y->layout && wh_same_shape(x, y) &&
           (!wh_is_sparse(x) || wh_same_pattern(x->structure->pattern, y->structure->pattern));
}

/* Gives `x` the memory of `data`, if the two are alike, and says whether they were. It keeps its
 * gradient and its history, and its views keep the old memory. Neither may be symbolic. */
static PyObject *share_data(wh_tensor *x, wh_tensor *data)
{
    if (!are_alike(x, data))
        Py_RETURN_FALSE;
    if (wh_move_to_place(x, wh_place_of(data)) != WH_OK)
        return raise_error();
    x = wh_tracked(x);
    wh_tensor_share(x, wh_tracked(data));
    wh_object_release(atomic_exchange(&x->view_base, NULL));
    x->writes_seen = 0;
    Py_RETURN_TRUE;
}

/* Makes a Python tensor stand for another one. */
static PyObject *stand_for(PyObject *object, wh_tensor *data)
{
    if (!PyObject_TypeCheck(object, binding.handle_type))
        return PyErr_Format(PyExc_TypeError, "x must be a Tensor");
    wh_tensor *old = ((handle *)object)->tensor;
    ((handle *)object)->tensor = wh_retain(data);
    wh_release(old);
    Py_RETURN_NONE;
}

/* The same, if nothing else holds the one that it leaves. */
static PyObject *rebind(PyObject *object, wh_tensor *data)
{
    if (!PyObject_TypeCheck(object, binding.handle_type))
        return PyErr_Format(PyExc_TypeError, "data: x must be a Tensor");
    wh_tensor *old = ((handle *)object)->tensor;
    if (old->refs > 1 || wh_tracked(old)->refs > 1 || !wh_is_leaf(old))
        return PyErr_Format(
            PyExc_ValueError,
            "data: the tensor is a gradient, has a history or is held by a program, so the value "
            "must have its dtype (%s), its shape %s and its layout and entries, but is %s of "
            "shape %s; use a new tensor instead",
            wh_dtype_name(old->dtype), WH_SHAPE(old), wh_dtype_name(data->dtype), WH_SHAPE(data));
    return stand_for(object, data);
}

/* clang-format off */
#define OPERATIONS(X) \
    X(has_same_items, "live:O copy:O", PyBool_FromLong(has_same_items(OBJECT(0), OBJECT(1)))) \
    X(trained_grads, "parameters:T -> list[Tensor | None]", trained_grads(LIST(0))) \
    X(clear_grads, "parameters:T set_to_zero:b -> None", clear_grads(LIST(0), INT(1))) \
    X(master_for, "parameter:t master:O -> Tensor | None", master_for(TENSOR(0), OBJECT(1))) \
    X(master_refresh, "parameter:t master:t", status_result(wh_master_refresh(TENSOR(0), TENSOR(1)))) \
    X(read_update, "name:n parameter:t master:o grad:t rate:t weight_decay:f by_rows:b -> list[Tensor]", read_update(a)) \
    X(write_update, "name:n x:t rows:o source:t", status_result(wh_write_update(TEXT(0), TENSOR(1), TENSOR(2), TENSOR(3)))) \
    X(sgd_step, "parameter:t master:o grad:t rate:v weight_decay:f", status_result(wh_sgd_step_mixed(TENSOR(0), TENSOR(1), TENSOR(2), TENSOR(3), REAL(4)))) \
    X(adam_step, "parameter:t master:o grad:t rate:v state:O beta1:f beta2:f epsilon:f weight_decay:f decoupled:b lazy:b -> None", adam_step(a)) \
    X(step_by_rule, "name:n parameter:t master:o grad:t rate:t state:T weight_decay:f decoupled:b by_rows:b rule:O -> bool", step_by_rule(a)) \
    X(share_data, "x:t data:t -> bool", share_data(TENSOR(0), TENSOR(1))) \
    X(stand_for, "x:O data:t -> None", stand_for(OBJECT(0), TENSOR(1))) \
    X(rebind, "x:O data:t -> None", rebind(OBJECT(0), TENSOR(1)))

OPERATIONS(DEFINE_CALL)
const operation training_operations[] = {OPERATIONS(TABLE_ENTRY) {NULL}};
/* clang-format on */
