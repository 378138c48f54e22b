/* The instruction set's table of kernels. */
#include "cpu/kernels/kernels.h"
#include "tensor/fused.h"
#include "tensor/graph_layers.h"

WH_FUSED_KERNELS(DECLARE_KERNEL)

#define TEXT_(name) #name
#define TEXT(name) TEXT_(name)
#define ENTRY(name) [WH_KERNEL_##name] = K(name),

#if WH_VECTOR_BYTES == 64
/* Only some files are compiled for 64-byte vectors. Where none defines a kernel, AVX2's serves. */
#define BORROW(name)                                                                               \
    wh_status wh_avx2_##name(const wh_call *call);                                                 \
    __attribute__((weak)) wh_status K(name)(const wh_call *call)                                   \
    {                                                                                              \
        return wh_avx2_##name(call);                                                               \
    }
WH_KERNELS(BORROW)
WH_FUSED_KERNELS(BORROW)

const wh_device *wh_avx2_device(void);

/* AVX2 also takes the products whose dense rows, those of operand `at`, would not fill a vector. */
#define BY_WIDTH(name, at)                                                                         \
    static wh_status name##_by_width(const wh_call *call)                                          \
    {                                                                                              \
        const wh_tensor *x = call->in[at];                                                         \
        bool narrow = x->shape[x->rank - 1] < VECTOR_BYTES / (int64_t)wh_dtype_size(x->dtype);     \
        return narrow ? wh_avx2_##name(call) : K(name)(call);                                      \
    }
BY_WIDTH(attend, WH_AT_VALUE)
BY_WIDTH(gemm, 1)
BY_WIDTH(spmm, 2)
BY_WIDTH(sddmm, 2)
#endif

const wh_device *K(device)(void)
{
    static wh_device device = {.name = TEXT(WH_ISA),
                               .kernels = {WH_KERNELS(ENTRY) WH_FUSED_KERNELS(ENTRY)}};
    K(load_vector_math)();
#if WH_VECTOR_BYTES == 64
    (void)wh_avx2_device();
    device.kernels[WH_KERNEL_attend] = attend_by_width;
    device.kernels[WH_KERNEL_gemm] = gemm_by_width;
    device.kernels[WH_KERNEL_spmm] = spmm_by_width;
    device.kernels[WH_KERNEL_sddmm] = sddmm_by_width;
#endif
    return &device;
}
