/* Tensors' properties and data, gradients, and the process's settings. */
#include "binding.h"

#include "autograd/grad.h"
#include "base/alloc.h"
#include "base/profile.h"
#include "cpu/blas.h"
#include "engine/primitive.h"
#include "engine/transaction.h"
#include "engine/watch.h"
#include "io/bytes.h"
#include "ops/sparse/sparse.h"
#include "tensor/random_state.h"

#include <stdlib.h>

static PyObject *shape_of(const wh_tensor *x)
{
    PyObject *shape = PyList_New(x->rank);
    for (int d = 0; shape && d < x->rank; d++) {
        PyObject *size = PyLong_FromLongLong(wh_size(x, d));
        if (!size || PyList_SetItem(shape, d, size) < 0)
            Py_CLEAR(shape);
    }
    return shape;
}

static PyObject *from_buffer(PyObject *source, wh_dtype dtype, int rank, const int64_t *shape)
{
    Py_buffer view;
    if (PyObject_GetBuffer(source, &view, PyBUF_C_CONTIGUOUS) < 0)
        return NULL;
    bool fits = wh_product(2, (int64_t[]){wh_product(rank, shape),
                                          (int64_t)wh_dtype_size(dtype)}) == view.len;
    PyObject *result =
        fits ? tensor_result(wh_from_data(view.buf, dtype, rank, shape))
             : PyErr_Format(PyExc_ValueError, "to_tensor: the buffer does not fit its shape");
    PyBuffer_Release(&view);
    return result;
}

static PyObject *to_buffer(wh_tensor *x, PyObject *target)
{
    Py_buffer view;
    if (PyObject_GetBuffer(target, &view, PyBUF_C_CONTIGUOUS | PyBUF_WRITABLE) < 0)
        return NULL;
    wh_scope scope = wh_enter("numpy");
    wh_status status = wh_leave(scope, wh_need_room((size_t)view.len));
    status = status ? status : wh_to_data(x, view.buf, (size_t)view.len);
    PyBuffer_Release(&view);
    return status_result(status);
}

/* The element of a dense tensor that holds one real float; None for any other tensor. */
static PyObject *only_float(wh_tensor *x)
{
    if (wh_is_sparse(x) || wh_is_symbolic(x) || wh_elements(x) != 1 ||
        wh_kind_of(x->dtype) != WH_KIND_FLOAT)
        Py_RETURN_NONE;
    double value = 0;
    return wh_item(x, &value) == WH_OK ? PyFloat_FromDouble(value) : raise_error();
}

/* `fill` gets the new file's descriptor. It makes tensors, so no scope is open while it runs. */
static PyObject *replace_file(const char *path, PyObject *fill)
{
    wh_replacement r;
    wh_scope scope = wh_enter("save");
    if (wh_leave(scope, wh_replacement_begin(&r, path)) != WH_OK)
        return raise_error();
    PyObject *filled = PyObject_CallFunction(fill, "i", r.file);
    if (!filled) {
        wh_replacement_abandon(&r);
        return NULL;
    }
    Py_DECREF(filled);
    scope = wh_enter("save");
    PyThreadState *state = PyEval_SaveThread();
    wh_status status = wh_replacement_commit(&r);
    PyEval_RestoreThread(state);
    return status_result(wh_leave(scope, status));
}

static PyObject *random_state(void)
{
    uint64_t seed = 0;
    uint64_t count = 0;
    wh_get_random_state(&seed, &count);
    return Py_BuildValue("[LL]", (long long)seed, (long long)count);
}

static PyObject *get_grad(wh_tensor *x)
{
    wh_tensor *grad = NULL;
    wh_status status = wh_get_grad(x, &grad);
    return grad ? tensor_result(grad) : status_result(status);
}

static bool check_seeds(const argument *outputs, const argument *seeds)
{
    if (outputs->count != seeds->count)
        PyErr_Format(PyExc_ValueError, "backward: there are %d outputs but %d gradients for them",
                     outputs->count, seeds->count);
    return outputs->count == seeds->count;
}

/* The seeds are converted here, so that the tape's hook hears of bad ones too. */
static PyObject *backward(const argument *a)
{
    argument seeds;
    seeds.owner = NULL, seeds.made = NULL, seeds.memory = NULL;
    PyObject *result = NULL;
    if (convert_argument(&seeds, 'T', OBJECT(1), "backward", "grad_tensors") == 0 &&
        check_seeds(a, &seeds))
        result = status_result(wh_backward_from(LIST(0), seeds.items, (unsigned)INT(2)));
    else
        wh_refuse_backward(LIST(0));
    clear_argument(&seeds);
    return result ? result : raise_error();
}

