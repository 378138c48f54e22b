#include "accel/drivers/cuda_toolkit.h"

#include "base/alloc.h"
#include "base/lock.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

enum { OLDEST = 12, OLDEST_ARCHITECTURE = 70 };

static struct {
    WH_NVRTC_FUNCTIONS(WH_FUNCTION_FIELD)
} nvrtc;

static struct {
    WH_CUBLAS_FUNCTIONS(WH_FUNCTION_FIELD)
} cublas;

/* Sets `path` to the name that opened it. */
static void *open_library(const char *name, int driver, char path[PATH_MAX])
{
    const char *home = secure_getenv("CUDA_HOME");
    const char *folders[][2] = {
        {"", ""}, {home, "/lib64/"}, {home, "/lib/"}, {"/usr/local/cuda", "/lib64/"}};
    for (int major = driver; major >= OLDEST; major--)
        for (int i = 0; i < WH_COUNT(folders); i++) {
            if (!folders[i][0] || snprintf(path, PATH_MAX, "%s%slib%s.so.%d", folders[i][0],
                                           folders[i][1], name, major) >= PATH_MAX)
                continue;
            void *library = wh_open_library(path, RTLD_NOW | RTLD_LOCAL);
            if (library)
                return library;
        }
    return NULL;
}

int wh_nvrtc_start(int driver)
{
    int major = 0;
    int minor = 0;
    char path[PATH_MAX];
    if (!wh_bind_functions(open_library("nvrtc", driver, path),
                           WH_NVRTC_FUNCTIONS(WH_FUNCTION_NAME), &nvrtc) ||
        nvrtc.nvrtcVersion(&major, &minor))
        return 0;
    /* NVRTC will ask for this by its bare name, which the loader may not find. */
    char *name = strrchr(path, '/');
    if (name && snprintf(name, (size_t)(path + PATH_MAX - name), "/libnvrtc-builtins.so.%d.%d",
                         major, minor) > 0)
        wh_open_library(path, RTLD_NOW | RTLD_LOCAL);
    return 1000 * major + minor;
}

bool wh_nvrtc_supports(int architecture)
{
    int count = 0;
    int known[256];
    if (nvrtc.nvrtcGetNumSupportedArchs(&count) || count > WH_COUNT(known) ||
        nvrtc.nvrtcGetSupportedArchs(known))
        return false;
    while (count > 0 && known[count - 1] != architecture)
        count--;
    return count > 0 && architecture >= OLDEST_ARCHITECTURE;
}

static wh_status report_log(void *program, int architecture)
{
    size_t size = 0;
    char *log =
        nvrtc.nvrtcGetProgramLogSize(program, &size) ? NULL : wh_alloc_zero((int64_t)size + 1, 1);
    if (log)
        nvrtc.nvrtcGetProgramLog(program, log);
    wh_set_error(WH_ERR_STATE, "NVRTC cannot compile a kernel for sm_%d: %.600s", architecture,
                 log ? log : "");
    wh_free(log);
    return WH_ERR_STATE;
}

wh_status wh_nvrtc_compile(const char *source, int architecture, wh_binary *binary)
{
    char target[32];
    (void)snprintf(target, sizeof target, "-arch=sm_%d", architecture);
    const char *options[] = {target, "-default-device", "-w", WH_NVRTC_ARITHMETIC};
    void *program = NULL;
    if (nvrtc.nvrtcCreateProgram(&program, source, "wherry.cu", 0, NULL, NULL))
        return wh_fail(WH_ERR_MEMORY, "NVRTC cannot take a kernel's text");
    wh_status status = WH_OK;
    if (nvrtc.nvrtcCompileProgram(program, WH_COUNT(options), options) ||
        nvrtc.nvrtcGetCUBINSize(program, &binary->size))
        status = report_log(program, architecture);
    else if (!(binary->data = wh_alloc((int64_t)binary->size, 1)))
        status = WH_ERR_MEMORY;
    else if (nvrtc.nvrtcGetCUBIN(program, binary->data))
        status = wh_fail(WH_ERR_STATE, "NVRTC gave no machine code for sm_%d", architecture);
    nvrtc.nvrtcDestroyProgram(&program);
    return status;
}

static bool has_cublas(int driver)
{
    static bool tried;
    static bool found;
    char path[PATH_MAX];
    if (!tried)
        found = wh_bind_functions(open_library("cublas", driver, path),
                                  WH_CUBLAS_FUNCTIONS(WH_FUNCTION_NAME), &cublas);
    tried = true;
    return found;
}

/* cuBLAS is column-major, so it sees a row-major matrix as its transpose. */
typedef struct {
    int operation;
    int64_t step;
} layout;

static layout layout_of(const int64_t *strides, int64_t rows, int64_t columns)
{
    if ((strides[2] == 1 || columns == 1) && (strides[1] >= columns || rows == 1))
        return (layout){WH_CUBLAS_OP_N, rows == 1 ? columns : strides[1]};
    return (layout){WH_CUBLAS_OP_T, columns == 1 ? rows : strides[2]};
}

wh_status wh_cublas_gemm(int driver, void **handle, wh_dtype dtype, int64_t batch,
                         const wh_gemm_arguments *g, void *const *matrices)
{
    static const int types[WH_DTYPE_COUNT] = {[WH_FLOAT32] = WH_CUDA_R_32F,
                                              [WH_FLOAT64] = WH_CUDA_R_64F,
                                              [WH_COMPLEX64] = WH_CUDA_C_32F,
                                              [WH_COMPLEX128] = WH_CUDA_C_64F};
    static const _Alignas(16) float floats[] = {1, 0, 0, 0};
    static const _Alignas(16) double doubles[] = {1, 0, 0, 0};
    layout a = layout_of(g->a, g->m, g->k);
    layout b = layout_of(g->b, g->k, g->n);
    if (dtype == WH_INT64 || (g->m | g->n | g->k | a.step | b.step | batch) > INT_MAX ||
        !has_cublas(driver) || (!*handle && cublas.cublasCreate_v2(handle)))
        return WH_ERR_UNSUPPORTED;
    bool wide = wh_real_dtype(dtype) == WH_FLOAT64;
    const void *one = wide ? (const void *)doubles : floats;
    const void *zero = wide ? (const void *)(doubles + 2) : floats + 2;
    int type = types[dtype];
    int compute = wide ? WH_CUBLAS_COMPUTE_64F : WH_CUBLAS_COMPUTE_32F;
    int code = batch == 1
                   ? cublas.cublasGemmEx(*handle, b.operation, a.operation, (int)g->n, (int)g->m,
                                         (int)g->k, one, matrices[2], type, (int)b.step,
                                         matrices[1], type, (int)a.step, zero, matrices[0], type,
                                         (int)g->n, compute, WH_CUBLAS_GEMM_DEFAULT)
                   : cublas.cublasGemmStridedBatchedEx(
                         *handle, b.operation, a.operation, (int)g->n, (int)g->m, (int)g->k, one,
                         matrices[2], type, (int)b.step, g->b[0], matrices[1], type, (int)a.step,
                         g->a[0], zero, matrices[0], type, (int)g->n, g->m * g->n, (int)batch,
                         compute, WH_CUBLAS_GEMM_DEFAULT);
    return code ? WH_ERR_UNSUPPORTED : WH_OK;
}
