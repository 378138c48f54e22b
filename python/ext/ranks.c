/* Python functions as gradient rules and as the tape's hook, and what else wherry.distributed needs
 * beyond the public operations. */
#include "binding.h"

#include "autograd/grad.h"
#include "engine/hook.h"
#include "engine/place.h"
#include "ops/ops.h"

static wh_tensor *packed(wh_tensor *x)
{
    WH_OPERATION("packed", wh_need_dense(x, "x") || wh_need_data(x, "x") ? NULL
                           : wh_is_contiguous(x)                         ? x
                                                                         : wh_clone(x));
}

/* The bytes of a packed tensor on the CPU. The view does not keep the tensor alive. */
static PyObject *memory(wh_tensor *x)
{
    static char nothing;
    if (wh_need_dense(x, "x") || wh_need_data(x, "x") || wh_storage_await(x->storage, true) ||
        wh_fetch(x))
        return raise_error();
    if (!wh_is_contiguous(x) || wh_place_of(x).kind != WH_CPU)
        return PyErr_Format(PyExc_ValueError, "memory: x must be packed, and on the CPU");
    wh_storage_keep_only(x->storage, NULL); /* the view may be written */
    Py_ssize_t bytes = wh_elements(x) * (Py_ssize_t)wh_dtype_size(x->dtype);
    return PyMemoryView_FromMemory(bytes ? wh_data(x) : &nothing, bytes, PyBUF_WRITE);
}

static PyObject *stored_grad(wh_tensor *x)
{
    wh_tensor *grad = NULL;
    if (wh_stored_grad(x, &grad))
        return raise_error();
    return grad ? tensor_result(grad) : Py_NewRef(Py_None);
}

static PyObject *list_of(int count, wh_tensor *const *tensors)
{
    PyObject *list = PyList_New(count);
    for (int i = 0; list && i < count; i++) {
        PyObject *item = tensors[i] ? tensor_result(wh_retain(tensors[i])) : Py_NewRef(Py_None);
        if (!item || PyList_SetItem(list, i, item) < 0)
            Py_CLEAR(list);
    }
    return list;
}

/* Takes over `returned`, a list of at most `count` tensors or Nones. */
static wh_status take_results(const char *name, PyObject *returned, int count, wh_tensor **results)
{
    argument list = {.owner = NULL};
    bool converted = returned && convert_argument(&list, 'T', returned, name, "the result") == 0;
    for (int i = 0; converted && i < count && i < list.count; i++)
        results[i] = wh_retain(((wh_tensor **)list.items)[i]);
    clear_argument(&list);
    Py_XDECREF(returned);
    return converted ? WH_OK : WH_ERR_STATE;
}

/* A failure leaves Python's exception set, and raise_error passes that on. */
static wh_status call_backward(void *function, wh_tensor *grad, wh_tensor *result, int count,
                               wh_tensor **grads)
{
    PyObject *arguments = list_of(2, (wh_tensor *[]){grad, result});
    return take_results("backward", PyObject_CallFunction(function, "(N)", arguments), count,
                        grads);
}

static void release_function(void *function)
{
    Py_DecRef(function);
}

/* The function takes [gradient, result] and returns a list. */
static PyObject *with_gradient(const argument *a)
{
    wh_gradient_rule rule = {call_backward, release_function, Py_NewRef(OBJECT(2))};
    return tensor_result(wh_with_gradient(TENSOR(0), LIST(1), rule));
}

static PyObject *add_grad_hook(const argument *a)
{
    wh_gradient_rule rule = {call_backward, release_function, Py_NewRef(OBJECT(1))};
    return status_result(wh_add_grad_hook(TENSOR(0), rule));
}

/* Like with_gradient, for a rule that all ranks run together. It does not read the result, which
 * may then change or go. */
static PyObject *with_linear_gradient(const argument *a)
{
    PyObject *y = with_gradient(a);
    wh_tensor *result = y ? ((handle *)y)->tensor : NULL;
    if (result && result->node) {
        wh_forget_result(result);
        result->node->callback->communicates = true;
    }
    return y;
}

/* The module whose functions are the tape's hook. Their exceptions stay set, for raise_error. */
static PyObject *listener;

static PyObject *boxes_of(const wh_pass_end *end)
{
    PyObject *set = end->boxes ? PySet_New(NULL) : Py_NewRef(Py_None);
    for (int64_t i = 0; set && end->boxes && i < end->box_count; i++) {
        PyObject *address = PyLong_FromVoidPtr(end->boxes[i]);
        if (!address || PySet_Add(set, address) < 0)
            Py_CLEAR(set);
        Py_XDECREF(address);
    }
    return set;
}