static PyObject *gradients(const argument *a)
{
    wh_tensor **grads = wh_alloc(a[2].count, sizeof(wh_tensor *));
    wh_status status =
        grads ? wh_gradients(LIST(0), a[1].items, LIST(2), (unsigned)INT(3), grads) : WH_ERR_MEMORY;
    PyObject *result = tensors_result(status, a[2].count, grads);
    wh_free(grads);
    return result;
}

static uint64_t data_version(const wh_tensor *x)
{
    return x->storage ? x->storage->version : x->identity;
}

static wh_tensor *values_at(wh_tensor *x, wh_tensor *like)
{
    WH_OPERATION("backward",
                 wh_need_sparse(like, "the input") ? NULL : wh_values_at(x, like->structure));
}

/* The size of an axis as a number, which a program may learn only when it runs. */
static wh_tensor *count_of(wh_tensor *x, int64_t axis)
{
    WH_OPERATION("shape", wh_wrap_axis(&axis, x->rank, "axis")
                              ? NULL
                              : wh_axes_size(wh_shape_view(x), WH_AXIS(axis)));
}

/* An assignment that waits, as an optimizer's step does, for the end of all_or_nothing. */
static wh_status assign_later(wh_tensor *x, wh_tensor *value)
{
    WH_TRY(wh_flush_writes_to(value));
    bool deferring = wh_defer_writes(true);
    wh_status status = wh_assign(x, value);
    wh_defer_writes(deferring);
    return status;
}

/* The optimizer steps that `function` takes all happen as it returns, or none if it raises. */
static PyObject *all_or_nothing(PyObject *function, PyObject *operand)
{
    wh_transaction transaction;
    wh_begin_transaction(&transaction);
    PyObject *result = PyObject_CallFunctionObjArgs(function, operand, NULL);
    wh_status status = wh_end_transaction(&transaction, result ? WH_OK : WH_ERR_STATE);
    Py_XDECREF(result);
    return status_result(status);
}

static PyObject *end_fault_injection(void)
{
    wh_alloc_counts counts = wh_end_fault_injection();
    return Py_BuildValue("LLL", (long long)counts.requests, (long long)counts.bytes,
                         (long long)counts.blocks);
}

static PyObject *stop_profiler(void)
{
    bool complete = false;
    wh_event *e = wh_stop_profiler(&complete);
    PyObject *events = complete ? PyList_New(0) : PyErr_NoMemory();
    for (wh_event *earlier = NULL; e; e = earlier) {
        PyObject *event =
            events ? Py_BuildValue("siLLLLL", e->name, (int)e->phase, (long long)e->thread,
                                   (long long)e->start, (long long)e->duration, (long long)e->own,
                                   (long long)e->bytes)
                   : NULL;
        if (!event || PyList_Append(events, event) < 0)
            Py_CLEAR(events);
        Py_XDECREF(event);
        earlier = e->earlier;
        free(e);
    }
    return events;
}

