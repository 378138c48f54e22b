/* What makes one text both OpenCL C 1.2 and CUDA C++. The host defines WH_OPENCL or WH_CUDA,
 * WH_HAS_DOUBLE, NAME, a number for each dtype and combiner, and the variant's DTYPE and VECTOR. */
#define WH_ON_DEVICE
#define WH_UNROLL _Pragma("unroll")
#define WH_ROLLED _Pragma("unroll 1")

/* clang-format off */
#ifdef WH_OPENCL
#if WH_HAS_DOUBLE
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#pragma OPENCL FP_CONTRACT OFF
typedef long int64_t;
typedef ulong uint64_t;
#define WH_INLINE static inline
#define GLOBAL __global
#define LOCAL __local
#define IN_LOCAL __local
#define KERNEL(arguments, buffers) \
    __kernel __attribute__((reqd_work_group_size(WH_GROUP, 1, 1))) void NAME(buffers const arguments p)
#define BUFFER(name) __global char *name##_base, long name##_offset,
#define AT(type, name) ((__global type *)(name##_base + name##_offset))
#define THREAD ((int)get_local_id(0))
#define GROUP ((int64_t)get_group_id(0))
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#define HIGH_PRODUCT(a, b) mul_hi((uint64_t)(a), (uint64_t)(b))
#define LOCAL_MINIMUM(place, value) atomic_min(place, value)
#define LOCAL_INCREMENT(place) atomic_inc(place)
#define LOCAL_OR(place, value) atomic_or(place, value)
#define POPCOUNT(word) popcount(word)
#define FUSED(a, b, c) fma(a, b, c)
#else
typedef long long int64_t;
typedef unsigned long long uint64_t;
#define WH_INLINE static __forceinline__
#define GLOBAL
#define LOCAL __shared__
#define IN_LOCAL
/* If it aims at more resident blocks, the compiler saves registers by serialising the loads. */
#ifndef RESIDENT
#define RESIDENT 4
#endif
#define KERNEL(arguments, buffers) \
    extern "C" __global__ __launch_bounds__(WH_GROUP, RESIDENT) void NAME(buffers const __grid_constant__ arguments p)
#define BUFFER(name) char *name##_base,
#define AT(type, name) ((type *)name##_base)
#define THREAD ((int)threadIdx.x)
#define GROUP ((int64_t)blockIdx.x)
#define BARRIER __syncthreads()
#define HIGH_PRODUCT(a, b) __umul64hi(a, b)
#define LOCAL_MINIMUM(place, value) atomicMin(place, value)
#define LOCAL_INCREMENT(place) atomicAdd(place, 1)
#define LOCAL_OR(place, value) atomicOr(place, value)
#define POPCOUNT(word) __popc(word)
#define FUSED(a, b, c) fma(a, b, c)
#define INFINITY __int_as_float(0x7f800000)
#endif
/* clang-format on */

typedef signed char int8_t;
typedef unsigned char uint8_t;
typedef short int16_t;
typedef unsigned short uint16_t;
typedef int int32_t;
typedef unsigned uint32_t;
#define LARGEST ((int64_t)0x7fffffffffffffff)
#define SMALLEST (-LARGEST - 1)

#if WH_HAS_DOUBLE
typedef double wh_wide;
#else
typedef float wh_wide;
#endif

/* This thread's number in the whole launch. */
#define ITEM (GROUP * WH_GROUP + THREAD)
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
