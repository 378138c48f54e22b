/* Statuses, messages, and chains that carry a NULL. */
#include "check.h"

static void a_chain_keeps_its_first_error(void)
{
    wh_tensor *x = matrix(2, FLOATS(1, 2, 3, 4));
    wh_tensor *mask = wh_to_csr(x);
    wh_tensor *index = INDEX(0);
    wh_tensor *one = wh_scalar(1);
    int64_t axes[] = {1, 0};
    wh_tensor *bad = wh_add(FLOATS(1, 2), FLOATS(1, 2, 3));
    CHECK(!bad);

    wh_tensor *(*const unary[])(wh_tensor *) = {
        wh_neg,         wh_sin,     wh_exp,   wh_real,  wh_imag,   wh_deg2rad, wh_reciprocal,
        wh_bitwise_not, wh_relu,    wh_relu6, wh_clone, wh_detach, wh_to_csr,  wh_to_dense,
        wh_coalesce,    wh_indices, wh_crows, wh_cols,  wh_values};
    for (size_t i = 0; i < sizeof unary / sizeof *unary; i++)
        CHECK(!unary[i](bad));
    wh_tensor *(*const binary[])(wh_tensor *, wh_tensor *) = {
        wh_add, wh_multiply, wh_divide, wh_pow, wh_equal, wh_bitwise_and, wh_logical_or, wh_matmul};
    for (size_t i = 0; i < sizeof binary / sizeof *binary; i++)
        CHECK(!binary[i](bad, x) && !binary[i](x, bad) && !binary[i](bad, bad));

    CHECK(!wh_sum(bad, 0, NULL, false) && !wh_mean(bad, 1, axes, true));
    CHECK(!wh_any(bad, 0, NULL, false) && !wh_argmax(bad, 0, false));
    CHECK(!wh_reshape(bad, 1, axes) && !wh_flatten(bad, 0, -1) && !wh_transpose(bad, 2, axes));
    CHECK(!wh_squeeze(bad, 0, NULL) && !wh_unsqueeze(bad, 0) && !wh_expand(bad, 2, axes));
    CHECK(!wh_concat(2, (wh_tensor *[]){x, bad}, 0) && !wh_stack(2, (wh_tensor *[]){bad, x}, 0));
    CHECK(!wh_slice(bad, 0, NULL) && !wh_diagonal(bad, 0, 0, 1));
    CHECK(!wh_diagonal_scatter(x, bad, 0, 0, 1) && !wh_index_sample(x, bad));
    CHECK(!wh_index_select(x, bad, 0) && !wh_index_fill(x, index, 0, bad));
    CHECK(!wh_cast(bad, WH_INT8) && !wh_full(bad, WH_AUTO, 1, axes));
    CHECK(!wh_full_like(bad, one, WH_AUTO) && !wh_arange(one, bad, one, WH_AUTO));
    CHECK(!wh_where(bad, x, x) && !wh_clip(x, bad, one) && !wh_leaky_relu(bad, 0.1));
    CHECK(!wh_softmax(bad, 0) && !wh_dropout(bad, 0.5) && !wh_dropout_along(bad, 0.5, 1, axes));
    CHECK(!wh_cross_entropy(bad, index, NULL) && !wh_cross_entropy(x, bad, NULL));
    CHECK(!wh_sparse_coo(bad, x, 0, NULL) && !wh_sparse_csr(index, bad, x, 2, axes));
    CHECK(!wh_to_coo(bad, 1) && !wh_sparse_cast(bad, WH_AUTO, WH_AUTO));
    CHECK(!wh_with_values(mask, bad) && !wh_mask_as(bad, mask) && !wh_mask_as(x, bad));
    CHECK(!wh_matmul(mask, bad) && !wh_multiply(mask, bad) && !wh_masked_matmul(x, bad, mask));

    double value = 7;
    wh_adam_state state;
    CHECK(wh_item(bad, &value) == WH_ERR_VALUE && value == 7);
    CHECK(wh_to_data(bad, &value, sizeof value) == WH_ERR_VALUE);
    CHECK(wh_backward(bad) == WH_ERR_VALUE && wh_retain_grad(bad) == WH_ERR_VALUE);
    CHECK(wh_assign(x, bad) == WH_ERR_VALUE && wh_set_requires_grad(bad, true) == WH_ERR_VALUE);
    CHECK(wh_sgd_step(x, bad, one, 0) == WH_ERR_VALUE && wh_adam_init(bad, &state) == WH_ERR_VALUE);
    CHECK(wh_size(bad, 0) == -1 && wh_nnz(bad) == -1 && !wh_requires_grad(bad));
    wh_clear_grad(bad, true);
    CHECK(failed_with(WH_ERR_VALUE, "add: shapes [2] and [3]"));
}

