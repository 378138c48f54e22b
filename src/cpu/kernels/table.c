#include "cpu/kernels/kernels.h"

#define TEXT_(name) #name
#define TEXT(name) TEXT_(name)
#define ENTRY(name) [WH_KERNEL_##name] = K(name),

const wh_device *K(device)(void)
{
    static const wh_device device = {.name = TEXT(WH_ISA),
                                     .kernels = {WH_KERNELS(ENTRY) WH_CPU_KERNELS(ENTRY)}};
    K(load_vector_math)();
    return &device;
}
