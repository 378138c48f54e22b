/* Recurrent cells, and their runs over time. Each gate has products of its own, so that every
 * elementwise step is on contiguous memory and no gradient is scattered into a wider tensor. The
 * exception is an LSTM, whose gates share one product and then one primitive. */
#include "engine/lazy.h"
#include "engine/program.h"
#include "ops/math/formula.h"

extern const wh_prim wh_prim_lstm_gates;

enum { MAX_GATES = 3, GRU_CANDIDATE = 2 };

/* A checked cell, cut into gates and widened. */
typedef struct {
    wh_cell_kind kind;
    int count;                    /* of the products: one for each gate, or one for all */
    int64_t span;                 /* the columns of a product */
    int64_t hidden, width;        /* of a gate, and of h */
    wh_tensor *input[MAX_GATES];  /* the products of x, with the biases that can join them */
    wh_tensor *weight[MAX_GATES]; /* [width, hidden] */
    wh_tensor *candidate_bias, *projection; /* or NULL */
} gates;

typedef struct {
    wh_tensor *h, *c;
} state;

static wh_status need_like_x(const wh_tensor *operand, const char *name, const wh_tensor *x)
{
    WH_TRY(wh_need_dense(operand, name));
    return wh_need_same_dtype(x, "inputs", operand, name);
}

static wh_status check_weights(const wh_cell *cell, const wh_tensor *x, const gates *g)
{
    int64_t rows = g->count * g->hidden;
    const struct {
        const wh_tensor *tensor;
        const char *name;
        int rank;
        int64_t shape[2];
    } wanted[] = {
        {cell->weight_hh, "weight_hh", 2, {rows, cell->weight_ho ? g->width : g->hidden}},
        {cell->weight_ih, "weight_ih", 2, {rows, wh_size(x, -1)}},
        {cell->bias_ih, "bias_ih", 1, {rows}},
        {cell->bias_hh, "bias_hh", 1, {rows}},
        {cell->weight_ho, "weight_ho", 2, {g->hidden, g->width}},
    };
    for (int i = 0; i < 5; i++) {
        const wh_tensor *w = wanted[i].tensor;
        if (!w)
            continue;
        WH_TRY(need_like_x(w, wanted[i].name, x));
        if (w->rank != wanted[i].rank || !wh_shapes_may_equal(w->rank, w->shape, wanted[i].shape))
            return wh_fail(WH_ERR_VALUE, "%s must have shape %s for inputs of shape %s, not %s",
                           wanted[i].name, wh_sizes_text(wanted[i].rank, wanted[i].shape).text,
                           WH_SHAPE(x), WH_SHAPE(w));
    }
    return WH_OK;
}

/* Checks a cell and its input, of `rank` axes, and sets the kind and the sizes of `g`. */
static wh_status check_cell(const wh_cell *cell, const wh_tensor *x, int rank, gates *g)
{
    if (!cell || cell->kind < WH_CELL_TANH || cell->kind > WH_CELL_LSTM)
        return wh_fail(WH_ERR_VALUE, "cell must be given, with a kind of wh_cell_kind");
    WH_TRY(wh_need_dense(x, "inputs"));
    WH_TRY(wh_need_dense(cell->weight_ih, "weight_ih"));
    WH_TRY(wh_need_dense(cell->weight_hh, "weight_hh"));
    if (wh_kind_of(x->dtype) != WH_KIND_FLOAT)
        return wh_fail(WH_ERR_TYPE, "inputs must be real floats, not %s", wh_dtype_name(x->dtype));
    if (x->rank != rank)
        return wh_fail(WH_ERR_VALUE, "inputs must have %d axes, not shape %s", rank, WH_SHAPE(x));
    if (cell->weight_ho && cell->kind != WH_CELL_LSTM)
        return wh_fail(WH_ERR_VALUE, "only an LSTM takes weight_ho");
    if (cell->weight_hh->rank != 2 || !wh_shape_is_known(cell->weight_hh))
        return wh_fail(WH_ERR_VALUE, "weight_hh must be a matrix of known sizes, not %s",
                       WH_SHAPE(cell->weight_hh));
    g->kind = cell->kind;
    g->count = cell->kind == WH_CELL_LSTM ? 4 : cell->kind == WH_CELL_GRU ? 3 : 1;
    g->hidden = cell->weight_hh->shape[0] / g->count;
    g->width = cell->weight_hh->shape[1];
    if (g->width > g->hidden)
        return wh_fail(WH_ERR_VALUE, "weight_hh of shape %s is wider than each of its %d gates",
                       WH_SHAPE(cell->weight_hh), g->count);
    return check_weights(cell, x, g);
}

