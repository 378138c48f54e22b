/* The vector kernels beside plain loops, at every width around the sizes of their vectors and
 * tiles. The numbers are small integers, so any order of summation gives the exact answer. */
#include "check.h"

#include <math.h>
#include <stdlib.h>

enum { ROWS = 23, COLUMNS = 19, HEADS = 3, MAX_WIDTH = 300, MAX_ELEMENTS = 1 << 15 };

/* The case that is running. */
static wh_dtype dtype;
static int64_t width;

static double first[MAX_ELEMENTS], second[MAX_ELEMENTS], expected[MAX_ELEMENTS];

static int64_t draw(int64_t bound)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)(state >> 33) % bound;
}

#define SHAPE(...)                                                                                 \
    (int)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)), (int64_t[])                         \
    {                                                                                              \
        __VA_ARGS__                                                                                \
    }

/* A tensor of random numbers, which are left in `numbers` too. */
static wh_tensor *drawn(double *numbers, int rank, const int64_t *shape)
{
    int64_t count = 1;
    for (int d = 0; d < rank; d++)
        count *= shape[d];
    for (int64_t i = 0; i < count; i++)
        numbers[i] = (double)(draw(15) - 7);
    return wh_cast(wh_from_data(numbers, WH_FLOAT64, rank, shape), dtype);
}

static wh_tensor *drawn_index(int64_t *index, int64_t bound, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        index[i] = draw(bound);
    return wh_from_data(index, WH_INT64, 1, &count);
}

/* Compares `x` with `expected`, to `ulps` of the dtype, and leaves zeros there for the next sum. */
static void expect(const char *name, wh_tensor *x, int64_t count, double ulps)
{
    double *found = calloc((size_t)count, sizeof *found);
    double tolerance = ldexp(ulps, dtype == WH_FLOAT64 ? -52 : -23);
    bool same = found && !wh_to_data(wh_cast(x, WH_FLOAT64), found, (size_t)count * sizeof *found);
    for (int64_t i = 0; same && i < count; i++)
        same = fabs(found[i] - expected[i]) <= tolerance * fabs(expected[i]);
    char text[80];
    snprintf(text, sizeof text, "%s in %s at width %d", name, wh_dtype_name(dtype), (int)width);
    check(same, text, __FILE__, __LINE__);
    memset(expected, 0, sizeof expected);
    free(found);
}

typedef struct {
    int64_t entries, starts[ROWS + 1], rows[ROWS * COLUMNS], cols[ROWS * COLUMNS];
    double values[ROWS * COLUMNS * HEADS];
    wh_tensor *tensor;
} graph;

/* Its rows go from empty to full. */
static void draw_graph(graph *g, int64_t heads)
{
    g->entries = g->starts[0] = 0;
    for (int64_t i = 0; i < ROWS; i++) {
        for (int64_t j = 0; j < COLUMNS; j++) {
            g->rows[g->entries] = i;
            g->cols[g->entries] = j;
            g->entries += draw(ROWS - 1) < i;
        }
        g->starts[i + 1] = g->entries;
    }
    int rank = heads > 1 ? 2 : 1;
    g->tensor = wh_sparse_csr(wh_from_data(g->starts, WH_INT64, SHAPE(ROWS + 1)),
                              wh_from_data(g->cols, WH_INT64, SHAPE(g->entries)),
                              wh_zeros(dtype, SHAPE(g->entries)), SHAPE(ROWS, COLUMNS));
    g->tensor = wh_with_values(g->tensor, drawn(g->values, rank, (int64_t[]){g->entries, heads}));
}

static void sparse_products_with(int64_t heads)
{
    graph g;
    draw_graph(&g, heads);
    int64_t step = heads * width;
    int rank = heads > 1 ? 3 : 2;
    int64_t middle = heads > 1 ? heads : width;
    wh_tensor *left = drawn(first, rank, (int64_t[]){ROWS, middle, width});
    wh_tensor *right = trainable(drawn(second, rank, (int64_t[]){COLUMNS, middle, width}));

    for (int64_t k = 0; k < g.entries; k++)
        for (int64_t j = 0; j < step; j++)
            expected[g.rows[k] * step + j] +=
                g.values[k * heads + j / width] * second[g.cols[k] * step + j];
    wh_tensor *product = wh_spmm(g.tensor, right);
    expect("spmm", product, ROWS * step, 0);

    for (int64_t k = 0; k < g.entries; k++)
        for (int64_t j = 0; j < step; j++)
            expected[g.cols[k] * step + j] +=
                g.values[k * heads + j / width] * first[g.rows[k] * step + j];
    CHECK(wh_backward(wh_multiply(product, left)) == WH_OK);
    expect("transposed spmm", grad_of(right), COLUMNS * step, 0);

    for (int64_t k = 0; k < g.entries; k++)
        for (int64_t j = 0; j < step; j++)
            expected[k * heads + j / width] +=
                first[g.rows[k] * step + j] * second[g.cols[k] * step + j];
    expect("sddmm", wh_values(wh_sddmm(left, right, g.tensor)), g.entries * heads, 0);
}

