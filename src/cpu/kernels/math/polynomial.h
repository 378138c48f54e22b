#ifndef WH_CPU_POLYNOMIAL_H
#define WH_CPU_POLYNOMIAL_H

#include "cpu/kernels/kernels.h"

/* The sum of terms[i] x^i, unrolled so that a loop around it is vectorised. */
WH_INLINE float polynomial(float x, const float *terms, const int count)
{
    float sum = terms[count - 1];
#pragma GCC unroll 16
    for (int i = count - 2; i >= 0; i--)
        sum = sum * x + terms[i];
    return sum;
}

#endif
