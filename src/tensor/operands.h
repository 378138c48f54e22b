/* How primitives and their kernels pass an optional operand, and a real attribute. */
#ifndef WH_TENSOR_OPERANDS_H
#define WH_TENSOR_OPERANDS_H

#include "tensor/tensor.h"

/* A number stands in for an operand that is absent. */
static inline bool wh_is_given(const wh_tensor *operand)
{
    return operand->rank > 0;
}

static inline const void *wh_data_if_given(const wh_tensor *operand)
{
    return wh_is_given(operand) ? wh_data(operand) : NULL;
}

/* A real attribute is a float64's bits. */
static inline int64_t wh_attr_of_real(double value)
{
    int64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline double wh_real_attr(const int64_t *attr, int which)
{
    double value;
    memcpy(&value, attr + which, sizeof value);
    return value;
}

#endif