static wh_tensor *rows_of_gate(const gates *g, wh_tensor *w, int gate)
{
    return wh_widen(wh_narrow(w, 0, gate * g->span, (gate + 1) * g->span));
}

static wh_status split_gates(const wh_cell *cell, wh_tensor *x, gates *g)
{
    if (!(x = wh_widen(x)))
        return wh_failure();
    bool joined = g->kind == WH_CELL_LSTM;
    g->span = joined ? g->count * g->hidden : g->hidden;
    g->count = joined ? 1 : g->count;
    for (int k = 0; k < g->count; k++) {
        wh_tensor *bias = cell->bias_hh ? rows_of_gate(g, cell->bias_hh, k) : NULL;
        if (cell->bias_hh && !bias)
            return wh_failure();
        if (g->kind == WH_CELL_GRU && k == GRU_CANDIDATE) {
            g->candidate_bias = bias;
            bias = NULL;
        }
        if (cell->bias_ih) {
            wh_tensor *own = rows_of_gate(g, cell->bias_ih, k);
            if (!(bias = bias ? ADD(own, bias) : own))
                return wh_failure();
        }
        wh_scope scope = wh_scope_begin();
        wh_tensor *product = wh_matmul(x, wh_matrix_transpose(rows_of_gate(g, cell->weight_ih, k)));
        g->input[k] = wh_scope_end(scope, bias ? ADD(product, bias) : product);
        g->weight[k] = wh_matrix_transpose(rows_of_gate(g, cell->weight_hh, k));
        if (!g->input[k] || !g->weight[k])
            return wh_failure();
    }
    g->projection = cell->weight_ho ? wh_widen(cell->weight_ho) : NULL;
    return cell->weight_ho && !g->projection ? wh_failure() : WH_OK;
}

/* `given`, or zeros, in the shape of `like`. */
static wh_tensor *initial(wh_tensor *given, const char *name, wh_tensor *like, const wh_tensor *x)
{
    if (!like || (given && need_like_x(given, name, x)))
        return NULL;
    if (given && !wh_broadcasts_to(given, like->rank, like->shape))
        return wh_fail_null(WH_ERR_VALUE, "%s must have shape %s, not %s", name, WH_SHAPE(like),
                            WH_SHAPE(given));
    return given ? wh_broadcast_like(wh_widen(given), like) : wh_zeros_view(like, like->dtype);
}

/* Completes the state that the caller gave. `gate` has the shape of one step's product. */
static wh_status start(const gates *g, wh_tensor *gate, const wh_tensor *x, state *s)
{
    if (s->c && g->kind != WH_CELL_LSTM)
        return wh_fail(WH_ERR_VALUE, "only an LSTM takes the state c");
    s->h = initial(s->h, "the state h", wh_narrow(gate, 1, 0, g->width), x);
    if (s->h && g->kind == WH_CELL_LSTM)
        s->c = initial(s->c, "the state c", wh_narrow(gate, 1, 0, g->hidden), x);
    return s->h && (s->c || g->kind != WH_CELL_LSTM) ? WH_OK : wh_failure();
}

/* In these, `a` are the gates' products of x, and `b` those of h. */
static wh_tensor *opened(wh_tensor *const *a, wh_tensor *const *b, int gate)
{
    return WH_MAP(sigmoid, ADD(a[gate], b[gate]));
}

static wh_tensor *gru_state(const gates *g, wh_tensor *const *a, wh_tensor *const *b, wh_tensor *h)
{
    wh_tensor *recalled = g->candidate_bias ? ADD(b[2], g->candidate_bias) : b[2];
    wh_tensor *candidate = WH_MAP(tanh, ADD(a[2], MUL(opened(a, b, 0), recalled)));
    wh_tensor *change = WH_MAP(subtract, h, candidate);
    return ADD(MUL(change, opened(a, b, 1)), candidate);
}

