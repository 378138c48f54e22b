/* Attention on a graph: a kernel over the edges for the scores, one over the rows for their softmax
 * and dropout, and the sparse product. So each step has the balance that suits it, whatever the
 * degrees. Edges get a number for each head, and a row only for their projected features. */
#include "accel/fused/teams.h"
#include "accel/pattern_plan.h"
#include "accel/sparse.h"
#include "tensor/graph_layers.h"

#include <math.h>

#define OPERAND(name) (a->call->in[WH_AT_##name])
#define IF_GIVEN(name) (wh_is_given(OPERAND(name)) ? OPERAND(name) : NULL)

typedef struct {
    const wh_call *call;
    const wh_device *device;
    wh_pattern *pattern;
    wh_dtype dtype;
    bool is_dot;
    int64_t heads, width; /* of the key */
    double factor;        /* of the scores */
    wh_tensor *shift;     /* the projected features, [edges, heads * width] */
    wh_tensor *shares, *slopes;
} attention;

static wh_tensor *scratch(const attention *a, int64_t rows, int64_t columns)
{
    return wh_adopt(wh_tensor_new_on(a->device, a->dtype, 2, (int64_t[]){rows, columns}));
}

/* Contiguous `x` as a matrix of `rows`, or that matrix's transpose. */
static wh_tensor matrix_of(const wh_tensor *x, int64_t rows, int64_t columns, bool transposed)
{
    return (wh_tensor){.dtype = x->dtype,
                       .storage = x->storage,
                       .offset = x->offset,
                       .rank = 2,
                       .shape = {transposed ? columns : rows, transposed ? rows : columns},
                       .strides = {transposed ? 1 : columns, transposed ? columns : 1}};
}

static wh_status multiply(const attention *a, wh_tensor out, wh_tensor x, wh_tensor y)
{
    return wh_accel_gemm(&(wh_call){.in = (wh_tensor *[]){&x, &y},
                                    .in_count = 2,
                                    .out = (wh_tensor *[]){&out},
                                    .place = a->device});
}

static wh_edge_arguments edge_arguments(const attention *a, int64_t vectors)
{
    return (wh_edge_arguments){
        .teams = {a->pattern->nnz * a->heads, 0, false},
        .heads = wh_divisor_of(a->heads),
        .width = wh_divisor_of(vectors),
        .slope = wh_bits_of_real(wh_real_attr(a->call->attr, WH_AT_SLOPE), a->dtype),
        .factor = wh_bits_of_real(a->factor, a->dtype),
        .is_dot = a->is_dot,
        .has_shift = a->shift != NULL,
        .has_weight = wh_is_given(OPERAND(WEIGHT))};
}

/* The scores or, with `pulls`, the gradient in the weights that they become. */
static wh_tensor *score(const attention *a, bool pulls)
{
    enum { VECTOR_LANES = 8 };
    const wh_tensor *by_target = pulls ? OPERAND(G) : OPERAND(QUERY);
    const wh_tensor *by_source = pulls ? OPERAND(VALUE) : OPERAND(KEY);
    const int64_t width = wh_size(by_source, -1);
    const int vector =
        wh_vector_length(a->dtype, width, WH_BUFFERS(0, by_target, by_source, IF_GIVEN(WEIGHT)));
    wh_edge_arguments e = edge_arguments(a, width / vector);
    e.teams.ways = wh_bits_below(wh_min64(width / vector, vector > 1 ? VECTOR_LANES : WH_TEAM));
    if (pulls) {
        e.has_shift &= a->is_dot;
        e.is_dot = true;
        e.has_weight = false;
        e.factor = wh_bits_of_real(1, a->dtype);
    }
    const wh_pattern_plan *edges = wh_entries_on(a->device, a->pattern);
    wh_tensor *out = edges ? scratch(a, a->pattern->nnz, a->heads) : NULL;
    return out && !WH_RUN(a->device, WH_VARIANT(edge_scores, a->dtype, vector),
                          wh_threads_of(e.teams),
                          WH_BUFFERS(1, out, edges->rows, edges->cols, by_target, by_source,
                                     a->shift, IF_GIVEN(WEIGHT)),
                          e)
               ? out
               : NULL;
}

/* Sets `shift` and `shares`; for a backward pass also `slopes`, the gradient in the scores. */
static wh_status weigh_edges(attention *a)
{
    const int64_t edges = a->pattern->nnz;
    const int64_t columns = a->heads * a->width;
    if (IF_GIVEN(FEATURES)) {
        const int64_t features = OPERAND(FEATURES)->shape[1];
        if (!(a->shift = scratch(a, edges, columns)))
            return wh_failure();
        WH_TRY(multiply(a, matrix_of(a->shift, edges, columns, false),
                        matrix_of(OPERAND(FEATURES), edges, features, false),
                        matrix_of(OPERAND(FEATURE_WEIGHT), features, columns, false)));
    }
    if (!(a->shares = score(a, false)) ||
        (a->call->variant != WH_AT_RESULT && !(a->slopes = score(a, true))))
        return wh_failure();
    return wh_run_row_softmax(
        a->device, a->pattern,
        &(wh_row_softmax){a->shares, a->slopes, a->shares, a->slopes, IF_GIVEN(KEEP), true,
                          wh_real_attr(a->call->attr, WH_AT_KEPT_SCALE), a->factor});
}