static void an_error_stays_until_cleared(void)
{
    CHECK(wh_error_status() == WH_OK && !*wh_error_message());
    CHECK(wh_backward(NULL) != WH_OK && failed_with(WH_ERR_VALUE, "NULL"));
    CHECK(!wh_unsqueeze(FLOATS(1), 5) && wh_neg(FLOATS(1)));
    CHECK(failed_with(WH_ERR_INDEX, "unsqueeze: axis 5"));
    CHECK(wh_error_status() == WH_OK && !*wh_error_message());
}

static void each_fault_has_its_status(void)
{
    wh_tensor *x = FLOATS(1, 2, 3);
    int64_t huge[] = {INT64_C(1) << 40, INT64_C(1) << 40};
    CHECK(!wh_add(x, INDEX(1, 2, 3)) && failed_with(WH_ERR_TYPE, "y is int64"));
    CHECK(!wh_index_select(x, INDEX(3), 0) && failed_with(WH_ERR_INDEX, "index 3"));
    CHECK(!wh_zeros(WH_AUTO, 2, huge) && failed_with(WH_ERR_VALUE, "too large"));
    CHECK(!wh_zeros(WH_INT8, 1, (int64_t[]){INT64_C(1) << 55}));
    CHECK(failed_with(WH_ERR_MEMORY, "memory"));
    CHECK(!wh_read_matrix_market("absent.mtx", WH_AUTO) && failed_with(WH_ERR_IO, "absent.mtx"));
    CHECK(wh_set_num_threads(0) && failed_with(WH_ERR_VALUE, "not 0"));
}

static void arguments_that_only_c_can_give_are_checked(void)
{
    wh_tensor *x = FLOATS(1, 2, 3);
    float data[4] = {0};
    CHECK(!wh_zeros(WH_AUTO, 1, NULL) && failed_with(WH_ERR_VALUE, "shape is NULL"));
    CHECK(!wh_zeros(WH_AUTO, -1, (int64_t[]){1}) && failed_with(WH_ERR_VALUE, "-1"));
    CHECK(!wh_cast(x, (wh_dtype)12) && failed_with(WH_ERR_TYPE, "12"));
    CHECK(!wh_zeros((wh_dtype)99, 0, NULL) && failed_with(WH_ERR_TYPE, "99"));
    CHECK(!wh_from_data(NULL, WH_INT8, 0, NULL) && failed_with(WH_ERR_VALUE, "data is NULL"));
    CHECK(!wh_sum(x, 1, NULL, false) && failed_with(WH_ERR_VALUE, "axes"));
    CHECK(!wh_concat(2, NULL, 0) && failed_with(WH_ERR_VALUE, "concat"));
    CHECK(!wh_slice(x, 1, NULL) && failed_with(WH_ERR_VALUE, "slice"));
    CHECK(wh_to_data(x, data, sizeof data) && failed_with(WH_ERR_VALUE, "12 bytes, not 16"));
    CHECK(data[0] == 0);
    CHECK(!strcmp(wh_dtype_name((wh_dtype)12), "invalid") && wh_dtype_size(WH_AUTO) == 0);
}

static void a_failed_write_changes_nothing(void)
{
    wh_tensor *x = FLOATS(1, 2, 3);
    CHECK(wh_index_fill_(x, INDEX(0, 1, 3), 0, wh_scalar(9)) == WH_ERR_INDEX);
    CHECK(wh_assign(x, FLOATS(7, 8)) == WH_ERR_VALUE);
    CHECK(HOLDS(x, 1, 2, 3));
}

int main(void)
{
    run(a_chain_keeps_its_first_error);
    run(an_error_stays_until_cleared);
    run(each_fault_has_its_status);
    run(arguments_that_only_c_can_give_are_checked);
    run(a_failed_write_changes_nothing);
    return failures != 0;
}