static wh_tensor *fused_state(const gates *g, wh_tensor *const *a, wh_tensor *const *b,
                              wh_tensor *h)
{
    WH_RETURN_FUSED(a[0], g->kind == WH_CELL_GRU    ? gru_state(g, a, b, h)
                          : g->kind == WH_CELL_TANH ? WH_MAP(tanh, ADD(a[0], b[0]))
                                                    : WH_MAP(relu, ADD(a[0], b[0])));
}

static wh_status advance(const gates *g, wh_tensor *const *a, state *s)
{
    wh_tensor *b[MAX_GATES] = {0};
    for (int k = 0; k < g->count; k++)
        if (!(b[k] = wh_matmul(s->h, g->weight[k])))
            return wh_failure();
    if (g->kind == WH_CELL_LSTM) {
        wh_tensor *both = WH_MAP(lstm_gates, a[0], b[0], s->c);
        s->c = wh_item_at(both, 1);
        s->h = s->c ? wh_item_at(both, 0) : NULL;
    } else {
        s->h = fused_state(g, a, b, s->h);
    }
    s->h = g->projection ? wh_matmul(s->h, g->projection) : s->h;
    return s->h ? WH_OK : wh_failure();
}

static wh_status give_state(state s, wh_dtype dtype, wh_tensor **results)
{
    /* An LSTM's two are views of one tensor, which a write to either would disturb. */
    results[0] = s.c ? wh_cast(s.h, dtype) : wh_as_dtype(s.h, dtype);
    results[1] = s.c ? wh_cast(s.c, dtype) : NULL;
    return results[0] && (results[1] || !s.c) ? WH_OK : wh_failure();
}

static wh_status rnn_cell(const wh_cell *cell, wh_tensor *x, state s, wh_tensor **results)
{
    gates g = {0};
    WH_TRY(check_cell(cell, x, 2, &g));
    WH_TRY(split_gates(cell, x, &g));
    WH_TRY(start(&g, g.input[0], x, &s));
    WH_TRY(advance(&g, g.input, &s));
    return give_state(s, x->dtype, results);
}

wh_status wh_rnn_cell(const wh_cell *cell, wh_tensor *x, wh_tensor *h, wh_tensor *c,
                      wh_tensor *results[2])
{
    WH_OPERATION_INTO("rnn_cell", 2, results, rnn_cell(cell, x, (state){h, c}, results));
}

/* Puts the `count` steps of `x` in every MAX_GATES-th item of `steps`. In a program a slice's
 * gradient is as large as what it was cut from, so there the steps are cut from halves of halves.
 */
static wh_status unstack(wh_tensor *x, int64_t count, wh_tensor **steps)
{
    if (count > 3 && wh_current_program()) {
        int64_t half = count / 2;
        WH_TRY(unstack(wh_narrow(x, 0, 0, half), half, steps));
        return unstack(wh_narrow(x, 0, half, count), count - half, steps + half * MAX_GATES);
    }
    for (int64_t t = 0; t < count; t++)
        if (!(steps[t * MAX_GATES] = wh_item_at(x, t)))
            return wh_failure();
    return WH_OK;
}

/* Whether each step of time-major `x` is within its sequence: [steps, batch, 1]. */
static wh_tensor *valid_steps(wh_tensor *x, wh_tensor *lengths)
{
    if (!x || wh_need_index(lengths, 1, "sequence_length"))
        return NULL;
    if (!wh_may_equal(lengths->shape[0], x->shape[1]))
        return wh_fail_null(WH_ERR_VALUE, "sequence_length must have shape %s, the batch's, not %s",
                            wh_sizes_text(1, x->shape + 1).text, WH_SHAPE(lengths));
    wh_tensor *times = wh_iota(wh_scalar_int(x->shape[0]), x);
    return WH_MAP(less_than, wh_insert_axes(times, WH_AXIS(1) | WH_AXIS(2)),
                  wh_unsqueeze(lengths, 1));
}