/* Replaces `shift` with the gradient in it. */
static wh_status differentiate_shift(const attention *a)
{
    const wh_pattern_plan *edges = wh_entries_on(a->device, a->pattern);
    const wh_edge_arguments e = edge_arguments(a, a->width);
    return edges ? WH_RUN(a->device, WH_VARIANT(edge_shifts, a->dtype, 1), e.teams.lines * a->width,
                          WH_BUFFERS(1, a->shift, edges->rows, edges->cols, OPERAND(QUERY),
                                     OPERAND(KEY), IF_GIVEN(WEIGHT), a->slopes, a->shares,
                                     OPERAND(G)),
                          e)
                 : wh_failure();
}

/* The sums that give the gradient in the query or, with `of_key`, in the key. */
static wh_row_sums through_scores(const attention *a, bool of_key)
{
    return (wh_row_sums){.pattern = a->pattern,
                         .transposed = of_key,
                         .values = a->slopes,
                         .dense = of_key ? OPERAND(QUERY) : OPERAND(KEY),
                         .message = a->is_dot ? WH_DENSE_ROW : WH_SLOPE,
                         .slope = wh_real_attr(a->call->attr, WH_AT_SLOPE),
                         .own = of_key ? OPERAND(KEY) : OPERAND(QUERY),
                         .shift = a->is_dot && of_key ? NULL : a->shift,
                         .weight = IF_GIVEN(WEIGHT)};
}

/* Writes the first row of `out`. The query's gradient, which comes later, lends its memory. */
static wh_status differentiate_weight(const attention *a, wh_tensor *out)
{
    const int64_t columns = a->heads * a->width;
    wh_tensor first = matrix_of(out, 1, columns, false);
    if (!IF_GIVEN(WEIGHT))
        return wh_copy_on(a->device, &first, WH_AROUND(a->dtype, &(double){0}));
    wh_tensor *by_target = a->call->out[0];
    wh_row_sums sums = through_scores(a, false);
    sums.message = WH_LEAKY;
    sums.weight = NULL;
    WH_TRY(wh_sum_rows(a->device, by_target, &sums));
    return wh_column_sums_on(a->device, &first, by_target);
}

static wh_status differentiate(const attention *a)
{
    wh_tensor *const *out = a->call->out;
    const bool shared = a->call->attr[WH_AT_SHARED];
    const wh_row_sums of_query = through_scores(a, false);
    const wh_row_sums of_value = {
        .pattern = a->pattern, .transposed = true, .values = a->shares, .dense = OPERAND(G)};
    wh_row_sums of_key = through_scores(a, true);
    of_key.addend = shared ? out[1] : NULL;
    WH_TRY(differentiate_weight(a, out[3]));
    WH_TRY(wh_sum_rows(a->device, out[0], &of_query));
    WH_TRY(wh_sum_rows(a->device, out[shared ? 1 : 2], &of_value));
    WH_TRY(wh_sum_rows(a->device, out[1], &of_key));
    if (!a->shift)
        return WH_OK;
    const int64_t edges = a->pattern->nnz;
    const int64_t features = OPERAND(FEATURES)->shape[1];
    const int64_t columns = a->heads * a->width;
    wh_tensor rest = matrix_of(out[3], features, columns, false);
    rest.offset += columns;
    WH_TRY(differentiate_shift(a));
    return multiply(a, rest, matrix_of(OPERAND(FEATURES), edges, features, true),
                    matrix_of(a->shift, edges, columns, false));
}

wh_status wh_accel_attend(const wh_call *call)
{
    const wh_tensor *key = call->in[WH_AT_KEY];
    attention *a = &(attention){.call = call,
                                .device = call->place,
                                .pattern = call->in[WH_AT_PATTERN]->pattern,
                                .dtype = key->dtype,
                                .is_dot = call->attr[WH_AT_SCORE] == WH_SCORE_DOT,
                                .heads = wh_size(key, -2),
                                .width = wh_size(key, -1)};
    a->factor = a->is_dot ? 1 / sqrt((double)a->width) : 1;
    WH_TRY(weigh_edges(a));
    if (call->variant == WH_AT_RESULT)
        return wh_sum_rows(a->device, call->out[0],
                           &(wh_row_sums){.pattern = a->pattern,
                                          .values = a->shares,
                                          .dense = OPERAND(VALUE),
                                          .shift = a->is_dot ? a->shift : NULL,
                                          .addend = IF_GIVEN(BIAS)});
    if (call->variant == WH_AT_GRADIENTS || !a->shift)
        return differentiate(a);
    const int64_t edges = a->pattern->nnz;
    const int64_t features = call->out[0]->shape[1];
    const int64_t columns = a->heads * a->width;
    WH_TRY(differentiate_shift(a));
    return multiply(a, matrix_of(call->out[0], edges, features, false),
                    matrix_of(a->shift, edges, columns, false),
                    matrix_of(OPERAND(FEATURE_WEIGHT), features, columns, true));
}
