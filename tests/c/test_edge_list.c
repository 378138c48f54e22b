/* Edge lists through the public API. */
#include "check.h"

static const char *const path = "test_edge_list.txt";

static void write_file(const char *text)
{
    FILE *file = fopen(path, "w");
    CHECK(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

/* Releases `x`. */
static bool has_shape(wh_tensor *x, int64_t rows, int64_t columns, int64_t entries)
{
    bool same = x && wh_size(x, 0) == rows && wh_size(x, 1) == columns && wh_nnz(x) == entries;
    wh_release(x);
    return same;
}

static void test_a_kind_overrules_the_declaration(void)
{
    write_file("% sym unweighted\n1 2\n2 3\n");
    CHECK(has_shape(wh_read_edge_list(path, WH_AUTO, NULL, NULL), 3, 3, 4));
    wh_graph_kind kind = {.directed = true, .from_zero = true};
    CHECK(has_shape(wh_read_edge_list_as(path, WH_AUTO, NULL, &kind, NULL), 4, 4, 2));
}

static void test_ratings_have_two_lists_of_ids(void)
{
    write_file("1::2::5::880000000\n1::900::3::880000060\n");
    wh_edge_list_options options = {.renumber = true};
    wh_tensor *ids[2];
    wh_graph_kind kind = {.bipartite = true};
    CHECK(has_shape(wh_read_edge_list_as(path, WH_AUTO, &options, &kind, ids), 1, 2, 2));
    for (int side = 0; side < 2; side++) {
        CHECK(ids[side] && wh_size(ids[side], 0) == 1 + side);
        wh_release(ids[side]);
    }

    write_file("% bip unweighted\n1 1\n1 2\n");
    CHECK(!wh_read_edge_list(path, WH_AUTO, &options, ids) && !ids[0]);
    CHECK(failed_with(WH_ERR_VALUE, "use wh_read_edge_list_as"));
}

int main(void)
{
    test_a_kind_overrules_the_declaration();
    test_ratings_have_two_lists_of_ids();
    CHECK(remove(path) == 0);
    return failures != 0;
}
