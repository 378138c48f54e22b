/* The two-layer graph convolutional network of Kipf and Welling (2017).
 *
 *     gcn DIR
 *
 * DIR holds adjacency.mtx and features.mtx (either may be gzipped), labels.txt, train.txt and
 * test.txt. A failed call yields NULL and so does every call that is given it, so a chain of
 * calls is checked once, at its end. Scopes release the tensors. */
#include <wherry/wherry.h>

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { HIDDEN = 16, EPOCHS = 200, PATH_BYTES = 4096 };

typedef struct {
    wh_tensor *adjacency, *features, *labels, *train, *test;
} graph;

typedef struct {
    wh_tensor *weight;
    wh_adam_state state;
    double decay;
} layer;

static void need(bool ok, const char *path, const char *problem)
{
    if (ok)
        return;
    fprintf(stderr, "gcn: %s%s\n", path, problem);
    exit(EXIT_FAILURE);
}

static void check(wh_status status)
{
    need(status == WH_OK, "", wh_error_message());
}

static wh_tensor *read_matrix(const char *folder, const char *stem)
{
    char path[PATH_BYTES];
    snprintf(path, sizeof path, "%s/%s.mtx.gz", folder, stem);
    FILE *zipped = fopen(path, "rb");
    if (zipped)
        fclose(zipped);
    else
        snprintf(path, sizeof path, "%s/%s.mtx", folder, stem);
    wh_tensor *matrix = wh_read_matrix_market(path, WH_FLOAT32);
    need(matrix, "", wh_error_message());
    return matrix;
}

static wh_tensor *read_numbers(const char *folder, const char *stem, int64_t nodes)
{
    char path[PATH_BYTES];
    snprintf(path, sizeof path, "%s/%s.txt", folder, stem);
    wh_tensor *numbers = wh_read_index_list(path, nodes);
    need(numbers, "", wh_error_message());
    return numbers;
}

static wh_tensor *ones(int64_t count)
{
    return wh_full(wh_scalar(1), WH_FLOAT32, 1, &count);
}

/* The sum of the magnitudes in each row, kept above zero. */
static wh_tensor *row_sums(wh_tensor *x)
{
    return wh_maximum(wh_matmul(wh_abs(x), ones(wh_size(x, 1))), wh_scalar(1e-30));
}

/* For each entry of COO `x`, the element of `vector` at its row (axis 0) or its column (1). */
static wh_tensor *per_entry(wh_tensor *vector, wh_tensor *x, int axis)
{
    wh_subscript at = {.kind = WH_AT, .start = axis};
    return wh_index_select(vector, wh_slice(wh_indices(x), 1, &at), 0);
}

/* D^-1/2 (A + I) D^-1/2, where D holds the degrees of A + I. */
static wh_tensor *normalise_adjacency(wh_tensor *edges)
{
    int64_t nodes = wh_size(edges, 0);
    wh_tensor *all = wh_arange(wh_scalar_int(0), wh_scalar_int(nodes), wh_scalar_int(1), WH_AUTO);
    wh_tensor *indices[] = {wh_indices(edges), wh_stack(2, (wh_tensor *[]){all, all}, 0)};
    wh_tensor *values[] = {wh_values(edges), ones(nodes)};
    int64_t shape[] = {nodes, nodes};
    wh_tensor *x = wh_sparse_coo(wh_concat(2, indices, 1), wh_concat(2, values, 0), 2, shape);
    x = wh_coalesce(x);
    wh_tensor *scale = wh_rsqrt(row_sums(x));
    wh_tensor *factors = wh_multiply(per_entry(scale, x, 0), per_entry(scale, x, 1));
    return wh_to_csr(wh_with_values(x, wh_multiply(wh_values(x), factors)));
}

static wh_tensor *normalise_features(wh_tensor *x)
{
    return wh_to_csr(wh_with_values(x, wh_divide(wh_values(x), per_entry(row_sums(x), x, 0))));
}

