/* Sparse tensors and their products. */
#include "check.h"

static const int64_t shape[] = {2, 3};

static void duplicates_are_kept_and_mean_their_sum(void)
{
    wh_tensor *x = wh_sparse_coo(matrix(2, INDEX(1, 0, 1, 2, 1, 2)), FLOATS(9, 4, 16), 0, NULL);
    CHECK(wh_layout_of(x) == WH_COO && wh_size(x, 0) == 2 && wh_size(x, 1) == 3);
    CHECK(wh_nnz(x) == 3 && !wh_is_coalesced(x) && wh_sparse_rank(x) == 2);
    CHECK(HOLDS(wh_to_dense(x), 0, 4, 0, 0, 0, 25));
    CHECK(HOLDS(wh_values(wh_sqrt(x)), 2, 5));
    CHECK(HOLDS(wh_indices(wh_coalesce(x)), 0, 1, 1, 2));

    wh_tensor *csr = wh_sparse_cast(wh_to_csr(x), WH_INT32, WH_AUTO);
    CHECK(HOLDS(wh_crows(csr), 0, 1, 2) && HOLDS(wh_cols(csr), 1, 2));
    CHECK(wh_dtype_of(wh_cols(csr)) == WH_INT32 && wh_dtype_of(csr) == WH_FLOAT32);
}

static void construction_checks_the_indices(void)
{
    CHECK(!wh_sparse_coo(matrix(2, INDEX(0, 3)), FLOATS(8), 2, shape));
    CHECK(failed_with(WH_ERR_INDEX, "index 3 is out of range for axis 1 of size 3"));
    CHECK(!wh_sparse_csr(INDEX(0, 2, 1), INDEX(0, 1), FLOATS(1, 2), 2, shape));
    CHECK(failed_with(WH_ERR_VALUE, "crows must not fall"));
}

static void the_product_has_both_gradients(void)
{
    wh_tensor *values = trainable(FLOATS(1, 2, 3));
    wh_tensor *x = wh_sparse_csr(INDEX(0, 2, 3), INDEX(0, 2, 1), values, 2, shape);
    wh_tensor *y = trainable(matrix(3, FLOATS(1, 2, 3, 4, 5, 6)));
    wh_tensor *product = wh_matmul(x, y);
    CHECK(HOLDS(product, 11, 14, 9, 12));
    CHECK(wh_backward(product) == WH_OK);
    CHECK(HOLDS(grad_of(values), 3, 11, 7) && HOLDS(grad_of(y), 1, 1, 3, 3, 2, 2));
}

static void a_masked_product_keeps_the_masks_layout(void)
{
    wh_tensor *mask = wh_to_csr(matrix(2, FLOATS(0, 1, 1, 0)));
    wh_tensor *x = trainable(matrix(2, FLOATS(1, 2, 3, 4)));
    wh_tensor *product = wh_masked_matmul(x, matrix(2, FLOATS(5, 6, 7, 8)), mask);
    CHECK(wh_layout_of(product) == WH_CSR && HOLDS(wh_values(product), 22, 43));
    CHECK(wh_backward(product) == WH_OK && HOLDS(grad_of(x), 6, 8, 5, 7));
}

static void a_sparse_leaf_has_a_sparse_gradient(void)
{
    wh_tensor *x = trainable(wh_to_csr(matrix(2, FLOATS(0, 3, 4, 0))));
    CHECK(wh_backward(wh_square(x)) == WH_OK);
    CHECK(wh_layout_of(grad_of(x)) == WH_CSR && HOLDS(wh_values(grad_of(x)), 6, 8));
}

static void unstored_zeros_count_outside_the_sparse_names(void)
{
    wh_tensor *x = wh_to_csr(matrix(2, FLOATS(2, 4, 0, -3, 0, 0)));
    const int64_t *rows = (int64_t[]){1};
    CHECK(HOLDS(wh_to_dense(wh_mean(x, 1, rows, false)), 2, -1));
    CHECK(HOLDS(wh_to_dense(wh_sparse_mean(x, 1, rows, false)), 3, -3));
    CHECK(wh_rank(wh_max(x, 1, rows, false)) == 1 &&
          wh_rank(wh_sparse_max(x, 1, rows, false)) == 2);
    CHECK(HOLDS(wh_sum(x, 0, NULL, false), 3) && HOLDS(wh_argmax(x, 1, false), 1, 1));
    CHECK(HOLDS(wh_values(wh_sparse_add(x, FLOATS(10, 20, 30))), 12, 24, 7));
    CHECK(!wh_add(x, FLOATS(10, 20, 30)) && failed_with(WH_ERR_VALUE, "sparse.add"));
}

static void a_write_reaches_handles_and_not_copies(void)
{
    wh_tensor *x = wh_to_coo(matrix(2, FLOATS(0, 3, 4, 0)), 2);
    wh_tensor *handle = wh_detach(x);
    wh_tensor *copy = wh_to_csr(x);
    CHECK(wh_replace(x, wh_neg(x)) == WH_OK && HOLDS(wh_values(handle), -3, -4));
    CHECK(wh_replace(handle, wh_triu(x, 0)) == WH_OK && HOLDS(wh_values(x), -3));
    CHECK(HOLDS(wh_values(copy), 3, 4));
}

int main(void)
{
    run(duplicates_are_kept_and_mean_their_sum);
    run(construction_checks_the_indices);
    run(the_product_has_both_gradients);
    run(a_masked_product_keeps_the_masks_layout);
    run(a_sparse_leaf_has_a_sparse_gradient);
    run(unstored_zeros_count_outside_the_sparse_names);
    run(a_write_reaches_handles_and_not_copies);
    return failures != 0;
}