static wh_status end_pass(const wh_pass_end *end)
{
    PyObject *type = NULL;
    PyObject *error = NULL;
    PyObject *trace = NULL;
    if (end->status != WH_OK) {
        raise_error();
        PyErr_Fetch(&type, &error, &trace);
        PyErr_NormalizeException(&type, &error, &trace);
    }
    PyObject *returned = PyObject_CallMethod(
        listener, "end_pass", "iiNNNO", (int)end->kind, (int)end->communicates, boxes_of(end),
        list_of(end->count, end->inputs), list_of(end->count, end->grads), error ? error : Py_None);
    wh_status status = take_results("hook", returned, end->count, end->replaced);
    if (type)
        PyErr_Restore(type, error, trace);
    return status;
}

static wh_status step(const wh_call *call, wh_tensor **results)
{
    const int64_t *attr = call->attr;
    return take_results(
        "hook",
        PyObject_CallMethod(listener, "run_step", "LLLN", (long long)attr[WH_HOOK_KEY],
                            (long long)attr[WH_HOOK_ACTION], (long long)attr[WH_HOOK_HEIGHT],
                            list_of(call->in_count, call->in)),
        call->in_count, results);
}

/* Tells the listener how a run ended, with the keys of the program's steps, if it has any. */
static wh_status report_run(const wh_program *program, PyObject *error)
{
    PyObject *keys = PyList_New(0);
    for (int i = 0; keys && i < program->length; i++) {
        if (program->code[i].prim != &wh_prim_keep_step)
            continue;
        PyObject *key = PyLong_FromLongLong(program->code[i].attr[WH_HOOK_KEY]);
        if (!key || PyList_Append(keys, key) < 0)
            Py_CLEAR(keys);
        Py_XDECREF(key);
    }
    PyObject *returned = keys && PyList_Size(keys) > 0
                             ? PyObject_CallMethod(listener, "end_run", "OO", keys, error)
                             : Py_XNewRef(keys);
    wh_status status = returned ? WH_OK : WH_ERR_STATE;
    Py_XDECREF(keys);
    Py_XDECREF(returned);
    return status;
}

static wh_status end_run(const wh_program *program)
{
    return report_run(program, Py_None);
}

static PyObject *set_tape_hook(PyObject *module)
{
    static const wh_hook hook = {end_pass, step, end_run};
    Py_XDECREF(listener);
    listener = Py_NewRef(module);
    wh_tape_hook = &hook;
    Py_RETURN_NONE;
}

static PyObject *hook_step(const argument *a)
{
    wh_tensor *results[WH_MAX_OUTPUTS] = {NULL};
    int count = a[0].count;
    if (count != 1 && count != 2)
        return PyErr_Format(PyExc_ValueError, "hook_step: there must be one or two operands");
    wh_status status =
        wh_hook_step(count, a[0].items, (int64_t[]){INT(1), INT(2), INT(3)}, results);
    return tensors_result(status, count, results);
}

/* clang-format off */
#define OPERATIONS(X) \
    X(packed, "x:t", tensor_result(packed(TENSOR(0)))) \
    X(unset, "dtype:d shape:l", tensor_result(wh_tensor_new(DTYPE(0), LIST(1)))) \
    X(memory, "x:t -> memoryview", memory(TENSOR(0))) \
    X(is_read_only, "x:t", PyBool_FromLong(TENSOR(0)->storage && TENSOR(0)->storage->read_only)) \
    X(stored_grad, "x:t -> Tensor | None", stored_grad(TENSOR(0))) \
    X(store_grad, "x:t grad:t", NOTHING(wh_store_grad(TENSOR(0), TENSOR(1)))) \
    X(add_grad_hook, "x:t hook:O -> None", add_grad_hook(a)) \
    X(with_gradient, "result:t inputs:T backward:O -> Tensor", with_gradient(a)) \
    X(with_linear_gradient, "result:t inputs:T backward:O -> Tensor", with_linear_gradient(a)) \
    X(set_tape_hook, "listener:O -> None", set_tape_hook(OBJECT(0))) \
    X(box_address, "x:t", PyLong_FromVoidPtr(wh_tracked(TENSOR(0))->box)) \
    X(hook_step, "operands:T key:i action:i height:i -> list[Tensor]", hook_step(a)) \
    X(report_failed_run, "program:P error:O", status_result(listener ? report_run((wh_program *)a[0].items, OBJECT(1)) : WH_OK)) \
    X(set_local_rank, "rank:i", NOTHING(wh_set_local_rank((int)INT(0)))) \
    X(own_device, "kind:i", PyLong_FromLong(wh_own_device((wh_device_kind)INT(0)))) \
    X(dropout_from, "x:t p:f first:i", tensor_result(wh_dropout_from(TENSOR(0), REAL(1), INT(2))))

OPERATIONS(DEFINE_CALL)
const operation rank_operations[] = {OPERATIONS(TABLE_ENTRY) {NULL}};
/* clang-format on */
