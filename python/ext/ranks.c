/* What wherry.distributed needs beyond the public operations. */
#include "binding.h"

#include "graph/grad.h"
#include "ops/ops.h"

static wh_tensor *packed(wh_tensor *x)
{
    WH_OPERATION("packed", wh_need_dense(x, "x") || wh_need_data(x, "x") ? NULL
                           : wh_is_packed(x)                             ? x
                                                                         : wh_clone(x));
}

/* The bytes of a packed tensor on the CPU. The view does not keep the tensor alive. */
static PyObject *memory(wh_tensor *x)
{
    static char nothing;
    if (wh_need_dense(x, "x") || wh_need_data(x, "x") || wh_storage_await(x->storage, true) ||
        wh_fetch(x))
        return raise_error();
    if (!wh_is_packed(x) || wh_place_of(x).kind != WH_CPU)
        return PyErr_Format(PyExc_ValueError, "memory: x must be packed, and on the CPU");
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

/* Like with_gradient, for a rule that does not read the result, which may then change or go. */
static PyObject *with_linear_gradient(const argument *a)
{
    PyObject *y = with_gradient(TENSOR(0), LIST(1), OBJECT(2));
    if (y)
        wh_forget_result(((handle *)y)->tensor);
    return y;
}

/* clang-format off */
#define OPERATIONS(X) \
    X(packed, "x:t", tensor_result(packed(TENSOR(0)))) \
    X(unset, "dtype:d shape:l", tensor_result(wh_tensor_new(DTYPE(0), LIST(1)))) \
    X(memory, "x:t", memory(TENSOR(0))) \
    X(is_read_only, "x:t", PyBool_FromLong(TENSOR(0)->storage && TENSOR(0)->storage->read_only)) \
    X(stored_grad, "x:t", stored_grad(TENSOR(0))) \
    X(store_grad, "x:t grad:t", (wh_store_grad(TENSOR(0), TENSOR(1)), Py_NewRef(Py_None))) \
    X(with_linear_gradient, "result:t inputs:T backward:O", with_linear_gradient(a)) \
    X(dropout_from, "x:t p:f first:i", tensor_result(wh_dropout_from(TENSOR(0), REAL(1), INT(2))))

OPERATIONS(DEFINE_CALL)
const operation rank_operations[] = {OPERATIONS(TABLE_ENTRY) {NULL, NULL, NULL}};
/* clang-format on */
