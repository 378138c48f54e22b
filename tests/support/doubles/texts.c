/* texts cuda|opencl HAS_DOUBLE  writes the text of every variant into the current folder.
 * texts ARCHITECTURE FILE...    compiles each file as the library does, into FILE.cubin. */
#include "accel/drivers/cuda_nvrtc.h"
#include "base/alloc.h"

#include <stdio.h>
#include <stdlib.h>

enum { WIDEST_UNIT = 16, ANY_DRIVER = WH_CUDA_VERSION(20, 0) };

static wh_device_kind kind;
static bool has_double;

static void require(bool condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "%s: %s\n", what, wh_error_status() ? wh_error_message() : "failed");
        exit(1);
    }
}

static void save(const char *path, const void *data, size_t size)
{
    FILE *file = fopen(path, "wb");
    require(file && fwrite(data, 1, size, file) == size, path);
    require(fclose(file) == 0, path);
}

static bool exists(int dtype)
{
    return has_double || (dtype != WH_FLOAT64 && dtype != WH_COMPLEX128);
}

static void write_text(wh_variant variant, const char *label)
{
    char path[128];
    snprintf(path, sizeof path, "%s-%s-%s%d", wh_kernel_name(variant.source),
             variant.dtype == WH_AUTO ? "any" : wh_dtype_name(variant.dtype), label,
             variant.vector);
    char *text = wh_kernel_text(&variant, kind, has_double);
    require(text, path);
    save(path, text, strlen(text));
    wh_free(text);
}

static void write_variants(wh_source source, int variants)
{
    for (int dtype = 0; dtype < WH_DTYPE_COUNT; dtype++) {
        if (!(variants >> dtype & 1) || !exists(dtype))
            continue;
        int length = WIDEST_UNIT / (int)wh_dtype_size((wh_dtype)dtype);
        write_text((wh_variant){.source = source, .dtype = (wh_dtype)dtype, .vector = 1}, "");
        if (variants & WH_VECTORS && length > 1)
            write_text((wh_variant){.source = source, .dtype = (wh_dtype)dtype, .vector = length},
                       "");
    }
    int widest = variants & WH_UNITS ? WIDEST_UNIT : variants ? 0 : 1;
    for (int unit = 1; unit <= widest; unit *= 2)
        write_text((wh_variant){.source = source, .dtype = WH_AUTO, .vector = unit}, "");
}

/* (x + y) * z from and to `dtype`, with an operand of each mode. */
static void write_form(wh_dtype dtype)
{
    enum { RANK = 2 };
    uint8_t own = (uint8_t)dtype;
    uint8_t compute = (uint8_t)wh_compute_dtype(dtype);
    wh_map_form form = {
        .input_count = 3,
        .step_count = 2,
        .rank = RANK,
        .dtypes = {own, own, compute, own},
        .modes = {WH_CONTIGUOUS, WH_STRIDED, WH_IMMEDIATE, dtype % 2 ? WH_STRIDED : WH_CONTIGUOUS},
        .starts = {2 * RANK, 2 * RANK, 3 * RANK, 3 * RANK + 2},
        .steps = {{WH_F_add, own, 0, 1, 1}, {WH_F_multiply, own, 3, 2, 2}}};
    char label[32];
    snprintf(label, sizeof label, "of-%s-", wh_dtype_name(dtype));
    write_text((wh_variant){.source = WH_SOURCE_map, .dtype = compute, .vector = 1, .form = &form},
               label);
}

static void compile(const char *path, const wh_nvrtc *nvrtc)
{
    char *text = NULL;
    size_t size = 0;
    FILE *file = fopen(path, "r");
    require(file && getdelim(&text, &size, '\0', file) > 0, path);
    fclose(file);
    wh_binary binary = {NULL, 0};
    require(wh_nvrtc_compile(nvrtc, text, &binary) == WH_OK, path);
    char output[4096];
    snprintf(output, sizeof output, "%s.cubin", path);
    save(output, binary.data, binary.size);
    wh_free(binary.data);
    free(text);
}

int main(int count, char **words)
{
    require(count >= 3, "reading the arguments");
    int architecture = (int)strtol(words[1], NULL, 10);
    if (architecture) {
        wh_nvrtc nvrtc;
        char why[512];
        require(wh_nvrtc_find(&nvrtc, (wh_gpu){architecture, ANY_DRIVER}, why, sizeof why), why);
        for (int i = 2; i < count; i++)
            compile(words[i], &nvrtc);
        return 0;
    }
    kind = strcmp(words[1], "cuda") == 0 ? WH_CUDA : WH_OPENCL;
    has_double = strcmp(words[2], "1") == 0;
#define WRITE(name, variants) write_variants(WH_SOURCE_##name, variants);
    WH_SOURCES(WRITE)
    for (int dtype = 0; dtype < WH_DTYPE_COUNT; dtype++)
        if (exists(dtype))
            write_form((wh_dtype)dtype);
    return 0;
}