/* Moves the state on in the rows that are `valid`, or in all. Its scope frees the step's gates. */
static wh_status take_step(const gates *g, wh_tensor *const *a, wh_tensor *valid, state *s,
                           wh_tensor **output)
{
    wh_scope scope = wh_scope_begin();
    state next = *s;
    wh_status status = advance(g, a, &next);
    wh_tensor *kept[] = {next.h, next.c, NULL};
    if (valid && status == WH_OK) {
        kept[1] = s->c ? WH_MAP(where, valid, next.c, s->c) : NULL;
        kept[2] = WH_MAP(where, valid, next.h, s->h);
        status = kept[2] && (kept[1] || !s->c) ? WH_OK : wh_failure();
    }
    WH_TRY(wh_leave_with(scope, status, 3, kept));
    *output = kept[0];
    *s = (state){kept[valid ? 2 : 0], kept[1]};
    return WH_OK;
}

/* Runs the steps, of which there are some, and stacks their outputs along `axis`. */
static wh_tensor *scan(const gates *g, wh_tensor *valid, bool reverse, int axis, state *s)
{
    int64_t count = g->input[0]->shape[0];
    wh_tensor **inputs = wh_scratch(count, MAX_GATES * sizeof(wh_tensor *));
    wh_tensor **outputs = wh_scratch(count, sizeof(wh_tensor *));
    if (!inputs || !outputs)
        return NULL;
    for (int k = 0; k < g->count; k++)
        if (unstack(g->input[k], count, inputs + k))
            return NULL;
    for (int64_t i = 0; i < count; i++) {
        int64_t t = reverse ? count - 1 - i : i;
        wh_tensor *rows = valid ? wh_item_at(valid, t) : NULL;
        if ((valid && !rows) || take_step(g, inputs + t * MAX_GATES, rows, s, outputs + t))
            return NULL;
    }
    return wh_stack((int)count, outputs, axis);
}

static wh_status rnn(const wh_cell *cell, wh_tensor *x, state s, const wh_rnn_options *options,
                     wh_tensor **results)
{
    gates g = {0};
    WH_TRY(check_cell(cell, x, 3, &g));
    int axis = !options->time_major;
    if (x->shape[axis] < 0)
        return wh_fail(WH_ERR_VALUE,
                       "a program must know the number of steps, but axis %d of inputs of shape %s "
                       "is unknown; pad to a fixed length and give sequence_length",
                       axis, WH_SHAPE(x));
    if (x->shape[axis] > INT32_MAX)
        return wh_fail(WH_ERR_VALUE, "inputs of shape %s have too many steps", WH_SHAPE(x));
    wh_tensor *steps = wh_move_axis(x, axis, 0);
    wh_tensor *valid = options->lengths ? valid_steps(steps, options->lengths) : NULL;
    bool clears = options->lengths && options->zero_padding;
    if (options->lengths && !valid)
        return wh_failure();
    /* One contiguous copy serves all the gates. */
    steps = clears ? WH_MAP(where, valid, steps, wh_scalar_int(0)) : axis ? wh_clone(steps) : steps;
    WH_TRY(split_gates(cell, steps, &g));
    for (int k = 0; k < g.count; k++) /* so that no step transposes them again */
        if (!(g.weight[k] = wh_clone(g.weight[k])))
            return wh_failure();
    wh_tensor *gate = wh_zeros_view(g.input[0], g.input[0]->dtype);
    bool empty = x->shape[axis] == 0;
    WH_TRY(start(&g, empty ? wh_sum(gate, 1, (int64_t[]){0}, false) : wh_item_at(gate, 0), x, &s));
    wh_tensor *y = empty ? wh_move_axis(wh_narrow(g.input[0], 2, 0, g.width), 0, axis)
                         : scan(&g, valid, options->reverse, axis, &s);
    y = clears ? WH_MAP(where, wh_move_axis(valid, 0, axis), y, wh_scalar_int(0)) : y;
    if (!(results[0] = wh_as_dtype(y, x->dtype)))
        return wh_failure();
    if (empty && (!(s.h = wh_clone(s.h)) || (s.c && !(s.c = wh_clone(s.c)))))
        return wh_failure();
    return give_state(s, x->dtype, results + 1);
}

wh_status wh_rnn(const wh_cell *cell, wh_tensor *x, wh_tensor *h, wh_tensor *c,
                 const wh_rnn_options *options, wh_tensor *results[3])
{
    static const wh_rnn_options plain;
    WH_OPERATION_INTO("rnn", 3, results,
                      rnn(cell, x, (state){h, c}, options ? options : &plain, results));
}
