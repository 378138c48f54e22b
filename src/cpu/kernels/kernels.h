/* Every file of this folder is compiled once for each instruction set, with WH_ISA naming it.
 * K() keeps the copies' symbols apart. */
#ifndef WH_CPU_KERNELS_H
#define WH_CPU_KERNELS_H

#include "base/parallel.h"
#include "tensor/device.h"

#define K(name) WH_PASTE(WH_PASTE(wh_, WH_ISA), _##name)

#define DECLARE_KERNEL(name) wh_status K(name)(const wh_call *call);
WH_KERNELS(DECLARE_KERNEL)

const wh_device *K(device)(void);

/* Converts contiguous elements; one of the two dtypes is a compute dtype. */
typedef void wh_converter(void *restrict to, const void *restrict from, int64_t count);
wh_converter *K(converter)(wh_dtype to, wh_dtype from);

/* A formula on contiguous blocks of one compute dtype. `out` may be an operand. True on a fault. */
typedef bool wh_block_formula(void *out, const void *x, const void *y, const void *z,
                              int64_t count);
wh_block_formula *K(formula)(wh_formula formula, wh_dtype compute);
wh_block_formula *K(power_by_number)(wh_dtype compute); /* `pow`, where `y` is all one value */
void K(load_vector_math)(void);

/* The build may ask for wider vectors than the instruction set has, so an intrinsic needs a test of
 * both. */
#ifndef WH_VECTOR_BYTES
#ifdef __AVX2__
#define WH_VECTOR_BYTES 32
#else
#define WH_VECTOR_BYTES 16
#endif
#endif
enum { VECTOR_BYTES = WH_VECTOR_BYTES };

/* The registers that glibc's vector functions take, and their letter in its symbols. */
#if defined(__AVX512F__)
enum { MATH_BYTES = 64, MATH_ABI = 'e' };
#elif defined(__AVX2__)
enum { MATH_BYTES = 32, MATH_ABI = 'd' };
#elif defined(__aarch64__)
enum { MATH_BYTES = 16, MATH_ABI = 'n' };
#else
enum { MATH_BYTES = 16, MATH_ABI = 'b' };
#endif

/* Makes this thread's streamed stores visible to the others. */
static inline void end_streaming(void)
{
#ifdef __AVX2__
    __builtin_ia32_sfence();
#endif
}

#define IS_NAN(real_or_integer) (__builtin_isnan((double)(real_or_integer)) != 0)

/* The five copies of a function that each_dtype.inc made, as a table's initializer. */
#define BY_DTYPE(name)                                                                             \
    {                                                                                              \
        [WH_INT64] = name##_i64, [WH_FLOAT32] = name##_f32, [WH_FLOAT64] = name##_f64,             \
        [WH_COMPLEX64] = name##_c64, [WH_COMPLEX128] = name##_c128                                 \
    }

#endif
