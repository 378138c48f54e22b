/* What the doubles of CUDA's driver, NVRTC and cuBLAS share. */
#ifndef DOUBLES_GPU_H
#define DOUBLES_GPU_H

#include "accel/drivers/cuda_api.h"
#include "kernel.h"

#include <stdbool.h>

#define PROTOTYPE(result, name, parameters) result name parameters;

/* What stands for a cubin or for PTX: this, then a shared library. */
typedef struct {
    char magic[8];
    int architecture;
    int ptx_version; /* that of the compiler, as the driver writes its own; 0 in a cubin */
    size_t size;
} image_header;

#define IMAGE_MAGIC "double"

/* Ends the process. A misuse is not an error code, which the library might hide by a fallback. */
_Noreturn void misuse(const char *function, const char *rule);
#define REQUIRE(condition, rule) ((condition) ? (void)0 : misuse(__func__, rule))

/* Counts a call, and returns the error that a test has planned for it, or 0. */
int called(const char *function);

void *current_context(void);
int current_architecture(void);

/* Where the host keeps these bytes, which must lie in one block of the current context. */
void *resolve(const char *function, wh_address address, size_t bytes);

void run_groups(const kernel_entry *entry, void **parameters, unsigned groups, unsigned threads);

/* For tests. */
long calls_of(const char *function);
void fail_next(const char *function, int code);

/* Another library's side, in the current context: a stream; how much queued work that stream would
 * not wait for; and work on a block that ends only with cuCtxSynchronize. */
void *new_stream(void);
long lag_of(void *stream);
void use_on_another_stream(wh_address address);

#endif