static void sparse_products(void)
{
    sparse_products_with(1);
    sparse_products_with(HEADS);
}

static void dense_product_of(int64_t m, int64_t k, int64_t n, bool transposed)
{
    wh_tensor *a = drawn(first, SHAPE(m, k));
    wh_tensor *b = transposed ? wh_transpose(drawn(second, SHAPE(n, k)), SHAPE(1, 0))
                              : drawn(second, SHAPE(k, n));
    for (int64_t i = 0; i < m; i++)
        for (int64_t j = 0; j < n; j++)
            for (int64_t d = 0; d < k; d++)
                expected[i * n + j] +=
                    first[i * k + d] * second[transposed ? j * k + d : d * n + j];
    expect("gemm", wh_matmul(a, b), m * n, 0);
}

static void dense_products(void)
{
    dense_product_of(ROWS, COLUMNS, width, false);
    dense_product_of(ROWS, COLUMNS, width, true);
    dense_product_of(width % 13 + 1, width, COLUMNS, false);
}

static void plain_softmax(const double *in, int64_t count, int64_t step, double *out)
{
    double total = 0;
    for (int64_t k = 0; k < count; k++)
        total += exp(in[k * step]);
    for (int64_t k = 0; k < count; k++)
        out[k * step] = exp(in[k * step]) / total;
}

static void softmaxes(void)
{
    enum { ULPS = 64 };
    wh_tensor *x = drawn(first, SHAPE(ROWS, width));
    for (int64_t i = 0; i < ROWS; i++)
        plain_softmax(first + i * width, width, 1, expected + i * width);
    expect("softmax of rows", wh_softmax(x, 1), ROWS * width, ULPS);
    for (int64_t j = 0; j < width; j++)
        plain_softmax(first + j, ROWS, width, expected + j);
    expect("softmax of columns", wh_softmax(x, 0), ROWS * width, ULPS);

    /* Row i has (i * width / ROWS) entries, rounded up. */
    int64_t starts[ROWS + 2] = {0};
    static int64_t cols[MAX_ELEMENTS];
    for (int64_t i = 0; i <= ROWS; i++) {
        starts[i + 1] = starts[i] + (i * width + ROWS - 1) / ROWS;
        for (int64_t k = starts[i]; k < starts[i + 1]; k++)
            cols[k] = k - starts[i];
    }
    int64_t entries = starts[ROWS + 1];
    wh_tensor *sparse = wh_sparse_csr(wh_from_data(starts, WH_INT64, SHAPE(ROWS + 2)),
                                      wh_from_data(cols, WH_INT64, SHAPE(entries)),
                                      drawn(first, SHAPE(entries)), SHAPE(ROWS + 1, width));
    for (int64_t i = 0; i <= ROWS; i++)
        plain_softmax(first + starts[i], starts[i + 1] - starts[i], 1, expected + starts[i]);
    expect("sparse softmax", wh_values(wh_softmax(sparse, 1)), entries, ULPS);

    graph g;
    int64_t heads = width % HEADS + 1;
    draw_graph(&g, heads);
    for (int64_t i = 0; i < ROWS; i++)
        for (int64_t at = g.starts[i] * heads; at < (g.starts[i] + 1) * heads; at++)
            plain_softmax(g.values + at, g.starts[i + 1] - g.starts[i], heads, expected + at);
    expect("softmax with heads", wh_values(wh_softmax(g.tensor, 1)), g.entries * heads, ULPS);
}

static double plus(double a, double b)
{
    return a + b;
}

static void reductions(void)
{
    static const struct {
        const char *name;
        wh_tensor *(*reduce)(wh_tensor *, int, const int64_t *, bool);
        double (*combine)(double, double);
    } kinds[] = {{"sum", wh_sum, plus}, {"max", wh_max, fmax}, {"min", wh_min, fmin}};
    drawn(first, SHAPE(ROWS, width));
    for (int64_t i = 0; i < ROWS * width; i++)
        first[i] = first[i] * 1000 + (double)draw(1000); /* so that an extreme is rarely tied */
    wh_tensor *x = wh_cast(wh_from_data(first, WH_FLOAT64, SHAPE(ROWS, width)), dtype);
    for (int kind = 0; kind < 3; kind++)
        for (int64_t axis = 0; axis < 2; axis++) {
            for (int64_t i = 0; i < ROWS * width; i++) {
                int64_t place[] = {i / width, i % width};
                double *to = &expected[place[1 - axis]];
                *to = place[axis] ? kinds[kind].combine(*to, first[i]) : first[i];
            }
            expect(kinds[kind].name, kinds[kind].reduce(x, 1, &axis, false), axis ? ROWS : width,
                   0);
        }
}

