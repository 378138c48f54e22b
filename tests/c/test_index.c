/* The index family, on dense and sparse tensors. */
#include "check.h"

static wh_tensor *example(void)
{
    return matrix(2, FLOATS(1, 0, 2, 0, 3, 0));
}

static void reading_slices_keeps_the_layout_and_points_are_dense(void)
{
    wh_tensor *operands[] = {example(), wh_to_coo(example(), 2), wh_to_csr(example())};
    for (int i = 0; i < 3; i++) {
        wh_tensor *x = operands[i];
        wh_tensor *columns = wh_gather(x, INDEX(2, -2), 1);
        CHECK(wh_layout_of(columns) == wh_layout_of(x) && HOLDS(wh_to_dense(columns), 2, 0, 0, 3));
        CHECK(HOLDS(wh_nonzero(x), 0, 0, 0, 2, 1, 1));
        CHECK(HOLDS(wh_gather_nd(x, wh_nonzero(x)), 1, 2, 3));
        CHECK(HOLDS(wh_masked_select(x, wh_cast(x, WH_BOOL)), 1, 2, 3));
        CHECK(HOLDS(wh_take_along_axis(x, matrix(1, INDEX(2)), 1, true), 2, 0));
        CHECK(HOLDS(wh_diagonal(x, 0, 0, 1), 1, 3));
    }
}

static void subscripts_read_and_write(void)
{
    wh_subscript items[] = {{.kind = WH_AT, .start = 0},
                            {.kind = WH_BY_TENSOR, .index = INDEX(2, 1)}};
    wh_tensor *x = wh_to_csr(example());
    CHECK(HOLDS(wh_slice(x, 2, items), 2, 0));
    CHECK(wh_slice_assign(x, 2, items, FLOATS(8, 9)) == WH_OK);
    CHECK(wh_layout_of(x) == WH_CSR && HOLDS(wh_values(x), 1, 9, 8, 3));
}

static void the_last_write_wins_and_gets_the_gradient(void)
{
    wh_tensor *updates = trainable(FLOATS(3, 4));
    wh_tensor *out = wh_scatter(FLOATS(1, 2), INDEX(0, 0), updates, true);
    CHECK(HOLDS(out, 4, 2) && wh_backward(out) == WH_OK && HOLDS(grad_of(updates), 0, 1));
}

static void repeats_combine(void)
{
    wh_tensor *x = FLOATS(1, 2);
    wh_tensor *index = INDEX(0, 0);
    wh_tensor *values = FLOATS(3, 4);
    CHECK(HOLDS(wh_scatter(x, index, values, false), 7, 2));
    CHECK(HOLDS(wh_scatter_nd_add(x, matrix(2, index), values), 8, 2));
    CHECK(HOLDS(wh_index_put(x, 1, &index, values, true), 8, 2));
    CHECK(HOLDS(wh_put_along_axis(x, index, values, 0, WH_SCATTER_MULTIPLY, true, true), 12, 2));
    CHECK(wh_index_add_(x, index, 0, values) == WH_OK && HOLDS(x, 8, 2));
}

static void a_failed_write_changes_nothing(void)
{
    wh_tensor *x = FLOATS(1, 2);
    CHECK(wh_scatter_(x, INDEX(0, 2), FLOATS(3, 4), true) == WH_ERR_INDEX && HOLDS(x, 1, 2));
    CHECK(failed_with(WH_ERR_INDEX, "index 2 is out of range for axis 0 of size 2"));
    /* NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange) */
    CHECK(!wh_put_along_axis(x, INDEX(0), x, 0, (wh_scatter_mode)9, true, true));
    CHECK(failed_with(WH_ERR_VALUE, "9 is not a way to combine"));
}

static void a_null_operand_keeps_the_first_error(void)
{
    wh_tensor *x = wh_to_csr(example());
    wh_tensor *index = INDEX(0);
    wh_tensor *none = wh_gather(x, INDEX(7), 0);
    CHECK(!wh_gather(none, index, 0) && !wh_gather_nd(x, none) && !wh_nonzero(none));
    CHECK(!wh_scatter(x, index, none, false) && !wh_scatter_nd_add(x, index, none));
    CHECK(!wh_index_put(x, 1, &none, x, false) && wh_index_add_(x, index, 0, none) != WH_OK);
    CHECK(!wh_take_along_axis(x, none, 0, true) && !wh_masked_fill(x, none, wh_scalar(0)));
    CHECK(!wh_diagonal(none, 0, 0, 1) && !wh_diagonal_scatter(x, none, 0, 0, 1));
    CHECK(!wh_argtopk(none, 1, 0, true) && !wh_cumsum(none, 0) && !wh_bincount(none, NULL, 0));
    CHECK(failed_with(WH_ERR_INDEX, "gather: index 7"));
}

static void sorting_and_counting(void)
{
    wh_tensor *x = INDEX(3, 1, 3, 0);
    wh_tensor *parts[4];
    CHECK(HOLDS(wh_argsort(x, 0, false), 3, 1, 0, 2) && HOLDS(wh_argtopk(x, 2, 0, true), 0, 2));
    CHECK(HOLDS(wh_cumsum(x, 0), 3, 4, 7, 7) && HOLDS(wh_bincount(x, NULL, 0), 1, 1, 0, 2));
    CHECK(wh_unique(x, 0, parts) == WH_OK && HOLDS(parts[0], 0, 1, 3) && HOLDS(parts[3], 1, 1, 2));
}

int main(void)
{
    run(reading_slices_keeps_the_layout_and_points_are_dense);
    run(subscripts_read_and_write);
    run(the_last_write_wins_and_gets_the_gradient);
    run(repeats_combine);
    run(a_failed_write_changes_nothing);
    run(a_null_operand_keeps_the_first_error);
    run(sorting_and_counting);
    return failures != 0;
}
