/* References and scopes. Under ASan a reference too few or too many fails these too. */
#include "check.h"

static void results_belong_to_the_caller_outside_a_scope(void)
{
    wh_tensor *x = FLOATS(1, 2, 3);
    wh_tensor *y = wh_add(x, x);
    CHECK(wh_retain(y) == y);
    wh_release(y);
    wh_release(x);
    CHECK(HOLDS(y, 2, 4, 6));
    wh_release(y);
    wh_release(NULL);
    CHECK(wh_retain(NULL) == NULL);
}

static void an_operation_with_nothing_to_do_still_returns_a_reference(void)
{
    wh_tensor *x = FLOATS(1, 0);
    wh_tensor *sparse = wh_to_coo(x, 1);
    wh_release(wh_to_dense(x));
    wh_release(wh_dropout(x, 0));
    wh_release(wh_conj(x));
    wh_release(wh_coalesce(sparse));
    wh_release(wh_to_coo(sparse, 1));
    CHECK(HOLDS(x, 1, 0) && wh_nnz(sparse) == 1);
    wh_release(sparse);
    wh_release(x);
}

static void a_result_passes_out_through_nested_scopes(void)
{
    wh_scope outer = wh_scope_begin();
    wh_tensor *x = FLOATS(1, 2);
    wh_scope inner = wh_scope_begin();
    wh_tensor *kept = wh_retain(wh_neg(x));
    wh_tensor *y = wh_scope_end(inner, wh_square(wh_add(x, x)));
    wh_tensor *z = wh_scope_end(outer, wh_add(y, x));
    CHECK(HOLDS(z, 5, 18) && HOLDS(kept, -1, -2));

    wh_release(wh_scope_end(wh_scope_begin(), z));
    CHECK(HOLDS(z, 5, 18));
    wh_release(z);
    wh_release(kept);
}

static void a_view_keeps_its_memory_alive(void)
{
    wh_scope scope = wh_scope_begin();
    wh_subscript backwards = {WH_SLICE, INT64_MAX, INT64_MIN, -2, NULL};
    wh_tensor *view = wh_scope_end(scope, wh_slice(FLOATS(1, 2, 3, 4, 5), 1, &backwards));
    CHECK(HOLDS(view, 5, 3, 1));
    wh_release(view);
}

static void a_graph_outlives_its_leaves(void)
{
    wh_tensor *x = trainable(FLOATS(2, 3));
    wh_scope scope = wh_scope_begin();
    wh_tensor *y = wh_scope_end(scope, wh_multiply(x, trainable(FLOATS(5, 7))));
    CHECK(wh_backward(y) == WH_OK);
    wh_tensor *grad = grad_of(x);
    wh_release(x);
    wh_release(y);
    CHECK(HOLDS(grad, 5, 7));
    wh_release(grad);
}

static void a_scope_holds_any_number_of_tensors(void)
{
    wh_tensor *x = FLOATS(0);
    for (int i = 0; i < 5000; i++)
        x = wh_add(x, wh_scalar(1));
    CHECK(HOLDS(x, 5000));
}

static void data_is_copied_in(void)
{
    int16_t data[] = {1, 2, 3, 4, 5, 6};
    wh_tensor *x = wh_from_data(data, WH_INT16, 2, (int64_t[]){2, 3});
    data[0] = 9;
    CHECK(wh_dtype_of(x) == WH_INT16 && wh_layout_of(x) == WH_DENSE && wh_rank(x) == 2);
    CHECK(wh_size(x, -1) == 3 && wh_size(x, 2) == -1 && wh_numel(x) == 6);
    CHECK(HOLDS(wh_transpose(x, 2, (int64_t[]){1, 0}), 1, 4, 2, 5, 3, 6));
}

int main(void)
{
    results_belong_to_the_caller_outside_a_scope();
    an_operation_with_nothing_to_do_still_returns_a_reference();
    a_result_passes_out_through_nested_scopes();
    a_view_keeps_its_memory_alive();
    a_graph_outlives_its_leaves();
    run(a_scope_holds_any_number_of_tensors);
    run(data_is_copied_in);
    return failures != 0;
}
