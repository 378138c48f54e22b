/* Matrix Market, whole and in blocks of a few bytes, which must agree. The input's length chooses
 * the dtype, the block and the rows. */
#include "fuzz.h"

#include "io/formats/matrix_market.h"

enum { MOST_COUNTED_ROWS = 1 << 16 };

static void check_rows(wh_tensor *whole, wh_tensor *part, int64_t begin, int64_t end)
{
    int64_t entries = wh_nnz(whole);
    int64_t kept = wh_nnz(part);
    const int64_t *all = wh_data(wh_indices(whole));
    const int64_t *some = wh_data(wh_indices(part));
    int64_t width = (int64_t)wh_dtype_size(whole->dtype);
    int64_t at = 0;
    for (int64_t k = 0; k < entries; k++) {
        if (all[k] < begin || all[k] >= end)
            continue;
        REQUIRE(at < kept && some[at] == all[k] - begin && some[kept + at] == all[entries + k]);
        REQUIRE(memcmp((char *)wh_data(whole->values) + k * width,
                       (char *)wh_data(part->values) + at++ * width, (size_t)width) == 0);
    }
    REQUIRE(at == kept);
}

static void check_counts(wh_tensor *whole, const char *path, int64_t block)
{
    int64_t shape[2];
    wh_tensor *counts = wh_count_matrix_market_rows(path, shape, block);
    REQUIRE(counts && shape[0] == whole->shape[0] && shape[1] == whole->shape[1]);
    int64_t *left = wh_data(counts);
    const int64_t *rows = wh_data(wh_indices(whole));
    for (int64_t k = 0; k < wh_nnz(whole); k++)
        left[rows[k]]--;
    for (int64_t row = 0; row < shape[0]; row++)
        REQUIRE(left[row] == 0);
}

static void check_refusal(const char *path, wh_dtype dtype, int64_t block)
{
    char message[1024];
    REQUIRE(is_refused(path));
    if (wh_error_status() == WH_ERR_MEMORY)
        return;
    (void)snprintf(message, sizeof message, "%s", wh_error_message());
    wh_mm_file file;
    bool opened = wh_mm_open(&file, path, dtype, block) == WH_OK;
    wh_source_close(&file.source);
    REQUIRE(!wh_read_matrix_market_rows(path, dtype, 0, opened ? file.shape[0] : 0, block));
    /* Which comes first depends on the block for bytes that cannot be decoded, and for the
     * diagonal of an array that has the wrong number of entries. */
    if (strstr(message, "', line ") && !(file.is_array && strstr(wh_error_message(), "diagonal")))
        REQUIRE(strcmp(message, wh_error_message()) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *path = as_file(data, size);
    wh_dtype dtype = size % 2 ? WH_AUTO : (wh_dtype)(size / 2 % WH_DTYPE_COUNT);
    /* A long gzip file may inflate to megabytes, which would take long in tiny blocks. */
    int64_t block = size > 256 && data[0] == 0x1f ? 1 << 14 : 1 + (int64_t)(size % 61);
    wh_scope scope = wh_scope_begin();
    wh_tensor *whole = wh_read_matrix_market(path, dtype);
    if (!whole) {
        check_refusal(path, dtype, block);
    } else {
        int64_t begin = whole->shape[0] / 3;
        int64_t end = whole->shape[0] - whole->shape[0] / 4;
        wh_tensor *part = wh_read_matrix_market_rows(path, dtype, begin, end, block);
        REQUIRE(part);
        check_rows(whole, part, begin, end);
        if (dtype == WH_AUTO && whole->shape[0] <= MOST_COUNTED_ROWS)
            check_counts(whole, path, block);
    }
    wh_scope_end(scope, NULL);
    return 0;
}
