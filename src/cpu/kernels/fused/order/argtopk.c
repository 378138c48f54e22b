/* The CPU's sort stops at the result's length. */
#include "cpu/kernels/kernels.h"

wh_status K(argtopk)(const wh_call *call)
{
    return K(argsort)(call);
}
