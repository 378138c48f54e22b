/* Operations with sizes that a program does not know yet, for wherry/_core/symbolic.py. Each takes
 * the name that its errors carry. */
#include "binding.h"

#include "ops/shape/sizes.h"
#include "ops/sparse/sparse.h"

#define BOUNDS(i) ((wh_bounds){INT(i), TENSOR((i) + 1), TENSOR((i) + 2), TENSOR((i) + 3)})

static PyObject *symbol(const wh_tensor *x, int64_t axis)
{
    return wh_need_axis(x, axis) ? raise_error() : PyLong_FromLongLong(x->shape[axis]);
}

static PyObject *stride(const wh_tensor *x, int64_t axis)
{
    return wh_need_data(x, "stride: the tensor") || wh_need_axis(x, axis)
               ? raise_error()
               : PyLong_FromLongLong(x->strides[axis]);
}

/* Whether `view` has the memory of `x`, or one of them has none to compare. */
static bool may_share(const wh_tensor *x, const wh_tensor *view)
{
    return !x->storage || !view->storage || x->storage == view->storage || wh_elements(x) == 0;
}

static wh_tensor *draw_like(const argument *a)
{
    if (INT(2) < WH_UNIFORM || INT(2) > WH_INTEGERS)
        return wh_fail_null(WH_ERR_VALUE, "there is no distribution %" PRId64, INT(2));
    return wh_draw_like(TENSOR(1), (wh_distribution)INT(2), TENSOR(3), TENSOR(4), DTYPE(5));
}

/* clang-format off */
#define NAMED(X) \
    X(meta_of, "operation:n shape:T", wh_meta_of(LIST(1))) \
    X(reshape_like, "operation:n x:t like:t", wh_shaped_as(TENSOR(1), TENSOR(2))) \
    X(expand_like, "operation:n x:t like:t", wh_expanded(TENSOR(1), wh_broadcast_like(wh_shape_view(TENSOR(1)), TENSOR(2)))) \
    X(draw_like, "operation:n like:t distribution:i a:v b:v dtype:d", draw_like(a)) \
    X(sparse_like, "operation:n crows:o indices:t values:t like:t", wh_sparse_like(TENSOR(1), TENSOR(2), TENSOR(3), TENSOR(4))) \
    X(slice_by, "operation:n x:t axis:i start:o stop:o step:o", wh_slice_by(TENSOR(1), BOUNDS(2))) \
    X(positions_by, "operation:n x:t axis:i start:o stop:o step:o", wh_positions_by(TENSOR(1), BOUNDS(2)))

#define DEFINE_NAMED(name, signature, result) \
    static wh_tensor *named_##name(const argument *a) { WH_OPERATION(TEXT(0), result); } \
    DEFINE_CALL(name, signature, tensor_result(named_##name(a)))
#define NAMED_ENTRY(name, signature, result) TABLE_ENTRY(name, signature " -> Tensor", result)

#define OPERATIONS(X) \
    X(may_share, "x:t view:t", PyBool_FromLong(may_share(TENSOR(0), TENSOR(1)))) \
    X(stride, "x:t axis:i -> int", stride(TENSOR(0), INT(1))) \
    X(number, "x:v", tensor_result(wh_retain(TENSOR(0)))) \
    X(symbol, "x:t axis:i -> int", symbol(TENSOR(0), INT(1)))

NAMED(DEFINE_NAMED)
OPERATIONS(DEFINE_CALL)
const operation size_operations[] = {NAMED(NAMED_ENTRY) OPERATIONS(TABLE_ENTRY) {NULL}};
/* clang-format on */
