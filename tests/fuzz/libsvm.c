/* LIBSVM files. The input's length chooses the dtype and the options. */
#include "fuzz.h"

#include "tensor/tensor.h"

static void check_matrix(wh_tensor *x, int64_t samples)
{
    REQUIRE(x->shape[0] == samples);
    const int64_t *starts = wh_data(wh_crows(x));
    const int64_t *cols = wh_data(wh_cols(x));
    for (int64_t row = 0; row < samples; row++)
        for (int64_t k = starts[row]; k < starts[row + 1]; k++)
            REQUIRE(cols[k] > (k > starts[row] ? cols[k - 1] : -1) && cols[k] < x->shape[1]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *path = as_file(data, size);
    wh_dtype dtype = size % 2 ? WH_AUTO : (wh_dtype)(size / 2 % WH_DTYPE_COUNT);
    wh_libsvm_options options = {.features = size % 5 ? 0 : 9,
                                 .first_id = (wh_first_id)(size % 3),
                                 .multilabel = size % 7 < 3};
    wh_tensor *labels = NULL;
    wh_tensor *queries = NULL;
    wh_scope scope = wh_scope_begin();
    wh_tensor *x = wh_read_libsvm(path, dtype, &options, &labels, size % 13 < 3 ? &queries : NULL);
    REQUIRE(x ? labels && x->shape[0] > 0 : !labels && !queries && is_refused(path));
    if (x) {
        check_matrix(x, labels->shape[0]);
        REQUIRE(!options.features || x->shape[1] == options.features);
        REQUIRE(!queries || queries->shape[0] == x->shape[0]);
        if (options.multilabel)
            check_matrix(labels, x->shape[0]);
    }
    wh_scope_end(scope, NULL);
    return 0;
}