/* clang-format off */
#define OPERATIONS(X) \
    X(shape, "x:t -> list[int]", shape_of(TENSOR(0))) \
    X(rank, "x:t", PyLong_FromLong(wh_rank(TENSOR(0)))) \
    X(dtype, "x:t", PyLong_FromLong(wh_dtype_of(TENSOR(0)))) \
    X(layout, "x:t", PyLong_FromLong(wh_layout_of(TENSOR(0)))) \
    X(nnz, "x:t", PyLong_FromLongLong(wh_nnz(TENSOR(0)))) \
    X(sparse_rank, "x:t", PyLong_FromLong(wh_sparse_rank(TENSOR(0)))) \
    X(is_coalesced, "x:t", PyBool_FromLong(wh_is_coalesced(TENSOR(0)))) \
    X(is_symbolic, "x:t", PyBool_FromLong(wh_is_symbolic(TENSOR(0)))) \
    X(only_float, "x:t -> float | None", only_float(TENSOR(0))) \
    X(need_data, "x:t name:n", status_result(wh_need_data(TENSOR(0), TEXT(1)))) \
    X(from_buffer, "data:O dtype:d shape:l -> Tensor", from_buffer(OBJECT(0), DTYPE(1), LIST(2))) \
    X(replace_file, "path:p fill:O -> None", replace_file(TEXT(0), OBJECT(1))) \
    X(to_buffer, "x:t target:O -> None", to_buffer(TENSOR(0), OBJECT(1))) \
    \
    X(requires_grad, "x:t", PyBool_FromLong(wh_requires_grad(TENSOR(0)))) \
    X(set_requires_grad, "x:t value:b", status_result(wh_set_requires_grad(TENSOR(0), INT(1)))) \
    X(check_history, "x:t", status_result(wh_check_history(wh_tracked(TENSOR(0))))) \
    X(backward_pass, "", PyLong_FromUnsignedLongLong(wh_backward_pass())) \
    X(data_version, "x:t", PyLong_FromUnsignedLongLong(data_version(wh_tracked(TENSOR(0))))) \
    X(watch, "x:t", PyLong_FromLongLong((long long)wh_watch(wh_tracked(TENSOR(0))))) \
    X(changed_outside, "x:t checksum:i", PyBool_FromLong(wh_changed_outside(wh_tracked(TENSOR(0)), (uint64_t)INT(1)))) \
    X(peek_values, "x:t", tensor_result(wh_detach(wh_values_of(TENSOR(0))))) \
    X(values_at, "x:t like:t", tensor_result(values_at(TENSOR(0), TENSOR(1)))) \
    X(count_of, "x:t axis:i", tensor_result(count_of(TENSOR(0), INT(1)))) \
    X(is_leaf, "x:t", PyBool_FromLong(wh_is_leaf(TENSOR(0)))) \
    X(retain_grad, "x:t", status_result(wh_retain_grad(TENSOR(0)))) \
    X(get_grad, "x:t -> Tensor | None", get_grad(TENSOR(0))) \
    X(set_grad, "x:t grad:t", status_result(wh_set_grad(TENSOR(0), TENSOR(1)))) \
    X(clear_grad, "x:t set_to_zero:b", NOTHING(wh_clear_grad(TENSOR(0), INT(1)))) \
    X(set_grad_enabled, "mode:b", PyBool_FromLong(wh_set_grad_enabled(INT(0)))) \
    X(is_grad_enabled, "", PyBool_FromLong(wh_is_grad_enabled())) \
    X(backward, "tensors:T grad_tensors:O flags:i -> None", backward(a)) \
    X(grad, "outputs:T grad_outputs:T inputs:T flags:i -> list[Tensor | None]", check_seeds(a, a + 1) ? gradients(a) : NULL) \
    \
    X(seed, "seed:i", NOTHING(wh_seed((uint64_t)INT(0)))) \
    X(random_state, "-> list[int]", random_state()) \
    X(set_random_state, "seed:i count:i", NOTHING(wh_set_random_state((uint64_t)INT(0), (uint64_t)INT(1)))) \
    X(set_num_threads, "count:i", status_result(wh_set_num_threads(INT(0)))) \
    X(force_composition, "forced:b", PyBool_FromLong(wh_force_composition(INT(0)))) \
    X(get_num_threads, "", PyLong_FromLong(wh_get_num_threads())) \
    X(version, "", text_result(wh_version())) \
    X(isa, "", text_result(wh_isa())) \
    X(blas, "", text_result(wh_blas())) \
    X(suggest_blas, "path:p", NOTHING(wh_suggest_blas(TEXT(0)))) \
    X(assign_later, "x:t value:t", status_result(assign_later(TENSOR(0), TENSOR(1)))) \
    X(all_or_nothing, "function:O argument:O -> None", all_or_nothing(OBJECT(0), OBJECT(1))) \
    X(start_profiler, "", PyBool_FromLong(wh_start_profiler())) \
    X(stop_profiler, "-> list[tuple[str, int, int, int, int, int, int]]", stop_profiler()) \
    X(begin_fault_injection, "granted:i refused:i", NOTHING(wh_begin_fault_injection(INT(0), INT(1)))) \
    X(end_fault_injection, "-> tuple[int, int, int]", end_fault_injection()) \
    X(take_peak_bytes, "", PyLong_FromSize_t(wh_take_peak_bytes()))

OPERATIONS(DEFINE_CALL)
const operation runtime_operations[] = {OPERATIONS(TABLE_ENTRY) {NULL}};
/* clang-format on */
