/* The demo's files of labels and of nodes. */
#include "fuzz.h"

#include "tensor/tensor.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *path = as_file(data, size);
    int64_t limit = size % 2 ? 1000 : INT64_MAX;
    wh_tensor *list = wh_read_index_list(path, limit);
    REQUIRE(list ? list->shape[0] > 0 : is_refused(path));
    for (int64_t i = 0; list && i < list->shape[0]; i++)
        REQUIRE((uint64_t)((const int64_t *)wh_data(list))[i] < (uint64_t)limit);
    wh_release(list);
    return 0;
}
