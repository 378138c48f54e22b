/* A Python function as a gradient rule. */
#include "binding.h"

/* A failure leaves Python's exception set, and raise_error passes that on. */
static wh_status call_backward(void *function, wh_tensor *grad, wh_tensor *result, int count,
                               wh_tensor **grads)
{
    PyObject *arguments =
        tensors_result(WH_OK, 2, (wh_tensor *[]){wh_retain(grad), wh_retain(result)});
    PyObject *returned = arguments ? PyObject_CallFunctionObjArgs(function, arguments, NULL) : NULL;
    argument list = {.owner = NULL};
    bool converted =
        returned && convert_argument(&list, 'T', returned, "backward", "the result") == 0;
    for (int i = 0; converted && i < count && i < list.count; i++)
        grads[i] = wh_retain(((wh_tensor **)list.items)[i]);
    clear_argument(&list);
    Py_XDECREF(returned);
    Py_XDECREF(arguments);
    return converted ? WH_OK : WH_ERR_STATE;
}

static void release_function(void *function)
{
    Py_DecRef(function);
}

PyObject *with_gradient(wh_tensor *result, int count, wh_tensor *const *inputs, PyObject *backward)
{
    return tensor_result(
        wh_with_gradient(result, count, inputs,
                         (wh_gradient_rule){call_backward, release_function, Py_NewRef(backward)}));
}
