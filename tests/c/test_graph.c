/* The layers of graph networks. Under ASan a reference too few or too many fails these too. */
#include "check.h"

/* Node 0 receives from 1 and 2, node 1 twice from 0, and node 2 nothing. */
static wh_tensor *adjacency(void)
{
    wh_scope scope = wh_scope_begin();
    wh_tensor *ends = matrix(2, INDEX(1, 0, 1, 0, /* sources */ 0, 2, 0, 1));
    return wh_scope_end(scope, wh_sparse_coo(ends, FLOATS(1, 2, 3, 4), 2, (int64_t[]){3, 3}));
}

static wh_tensor *one_head(wh_tensor *x)
{
    return wh_reshape(x, 3, (int64_t[]){3, 1, -1});
}

static void aggregation_has_its_dense_parts_and_their_gradients(void)
{
    wh_tensor *x = trainable(matrix(3, FLOATS(1, 10, 100)));
    CHECK(HOLDS(wh_aggregate(adjacency(), x, NULL), 240, 4, 0));

    wh_aggregate_options options = {.weight = trainable(matrix(1, FLOATS(2))),
                                    .root = x,
                                    .root_weight = trainable(matrix(1, FLOATS(-0.5))),
                                    .bias = trainable(FLOATS(1)),
                                    .relu = true};
    wh_tensor *out = wh_aggregate(adjacency(), x, &options);
    CHECK(HOLDS(out, 480.5, 4, 0));
    CHECK(wh_backward(out) == WH_OK);
    CHECK(HOLDS(grad_of(x), 7.5, 7.5, 4));
    CHECK(HOLDS(grad_of(options.weight), 244));
    CHECK(HOLDS(grad_of(options.root_weight), 11));
    CHECK(HOLDS(grad_of(options.bias), 2));
}

static void a_softmax_counts_parallel_edges_and_keeps_their_order(void)
{
    wh_tensor *scores = trainable(FLOATS(7, -1000, 7, 1000));
    wh_tensor *weights = wh_edge_softmax(adjacency(), scores);
    CHECK(HOLDS(weights, 0.5, 0, 0.5, 1));
    CHECK(wh_backward(wh_multiply(weights, FLOATS(4, 5, 0, 6))) == WH_OK);
    CHECK(HOLDS(grad_of(scores), 1, 0, -1, 0));
}

static void attention_with_equal_scores_is_a_mean(void)
{
    wh_tensor *query = one_head(FLOATS(1, 1, 1));
    wh_tensor *key = trainable(one_head(FLOATS(0, 0, 0)));
    wh_tensor *value = trainable(one_head(FLOATS(1, 10, 100)));
    wh_tensor *out = wh_graph_attention(adjacency(), query, key, value, NULL);
    CHECK(HOLDS(out, 55, 1, 0));
    CHECK(wh_backward(out) == WH_OK);
    CHECK(HOLDS(grad_of(value), 1, 0.5, 0.5));
    CHECK(HOLDS(grad_of(key), 0, -22.5, 22.5));
}

static void results_belong_to_the_caller_and_outlive_the_operands(void)
{
    wh_tensor *a = adjacency();
    wh_scope scope = wh_scope_begin();
    wh_tensor *x = wh_retain(matrix(3, FLOATS(1, 10, 100)));
    wh_tensor *zeros = wh_retain(one_head(FLOATS(0, 0, 0)));
    wh_tensor *value = wh_scope_end(scope, one_head(x));
    wh_tensor *scores = FLOATS(0, 0, 0, 0);

    wh_tensor *results[5] = {wh_aggregate(a, x, NULL), wh_edge_softmax(a, scores),
                             wh_graph_attention(a, zeros, zeros, value, NULL)};
    wh_graph_attention_options options = {.score = WH_SCORE_ADDITIVE};
    CHECK(wh_graph_attention_weights(a, zeros, zeros, value, &options, &results[3]) == WH_OK);
    wh_tensor *operands[] = {a, x, zeros, value, scores};
    for (int i = 0; i < 5; i++)
        wh_release(operands[i]);

    CHECK(HOLDS(results[0], 240, 4, 0));
    CHECK(HOLDS(results[1], 0.5, 0.5, 0.5, 0.5) && HOLDS(results[4], 0.5, 0.5, 0.5, 0.5));
    CHECK(HOLDS(results[2], 55, 1, 0) && HOLDS(results[3], 55, 1, 0));
    for (int i = 0; i < 5; i++)
        wh_release(results[i]);
}

static void a_null_operand_keeps_the_first_message(void)
{
    wh_tensor *a = adjacency();
    wh_tensor *x = matrix(3, FLOATS(1, 2, 3));
    wh_tensor *h = one_head(x);
    wh_tensor *scores = FLOATS(1, 2, 3, 4);
    CHECK(!wh_reshape(x, 1, (int64_t[]){2}));
    CHECK(!wh_aggregate(NULL, x, NULL) && !wh_aggregate(a, NULL, NULL));
    CHECK(!wh_edge_softmax(NULL, scores) && !wh_edge_softmax(a, NULL));
    for (int i = 0; i < 4; i++) {
        wh_tensor *in[] = {a, h, h, h};
        wh_tensor *results[2] = {NULL};
        in[i] = NULL;
        CHECK(!wh_graph_attention(in[0], in[1], in[2], in[3], NULL));
        CHECK(wh_graph_attention_weights(in[0], in[1], in[2], in[3], NULL, results) != WH_OK);
        CHECK(!results[0] && !results[1]);
    }
    CHECK(failed_with(WH_ERR_VALUE, "reshape"));
    CHECK(wh_graph_attention_weights(a, h, h, h, NULL, NULL) != WH_OK);
}

static void bad_arguments_are_named(void)
{
    wh_tensor *a = adjacency();
    wh_tensor *x = matrix(3, FLOATS(1, 2, 3));
    wh_tensor *h = one_head(x);
    CHECK(!wh_aggregate(a, matrix(2, FLOATS(1, 2)), NULL) && failed_with(WH_ERR_VALUE, "[2, 1]"));
    CHECK(!wh_aggregate(a, x, &(wh_aggregate_options){.root_weight = x}));
    CHECK(failed_with(WH_ERR_VALUE, "root_weight"));
    CHECK(!wh_edge_softmax(a, x) && failed_with(WH_ERR_VALUE, "scores"));
    CHECK(!wh_graph_attention(a, h, h, h, &(wh_graph_attention_options){.score = WH_SCORE_GATV2}));
    CHECK(failed_with(WH_ERR_VALUE, "weight"));
    CHECK(!wh_graph_attention(a, h, h, h, &(wh_graph_attention_options){.dropout = 2}));
    CHECK(failed_with(WH_ERR_VALUE, "dropout"));
}

int main(void)
{
    results_belong_to_the_caller_and_outlive_the_operands();
    run(aggregation_has_its_dense_parts_and_their_gradients);
    run(a_softmax_counts_parallel_edges_and_keeps_their_order);
    run(attention_with_equal_scores_is_a_mean);
    run(a_null_operand_keeps_the_first_message);
    run(bad_arguments_are_named);
    return failures != 0;
}
