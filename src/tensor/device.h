/* What a device must provide: a table of kernels. A kernel gets operands that the shape rule
 * has checked and outputs that are allocated. Unless its entry here says otherwise, operands
 * are contiguous; those it does arithmetic on have a compute dtype (wh_compute_dtype).
 * "Uniform" operands may instead have all strides 0. */
#ifndef WH_TENSOR_DEVICE_H
#define WH_TENSOR_DEVICE_H

#include "tensor/elementwise.h"
#include "tensor/tensor.h"
#include "wherry/device.h"

/* One application of a primitive. */
typedef struct wh_call {
    wh_tensor *const *in;
    wh_tensor *const *out;
    const int64_t *attr;
    int in_count, attr_count;
    int variant;      /* which formula, reduction or distribution of the kernel */
    wh_dtype compute; /* of an elementwise call; set by its shape rule */
    const struct wh_device *place;
    unsigned writes; /* the set of operands that the kernel changes in place */
} wh_call;

/* The attributes of the kernel `adam`, bit for bit. */
typedef struct {
    double rate, beta1, beta2, epsilon, decay, shrink;
} wh_adam_settings;

typedef enum { WH_SUM, WH_MAX, WH_MIN, WH_PRODUCT, WH_REPLACE, WH_ARGMAX, WH_ARGMIN } wh_combiner;
typedef enum { WH_UNIFORM, WH_NORMAL, WH_INTEGERS, WH_KEEP } wh_distribution;
typedef enum { WH_SOFTMAX, WH_ROW_TOTALS, WH_ROW_SOFTMAX_GRAD } wh_row_formula;

/* The most terms that a kernel may add one after another in single precision. Each costs up to
 * 2^-24 of the sum, and a sum of one sign must be right to 1e-4 at any length. */
enum { WH_SHORT_SUM = 1024 };

static inline bool wh_sums_in_single(wh_dtype dtype)
{
    return dtype == WH_FLOAT32 || dtype == WH_COMPLEX64;
}

/* A fused elementwise call has variant WH_F_NONE, and this many attributes for each step:
 * formula, result dtype, three operands. Operands number the inputs, then the steps. One more
 * attribute, the last, is the compute dtype. */
enum { WH_STEP_ATTRS = 5, WH_MAX_FUSED_INPUTS = 12, WH_MAX_FUSED_STEPS = 16 };
enum { WH_MAX_CPU_INPUTS = 40, WH_MAX_CPU_STEPS = 80 }; /* the CPU takes longer ones */

/* Attributes of gather and scatter. Unless ALONG, the index is a list of slices, of any shape;
 * with it, the index names one element for each of its own. WRAP admits negative indices. */
enum { WH_ATTR_AXIS, WH_ATTR_ALONG, WH_ATTR_WRAP, WH_INDEX_ATTRS };

/* clang-format off */
#define WH_KERNELS(X)                                                                              \
    X(copy)        /* in[0] to out[0], of one dtype and shape; any strides on both */              \
    X(map)         /* a formula of operands of any dtype and strides, which broadcast */           \
    X(reduce)      /* combines axes [attr[0], attr[1]) */                                          \
    X(cumsum)      /* along axis attr[0] */                                                        \
    X(arange)      /* start, step */                                                               \
    X(random)      /* shape, two numbers of the distribution */                                    \
    X(gather)      /* x, index */                                                                  \
    X(scatter)     /* base, index, source, both uniform; out[0] may be the base's memory. */       \
                   /* A fourth operand picks the source's row for each index, on axis 0. */       \
    X(last_writes) /* base's shape, index: true where no later index repeats this one */           \
    X(ravel)       /* a shape, points in its axes from attr[0] on */                               \
    X(argsort)     /* of the last axis, falling if attr[0]; with attr[1], of a matrix's rows */    \
    X(jacobi)      /* diagonalises complex128 matrices in place; out[0] is the eigenvectors */     \
    X(gemm)        /* x, y: batches of matrices with any strides, which broadcast */               \
    X(spmm)        /* pattern, values [entries, heads], dense; attr[0] transposes the pattern */   \
    X(sddmm)       /* pattern, a row for each of its rows, a row for each of its columns */        \
    X(spgemm)      /* two values, the patterns of A, B and AB; attr[0] is the result's */          \
    X(adam)        /* in place: parameter, two moments; gradient */

/* Every device has those. The CPU's table goes on with the kernels of tensor/fused.h. */
#define WH_KERNEL_NAME(name) WH_KERNEL_##name,
enum { WH_KERNEL_NONE, WH_KERNELS(WH_KERNEL_NAME) WH_KERNEL_FUSED };
enum { WH_KERNEL_COUNT = 96 };
typedef int wh_kernel;
/* clang-format on */

typedef struct wh_device {
    const char *name;
    wh_place place;
    wh_status (*kernels[WH_KERNEL_COUNT])(const wh_call *call);

    /* The rest is for accelerators. Their kernels run in a scope, under the device's lock, and so
     * does `deallocate`. The last three wait, and give up the lock for that. */
    bool has_float64;
    struct wh_device_lock *lock;
    wh_buffer *(*allocate)(const struct wh_device *device, size_t bytes);
    void (*deallocate)(wh_buffer *buffer);
    wh_status (*upload)(const wh_buffer *buffer, const void *from, size_t bytes);
    wh_status (*download)(const wh_buffer *buffer, size_t offset, void *to, size_t bytes);
    wh_status (*limit_queue)(const struct wh_device *device); /* waits if too much is queued */
} wh_device;

/* The CPU as a place. Its kernels are those of wh_cpu_device. */
extern const wh_device wh_host;

static inline bool wh_is_accelerator(const wh_device *place)
{
    return place && place != &wh_host;
}

/* The widest real dtype that the operations on `x` can compute in. */
static inline wh_dtype wh_widest_real(const wh_tensor *x)
{
    return wh_is_accelerator(x->place) && !x->place->has_float64 ? WH_FLOAT32 : WH_FLOAT64;
}

/* How large an intermediate should be when work is done in chunks. The CPU wants it in cache, and
 * an accelerator wants few launches. */
static inline int64_t wh_chunk_elements(const wh_device *place)
{
    return wh_is_accelerator(place) ? 1 << 24 : 1 << 18;
}

/* Whether single elements at `place` are as near to the host as to its kernels. Then a step on the
 * host costs no transfer, and scattered rows can be read where they lie. */
static inline bool wh_is_near(const wh_device *place)
{
    return !wh_is_accelerator(place);
}

/* Whether a kernel that gives each line of `x`, of `length`, to one team of threads keeps the place
 * busy. An accelerator shares a few long lines better by reductions. */
static inline bool wh_suits_teams(const wh_device *place, const wh_tensor *x, int64_t length)
{
    return !wh_is_accelerator(place) || length <= 1 << 16 || wh_elements(x) / length >= 256;
}

wh_status wh_need_dtype_on(const wh_device *accelerator, wh_dtype dtype);

/* The first element, after wh_fetch, of a real tensor and of an integer one. */
double wh_first_double(const wh_tensor *x);
int64_t wh_first_int(const wh_tensor *x);

/* The error for an index that a kernel found outside an axis. */
wh_status wh_fail_index(int64_t index, int64_t axis, int64_t size);

/* ... and for an integer divisor of 0. */
wh_status wh_fail_division(void);

#endif
