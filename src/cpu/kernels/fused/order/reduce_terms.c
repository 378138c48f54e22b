/* The CPU's reduction also takes WH_PRODUCT and the variants of tensor/folds.h. */
#include "cpu/kernels/kernels.h"

wh_status K(reduce_terms)(const wh_call *call)
{
    return K(reduce)(call);
}