static void elementwise(void)
{
    int64_t count = ROWS * width;
    wh_tensor *x = drawn(first, SHAPE(ROWS, width));
    wh_tensor *y = drawn(second, SHAPE(ROWS, width));
    for (int64_t i = 0; i < count; i++)
        expected[i] = fmax(first[i] * second[i], first[i] - 2);
    expect("arithmetic", wh_maximum(wh_multiply(x, y), wh_subtract(x, wh_scalar(2))), count, 0);

    for (int64_t i = 0; i < count; i++)
        expected[i] = first[i] < second[i] ? sin(first[i]) : exp(second[i]);
    expect("math", wh_where(wh_less_than(x, y), wh_sin(x), wh_exp(y)), count, 5);

    memcpy(expected, first, (size_t)count * sizeof *first);
    expect("casts", wh_cast(wh_cast(wh_cast(x, WH_FLOAT16), WH_BFLOAT16), WH_INT8), count, 0);

    wh_tensor *row = drawn(second, SHAPE(width));
    wh_tensor *column = drawn(second + width, SHAPE(ROWS, 1));
    for (int64_t i = 0; i < count; i++)
        expected[i] = (first[i] + second[i % width]) * second[width + i / width];
    expect("broadcasts", wh_multiply(wh_add(x, row), column), count, 0);
}

static void gathers_and_scatters(void)
{
    static int64_t index[MAX_ELEMENTS];
    size_t bytes = (size_t)(ROWS * width) * sizeof *first;
    wh_tensor *x = drawn(first, SHAPE(ROWS, width));
    wh_tensor *rows = drawn_index(index, ROWS, COLUMNS);
    for (int64_t i = 0; i < COLUMNS * width; i++)
        expected[i] = first[index[i / width] * width + i % width];
    expect("index_select", wh_index_select(x, rows, 0), COLUMNS * width, 0);

    wh_tensor *updates = drawn(second, SHAPE(COLUMNS, width));
    memcpy(expected, first, bytes);
    for (int64_t i = 0; i < COLUMNS * width; i++)
        expected[index[i / width] * width + i % width] += second[i];
    expect("index_add", wh_index_add(x, rows, 0, updates), ROWS * width, 0);

    wh_tensor *columns = drawn_index(index, width, HEADS);
    memcpy(expected, first, bytes);
    for (int64_t i = 0; i < ROWS; i++)
        for (int64_t k = 0; k < HEADS; k++)
            expected[i * width + index[k]] = 9;
    expect("index_fill", wh_index_fill(x, columns, 1, wh_scalar(9)), ROWS * width, 0);

    wh_tensor *samples = matrix(ROWS, drawn_index(index, width, ROWS * width));
    for (int64_t i = 0; i < ROWS * width; i++)
        expected[i] = first[i / width * width + index[i]];
    expect("index_sample", wh_index_sample(x, samples), ROWS * width, 0);
}

/* A result of 20 MiB, which bypasses the caches, of a scattered permutation. */
static void a_large_product(void)
{
    enum { NODES = 40 << 10, STEP = 7919 };
    width = 512 / (int64_t)wh_dtype_size(dtype);
    wh_tensor *nodes = wh_arange(wh_scalar_int(0), wh_scalar_int(NODES), wh_scalar_int(1), WH_AUTO);
    wh_tensor *cols = wh_remainder(wh_multiply(nodes, wh_scalar_int(STEP)), wh_scalar_int(NODES));
    wh_tensor *a = wh_sparse_csr(
        wh_arange(wh_scalar_int(0), wh_scalar_int(NODES + 1), wh_scalar_int(1), WH_AUTO), cols,
        wh_full(wh_scalar(2), dtype, SHAPE(NODES)), SHAPE(NODES, NODES));
    wh_tensor *x = matrix(
        NODES, wh_arange(wh_scalar_int(0), wh_scalar_int(NODES * width), wh_scalar_int(1), dtype));
    size_t bytes = (size_t)(NODES * width) * sizeof(double);
    double *found = malloc(bytes);
    bool same = found && !wh_to_data(wh_cast(wh_matmul(a, x), WH_FLOAT64), found, bytes);
    for (int64_t i = 0; same && i < NODES; i++)
        for (int64_t j = 0; j < width; j++)
            same &= found[i * width + j] == (double)(2 * (i * STEP % NODES * width + j));
    CHECK(same);
    free(found);
}

int main(void)
{
    const char *asked = getenv("WHERRY_ISA");
    CHECK(wh_isa() && (!asked || !*asked || strcmp(wh_isa(), asked) == 0));
    for (dtype = WH_FLOAT32; dtype <= WH_FLOAT64; dtype++) {
        /* Past 64, only the multiples of 16 and their neighbours. */
        for (width = 1; width <= MAX_WIDTH; width += width > 64 && width % 16 == 1 ? 14 : 1) {
            run(sparse_products);
            run(dense_products);
            run(softmaxes);
            run(reductions);
            run(elementwise);
            run(gathers_and_scatters);
        }
        run(a_large_product);
    }
    return failures != 0;
}
