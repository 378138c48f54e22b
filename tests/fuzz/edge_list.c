/* Edge lists, with and without renumbering. The input's length chooses the other options. */
#include "fuzz.h"

#include "tensor/tensor.h"

static int64_t count_ids(const wh_tensor *ids)
{
    if (ids->dtype == WH_INT64)
        return ids->shape[0];
    int64_t names = 0;
    for (int64_t i = 0; i < ids->shape[0]; i++)
        names += ((const char *)wh_data(ids))[i] == '\0';
    return names;
}

static void read_with(const char *path, wh_dtype dtype, wh_edge_list_options options,
                      wh_graph_kind kind)
{
    wh_tensor *ids[2] = {NULL, NULL};
    wh_tensor *matrix = wh_read_edge_list_as(path, dtype, &options, &kind, ids);
    REQUIRE(matrix || is_refused(path));
    REQUIRE(!ids[0] == !(matrix && options.renumber));
    if (matrix && (kind.square || options.undirected))
        REQUIRE(matrix->shape[0] == matrix->shape[1] && !ids[1]);
    if (matrix && ids[0])
        REQUIRE(count_ids(ids[0]) == matrix->shape[0] && (ids[1] || !kind.bipartite) &&
                count_ids(ids[1] ? ids[1] : ids[0]) == matrix->shape[1]);
    wh_release(matrix);
    wh_release(ids[0]);
    wh_release(ids[1]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const int64_t columns[] = {0, 1, 3, 0};
    static const int64_t first_ids[] = {0, 0, 1, -5, INT64_MIN, INT64_MAX, 0};
    const char *path = as_file(data, size);
    read_with(path, WH_AUTO, (wh_edge_list_options){.renumber = true}, (wh_graph_kind){0});

    wh_dtype dtype = (wh_dtype)(size / 3 % WH_DTYPE_COUNT);
    wh_edge_list_options options = {.undirected = size % 2,
                                    .header = (wh_header)(size % 3),
                                    .separator = "\0\0\0\0\0\0:,;\t "[size % 11],
                                    .column_count = size % 5 < 3 ? 0 : (int)(size % 5) - 1,
                                    .columns = columns + size / 5 % 2,
                                    .renumber = true};
    wh_graph_kind kind = {.bipartite = size % 4 == 0,
                          .square = size % 8 == 2,
                          .directed = size % 6 == 0,
                          .from_zero = size % 17 == 0};
    read_with(path, dtype, options, kind);
    kind.targets = kind.bipartite && size % 19 < 4 ? 5 : 0;
    options.renumber = false;
    options.first_id = first_ids[size % WH_COUNT(first_ids)];
    options.nodes = size % 13 ? 0 : 9;
    read_with(path, dtype, options, kind);
    return 0;
}