static graph load(const char *folder)
{
    graph g;
    g.adjacency = normalise_adjacency(read_matrix(folder, "adjacency"));
    g.features = normalise_features(read_matrix(folder, "features"));
    check(wh_error_status());
    int64_t nodes = wh_size(g.adjacency, 0);
    g.labels = read_numbers(folder, "labels", nodes);
    need(wh_size(g.labels, 0) == nodes, folder, "/labels.txt must hold a class for each node");
    g.train = read_numbers(folder, "train", nodes);
    g.test = read_numbers(folder, "test", nodes);
    return g;
}

static layer new_layer(int64_t inputs, int64_t outputs, double decay)
{
    double limit = sqrt(6.0 / (double)(inputs + outputs));
    layer l = {.decay = decay};
    l.weight = wh_uniform(-limit, limit, WH_FLOAT32, 2, (int64_t[]){inputs, outputs});
    check(wh_set_requires_grad(l.weight, true));
    check(wh_adam_init(l.weight, &l.state));
    return l;
}

static wh_tensor *convolve(const graph *g, wh_tensor *x, const layer *l, double dropout)
{
    return wh_matmul(g->adjacency, wh_matmul(wh_dropout(x, dropout), l->weight));
}

static wh_tensor *scores(const graph *g, const layer *model, double dropout, wh_tensor *nodes)
{
    wh_tensor *hidden = wh_relu(convolve(g, g->features, &model[0], dropout));
    return wh_index_select(convolve(g, hidden, &model[1], dropout), nodes, 0);
}

static void update(const layer *l)
{
    wh_adam_options adam = {.beta1 = 0.9, .beta2 = 0.999, .epsilon = 1e-8};
    adam.weight_decay = l->decay;
    wh_tensor *grad = NULL;
    check(wh_get_grad(l->weight, &grad));
    check(wh_adam_step(l->weight, grad, wh_scalar(0.01), &l->state, &adam));
    wh_clear_grad(l->weight, false);
}

static double item(wh_tensor *x)
{
    double value = 0;
    check(wh_item(x, &value));
    return value;
}

static double train_epoch(const graph *g, const layer *model)
{
    wh_scope scope = wh_scope_begin();
    wh_tensor *labels = wh_index_select(g->labels, g->train, 0);
    wh_tensor *loss = wh_cross_entropy(scores(g, model, 0.5, g->train), labels, NULL);
    check(wh_backward(loss));
    update(&model[0]);
    update(&model[1]);
    double value = item(loss);
    wh_scope_end(scope, NULL);
    return value;
}

int main(int argc, char **argv)
{
    need(argc == 2, "", "usage: gcn DIR");
    wh_scope scope = wh_scope_begin();
    wh_seed(0);
    graph g = load(argv[1]);
    int64_t classes = (int64_t)item(wh_max(g.labels, 0, NULL, false)) + 1;
    printf("%" PRId64 " nodes, %" PRId64 " classes\n", wh_size(g.adjacency, 0), classes);

    layer model[2];
    model[0] = new_layer(wh_size(g.features, 1), HIDDEN, 5e-4);
    model[1] = new_layer(HIDDEN, classes, 0);
    for (int epoch = 1; epoch <= EPOCHS; epoch++) {
        double loss = train_epoch(&g, model);
        if (epoch % 20 == 0)
            printf("epoch %4d  loss %.4f\n", epoch, loss);
    }

    wh_set_grad_enabled(false);
    wh_tensor *guesses = wh_argmax(scores(&g, model, 0, g.test), 1, false);
    wh_tensor *right = wh_equal(guesses, wh_index_select(g.labels, g.test, 0));
    printf("test accuracy: %.1f%%\n", 100 * item(wh_mean(right, 0, NULL, false)));
    wh_scope_end(scope, NULL);
    return EXIT_SUCCESS;
}
