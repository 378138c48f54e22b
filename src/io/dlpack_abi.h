/* The structs of DLPack 1.x. The standard fixes their layout. */
#ifndef WH_IO_DLPACK_ABI_H
#define WH_IO_DLPACK_ABI_H

#include <stdint.h>

enum { WH_DL_MAJOR = 1, WH_DL_MINOR = 0 };

/* Kinds of device. Pinned memory is the host's own. */
enum { WH_DL_CPU = 1, WH_DL_CUDA = 2, WH_DL_CUDA_PINNED = 3, WH_DL_ROCM_PINNED = 11 };

enum { WH_DL_INT, WH_DL_UINT, WH_DL_FLOAT, WH_DL_HANDLE, WH_DL_BFLOAT, WH_DL_COMPLEX, WH_DL_BOOL };

enum { WH_DL_READ_ONLY = 1 << 0, WH_DL_COPIED = 1 << 1 };

typedef struct {
    uint8_t kind, bits;
    uint16_t lanes;
} wh_dl_type;

typedef struct {
    void *base;
    int32_t device_kind, device_index;
    int32_t rank;
    wh_dl_type type;
    int64_t *shape;
    int64_t *strides;     /* in elements; NULL means contiguous */
    uint64_t byte_offset; /* from `base` to the first element */
} wh_dl_tensor;

/* The consumer of either struct calls its `deleter` once, unless that is NULL. */
typedef struct wh_dl_legacy {
    wh_dl_tensor array;
    void *context;
    void (*deleter)(struct wh_dl_legacy *self);
} wh_dl_legacy;

/* Under another major version, only the fields before `flags` can be relied on. */
typedef struct wh_dl_versioned {
    uint32_t major, minor;
    void *context;
    void (*deleter)(struct wh_dl_versioned *self);
    uint64_t flags;
    wh_dl_tensor array;
} wh_dl_versioned;

#endif
