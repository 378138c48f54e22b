/* The kernels' text, and the variants that are compiled from it. */
#ifndef WH_ACCEL_SOURCES_H
#define WH_ACCEL_SOURCES_H

#include "accel/kernels/arguments.h"
#include "wherry/device.h"

/* Which variants a kernel has: one for each of a set of compute dtypes; with WH_VECTORS also one
 * on 16 bytes of them; with WH_UNITS one for each size of element; or just one. */
enum {
    WH_FOR_REALS = 1 << WH_FLOAT32 | 1 << WH_FLOAT64,
    WH_FOR_ORDERED = WH_FOR_REALS | 1 << WH_INT64,
    WH_FOR_NUMBERS = WH_FOR_ORDERED | 1 << WH_COMPLEX64 | 1 << WH_COMPLEX128,
    WH_VECTORS = 1 << 16,
    WH_UNITS = 1 << 17
};

/* clang-format off */
#define WH_SOURCES(X)                                                                              \
    X(map, WH_FOR_NUMBERS)                                                                         \
    X(reduce, WH_FOR_NUMBERS)                                                                      \
    X(cumsum, WH_FOR_NUMBERS)                                                                      \
    X(generate, WH_FOR_ORDERED)                                                                    \
    X(move, WH_UNITS)                                                                              \
    X(survey, 0)                                                                                   \
    X(ravel, 0)                                                                                    \
    X(addresses, 0)                                                                                \
    X(keys, WH_FOR_ORDERED)                                                                        \
    X(merge, 0)                                                                                    \
    X(radix, 0)                                                                                    \
    X(compress, 0)                                                                                 \
    X(runs, 0)                                                                                     \
    X(combine, WH_FOR_NUMBERS | WH_VECTORS)                                                        \
    X(window, WH_FOR_NUMBERS)                                                                      \
    X(gemm, WH_FOR_NUMBERS)                                                                        \
    X(spmm, WH_FOR_NUMBERS | WH_VECTORS)                                                           \
    X(sddmm, WH_FOR_NUMBERS | WH_VECTORS)                                                          \
    X(spgemm, WH_FOR_NUMBERS)                                                                      \
    X(adam, WH_FOR_REALS)                                                                          \
    X(jacobi, 1 << WH_COMPLEX128)                                                                  \
    X(softmax, WH_FOR_REALS) /* this and the rest are in kernels/fused */                          \
    X(row_softmax, WH_FOR_REALS)                                                                   \
    X(class_loss, WH_FOR_REALS)                                                                    \
    X(totals, WH_FOR_REALS)                                                                        \
    X(layer_norm, WH_FOR_REALS)                                                                    \
    X(channel_norm, WH_FOR_REALS)                                                                  \
    X(edge_scores, WH_FOR_REALS | WH_VECTORS)                                                      \
    X(edge_shifts, WH_FOR_REALS)

#define WH_SOURCE_NAME(name, variants) WH_SOURCE_##name,
typedef enum { WH_SOURCES(WH_SOURCE_NAME) } wh_source;
/* clang-format on */

typedef struct {
    wh_source source;
    wh_dtype dtype;          /* WH_AUTO for a kernel that does no arithmetic */
    int vector;              /* elements; without a dtype, bytes */
    const wh_map_form *form; /* of a specialised elementwise kernel */
} wh_variant;

#define WH_VARIANT(name, dtype, vector) (&(wh_variant){WH_SOURCE_##name, dtype, vector, NULL})

const char *wh_kernel_name(wh_source source);

/* The whole text to compile, from base/alloc.h. */
char *wh_kernel_text(const wh_variant *variant, wh_device_kind kind, bool has_float64);

#endif
