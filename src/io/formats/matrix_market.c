#include "io/formats/matrix_market.h"

#include "engine/launch.h"
#include "tensor/scope.h"
#include "wherry/io.h"

static wh_status parse(wh_mm_file *file, wh_entries *entries)
{
    int64_t k = -1;
    WH_TRY(wh_mm_read_entries(file, entries));
    WH_TRY(wh_mm_find_listed_mirror(file, entries, &k));
    if (k >= 0)
        return wh_mm_refuse_mirror(file, wh_find_record(wh_source_rest(&file->source), k),
                                   entries->rows[k], entries->cols[k]);
    return WH_OK;
}

static wh_tensor *read_matrix(const char *path, wh_dtype dtype)
{
    wh_mm_file file;
    wh_entries entries = {0};
    void *token = wh_begin_blocking(INT64_MAX); /* a pipe may wait for another thread */
    wh_status status = wh_mm_open(&file, path, dtype, WH_WHOLE_FILE);
    if (status == WH_OK)
        status = parse(&file, &entries);
    wh_source_close(&file.source); /* frees the text before the expansion allocates */
    if (status == WH_OK)
        status = wh_mm_expand(&file, &entries);
    wh_end_blocking(token);
    return status == WH_OK ? wh_entries_to_matrix(&entries, file.dtype, file.shape) : NULL;
}

wh_tensor *wh_read_matrix_market(const char *path, wh_dtype dtype)
{
    WH_OPERATION("read_matrix_market", read_matrix(path, dtype));
}
