#include "io/matrix_market.h"

#include "core/alloc.h"
#include "core/scope.h"
#include "core/tensor.h"
#include "engine/launch.h"
#include "engine/place.h"
#include "engine/transfer.h"
#include "wherry/io.h"
#include "wherry/sparse.h"

static bool choose_dtype(const wh_mm_file *file, wh_dtype *dtype, wh_fault *fault)
{
    static const wh_dtype natural[] = {[WH_MM_REAL] = WH_FLOAT64,
                                       [WH_MM_INTEGER] = WH_INT64,
                                       [WH_MM_COMPLEX] = WH_COMPLEX128,
                                       [WH_MM_PATTERN] = WH_FLOAT64};
    if (*dtype == WH_AUTO)
        *dtype = natural[file->field];
    if (file->field == WH_MM_COMPLEX && wh_kind_of(*dtype) != WH_KIND_COMPLEX)
        return wh_blame(fault, file->banner,
                        "the file is complex, and %s would lose the imaginary parts",
                        wh_dtype_name(*dtype));
    return true;
}

static wh_status parse(wh_bytes *bytes, wh_mm_file *file, wh_dtype *dtype, wh_mm_entries *entries)
{
    if (*dtype != WH_AUTO)
        WH_TRY(wh_check_dtype(*dtype));
    WH_TRY(wh_decompress(bytes, file->name));
    WH_TRY(wh_decode_text(bytes, file->name, &file->text));
    wh_fault fault;
    if (!wh_mm_read_header(file, &fault) || !choose_dtype(file, dtype, &fault))
        return wh_fail_at(file->text, file->name, &fault);
    WH_TRY(wh_mm_read_entries(file, *dtype, entries));
    return wh_mm_expand(file, entries);
}

static wh_tensor *to_matrix(wh_bytes *bytes, const char *name, wh_dtype dtype)
{
    wh_mm_file file = {.name = name};
    wh_mm_entries entries = {0};
    const wh_device *place = wh_ambient_place() ? wh_ambient_place() : wh_default_place();
    if (!place)
        return NULL;
    void *token = wh_begin_blocking(bytes->size);
    wh_status status = parse(bytes, &file, &dtype, &entries);
    wh_end_blocking(token);
    if (status != WH_OK)
        return NULL;

    /* The pattern is about to copy the indices, and can have the text's memory. */
    wh_free(bytes->data);
    *bytes = (wh_bytes){0};
    if (wh_dtype_of(entries.values) != dtype)
        entries.values = wh_cast(entries.values, dtype);
    return wh_settled(wh_sparse_coo(entries.indices, entries.values, 2, file.shape), place);
}

wh_tensor *wh_parse_matrix_market(wh_bytes *bytes, const char *name, wh_dtype dtype)
{
    WH_OPERATION("read_matrix_market", to_matrix(bytes, name, dtype));
}

static wh_tensor *read_path(const char *path, wh_dtype dtype)
{
    if (!path)
        return wh_fail_null(WH_ERR_VALUE, "the path is NULL");
    wh_bytes bytes = {0};
    void *token = wh_begin_blocking(INT64_MAX); /* a pipe may wait for another thread */
    wh_status status = wh_read_file(path, &bytes);
    wh_end_blocking(token);
    wh_tensor *matrix = status == WH_OK ? to_matrix(&bytes, path, dtype) : NULL;
    wh_free(bytes.data);
    return matrix;
}

wh_tensor *wh_read_matrix_market(const char *path, wh_dtype dtype)
{
    WH_OPERATION("read_matrix_market", read_path(path, dtype));
}
