/* The CPU's running sum is one of its scans. */
#include "cpu/kernels/kernels.h"

DECLARE_KERNEL(scan)

wh_status K(cumsum)(const wh_call *call)
{
    return K(scan)(call);
}
