/* Message passing.
 *
 * One primitive combines two operands for each edge and reduces into a third. Each of the three is
 * addressed by an index tensor, or has a row for each edge. It works through the edges in blocks
 * that stay in cache, so no tensor of edges by features is ever made. It is linear in each operand,
 * so its gradients are itself with the roles changed. Those of a maximum also carry a gate: the
 * message's own operands and result, which select the winning edges. On the CPU, what amounts to a
 * sparse product runs as one; see edge_products.c. */
#include "ops/geometric/message_passing.h"

#include "engine/blocked_scatter.h"
#include "ops/graph/graph.h"

#include <math.h>

enum { LINEAR, EXTREME, MEAN };
enum { INDICES = 0xaaa }; /* every second operand */

extern const wh_prim wh_prim_propagate, wh_prim_propagate_extreme, wh_prim_propagate_mean;

static wh_tensor *apply_sides(const wh_prim *prim, const side *sides, int64_t op, wh_combiner how,
                              int64_t gate_op)
{
    wh_tensor *in[2 * ROLES];
    int count = 0;
    int64_t by_edge = 0;
    for (int role = 0; role < (gate_op == NO_GATE ? GATE_A : ROLES); role++) {
        in[count++] = sides[role].tensor;
        in[count++] = sides[role].index;
        by_edge |= (int64_t)sides[role].by_edge << role;
    }
    return wh_apply(&(wh_op){prim, in, count, WH_ATTR(op, how, by_edge, gate_op)});
}

static wh_tensor *propagate(const side *sides, int64_t op, wh_combiner how, int64_t gate_op)
{
    return apply_sides(how == WH_SUM ? &wh_prim_propagate : &wh_prim_propagate_extreme, sides, op,
                       how, gate_op);
}

static wh_status infer_propagate(wh_call *call)
{
    const int64_t *attr = call->attr;
    if (call->in_count != 2 * (attr[GATE_OP] == NO_GATE ? GATE_A : ROLES) ||
        (uint64_t)attr[OP] > COPY || (uint64_t)attr[GATE_OP] > NO_GATE ||
        (uint64_t)attr[HOW] > WH_MIN || (attr[HOW] == WH_SUM) != (call->variant != EXTREME))
        return wh_fail(WH_ERR_VALUE, "the message or its reduction is unknown");
    if (attr[HOW] != WH_SUM)
        WH_TRY(wh_need_order(call->in[0]));
    for (int role = 0; role < call->in_count / 2; role++) {
        side s = side_of(call, role);
        WH_TRY(wh_need_index(s.index, 1, "an index"));
        int64_t edges = call->in[1]->shape[0];
        if (!wh_may_equal(s.index->shape[0], edges))
            return wh_fail(WH_ERR_VALUE,
                           "src_index and dst_index must have one shape, not %s and %s",
                           WH_SHAPE(s.index), WH_SHAPE(call->in[1]));
        if (s.tensor->rank != call->in[0]->rank || s.tensor->rank == 0 ||
            (s.by_edge && !wh_may_equal(s.tensor->shape[0], edges)))
            return wh_fail(WH_ERR_VALUE, "shape %s does not have a row for each of the edges %s",
                           WH_SHAPE(s.tensor), WH_SHAPE(s.index));
    }
    if (call->variant == MEAN &&
        (side_of(call, OUT).by_edge || wh_kind_of(call->in[0]->dtype) != WH_KIND_FLOAT))
        return wh_fail(WH_ERR_VALUE, "a mean of messages must be real, with a row for each node");
    if (call->variant == MEAN)
        wh_tensor_set_shape(call->out[1], WH_INT64, 1, call->in[0]->shape);
    return wh_infer_same(call);
}

static wh_tensor *rows_of(side s, int64_t begin, int64_t end)
{
    wh_tensor *rows = s.by_edge ? wh_narrow(s.tensor, 0, begin, end)
                                : wh_take(s.tensor, wh_narrow(s.index, 0, begin, end), WH_ROWS);
    return wh_as_dtype(rows, wh_compute_dtype(wh_dtype_of(s.tensor)));
}

static wh_tensor *message(const side *pair, int64_t op, int64_t begin, int64_t end)
{
    static const wh_prim *const prims[] = {&wh_prim_add, &wh_prim_subtract, &wh_prim_multiply,
                                           &wh_prim_divide};
    wh_tensor *a = rows_of(pair[0], begin, end);
    if (op == COPY)
        return a;
    wh_tensor *b = rows_of(pair[1], begin, end);
    if (op == WH_MESSAGE_DIVIDE && wh_dtype_of(a) == WH_INT64)
        return WH_MAP(multiply, WH_MAP(sign, b), wh_divide_by_counts(a, WH_MAP(abs, b)));
    return wh_apply(&(wh_op){prims[op], WH_IN(a, b), WH_NO_ATTR});
}

/* Combines the messages of edges [begin, end) into `out`. With `apart`, they are summed from zero
 * first, so that rounding errors do not build up from block to block. */
static wh_status propagate_block(const wh_call *call, const side *sides, wh_tensor *out,
                                 int64_t begin, int64_t end, bool apart)
{
    wh_tensor *messages = message(sides + A, call->attr[OP], begin, end);
    if (call->attr[GATE_OP] != NO_GATE) {
        wh_tensor *sent = wh_as_dtype(message(sides + GATE_A, call->attr[GATE_OP], begin, end),
                                      wh_dtype_of(sides[GATE_RESULT].tensor));
        messages = WH_MAP(where, WH_MAP(equal, sent, rows_of(sides[GATE_RESULT], begin, end)),
                          messages, wh_scalar_int(0));
    }
    wh_tensor *index = wh_narrow(sides[OUT].index, 0, begin, end);
    wh_tensor *block = wh_addressed_like(out, index, WH_ROWS);
    messages = wh_sum_like(wh_broadcast_like(messages, wh_broadcast_with(messages, block)), block);
    if (sides[OUT].by_edge)
        return wh_assign(wh_narrow(out, 0, begin, end), messages);
    messages = wh_as_dtype(messages, out->dtype);
    if (apart)
        return wh_assign(
            out, WH_MAP(add, out,
                        wh_put(wh_zeros_view(out, out->dtype), index, messages, WH_ROWS, WH_SUM)));
    return wh_put_in_place(out, index, messages, WH_ROWS, (wh_combiner)call->attr[HOW]);
}

static wh_status propagate_blocks(const wh_call *call, const side *sides, wh_tensor *out,
                                  int64_t width)
{
    const int64_t edges = call->in[1]->shape[0];
    bool sums = call->attr[HOW] == WH_SUM && !sides[OUT].by_edge;
    wh_blocked_scatter blocks;
    wh_status status = wh_begin_blocks(&blocks, call->place, out, sides[OUT].index, width, sums);
    for (int64_t begin = 0; status == WH_OK && begin < edges; begin += blocks.length) {
        int64_t end = wh_min64(begin + blocks.length, edges);
        wh_scope scope = wh_scope_begin();
        status = wh_leave(scope,
                          propagate_block(call, sides, out, begin, end, blocks.apart && begin > 0));
        status = status ? status : wh_end_block(&blocks, end);
    }
    return wh_end_blocks(&blocks, status);
}

static wh_status infer_scatter_rows(wh_call *call)
{
    call->variant = (int)call->attr[WH_INDEX_ATTRS];
    return wh_infer_same(call);
}

/* A scatter by rows, whose fourth operand, if any, picks the source's row for each index. Its last
 * attribute is the wh_combiner. */
WH_PRIVATE_PRIMITIVE(scatter_rows, .inputs = WH_ANY, .attrs = WH_INDEX_ATTRS + 1, .uniform = WH_0,
                     .infer = infer_scatter_rows, .kernel = WH_KERNEL_scatter);

/* Whether whole rows of A are copied to rows of the result, which a single scatter can do. */
static bool is_row_copy(const wh_call *call, const side *sides)
{
    const wh_tensor *x = sides[A].tensor;
    const wh_tensor *out = call->out[0];
    return x && call->attr[OP] == COPY && call->attr[GATE_OP] == NO_GATE && !sides[OUT].by_edge &&
           wh_compute_dtype(x->dtype) == wh_compute_dtype(out->dtype) && wh_elements(x) > 0 &&
           memcmp(x->shape + 1, out->shape + 1, (size_t)(x->rank - 1) * sizeof(int64_t)) == 0;
}

/* Zeros; but for a maximum or minimum, the rows that an edge reaches start at -inf or inf. */
static wh_tensor *starting_rows(const wh_call *call, side out, wh_dtype dtype)
{
    wh_tensor *zeros =
        wh_broadcast(wh_as_dtype(wh_scalar_int(0), dtype), call->out[0]->rank, call->out[0]->shape);
    if (call->attr[HOW] == WH_SUM)
        return zeros;
    return wh_put(zeros, out.index,
                  wh_as_dtype(wh_scalar(call->attr[HOW] == WH_MAX ? -INFINITY : INFINITY), dtype),
                  WH_ROWS, WH_REPLACE);
}

static wh_tensor *compose_propagate(const wh_call *call)
{
    side sides[ROLES] = {{NULL, NULL, false}};
    int64_t width = 1;
    for (int role = 0; role < call->in_count / 2; role++) {
        sides[role] = side_of(call, role);
        if (!wh_is_contiguous(sides[role].index) &&
            !(sides[role].index = wh_clone(sides[role].index)))
            return NULL;
        width = wh_max64(width, wh_extent(sides[role].tensor, 1, sides[role].tensor->rank));
    }
    const wh_tensor *like = call->out[0];
    wh_dtype dtype = sides[OUT].by_edge ? like->dtype : wh_compute_dtype(like->dtype);
    wh_tensor *out = starting_rows(call, sides[OUT], dtype);
    if (is_row_copy(call, sides)) {
        wh_tensor *in[] = {out, sides[OUT].index, wh_as_dtype(sides[A].tensor, dtype),
                           sides[A].index};
        return wh_as_dtype(WH_APPLY(scatter_rows, in, 4 - sides[A].by_edge,
                                    WH_ATTR(0, false, false, call->attr[HOW])),
                           like->dtype);
    }
    out = call->attr[HOW] == WH_SUM ? wh_clone(out) : out;
    return !out || propagate_blocks(call, sides, out, width) ? NULL : wh_as_dtype(out, like->dtype);
}

/* Gives `x` a feature axis if it has none, and then `rank` axes, adding them after the first. */
static wh_tensor *with_features(wh_tensor *x, int rank)
{
    return !x || x->rank == rank ? x : wh_insert_axes(x, (1 << (rank - x->rank + 1)) - 2);
}

/* How many edges reach each row of `sums`. */
static wh_tensor *count_edges(wh_tensor *sums, wh_tensor *index)
{
    wh_tensor *one = wh_as_dtype(wh_scalar_int(1), WH_INT64);
    return wh_put(wh_zero_rows(wh_unsqueeze(one, 0), wh_axes_size(sums, WH_AXIS(0))), index, one,
                  WH_ROWS, WH_SUM);
}

static wh_tensor *averaged(wh_tensor *sums, wh_tensor *counts)
{
    counts = WH_MAP(maximum, counts, wh_scalar_int(1));
    return sums ? wh_divide_by_counts(sums, with_features(counts, sums->rank)) : NULL;
}

static wh_tensor *compose_mean(const wh_call *call)
{
    wh_tensor *sums = compose_propagate(call);
    wh_tensor *counts = sums ? count_edges(sums, call->in[1]) : NULL;
    if (counts)
        wh_tensor_share(call->out[1], counts);
    return averaged(sums, counts);
}

static wh_tensor *compose_any(const wh_call *call)
{
    return call->variant == MEAN ? compose_mean(call) : compose_propagate(call);
}

/* An index out of range is left to the composition, which reports it. */
static wh_status run_on_matrix(const wh_call *call)
{
    wh_scope scope = wh_scope_begin();
    bool recording = wh_set_grad_enabled(false);
    wh_tensor *result = NULL;
    wh_status status = wh_edge_product(call, call->variant == MEAN, &result);
    if (status == WH_OK && !result && !(result = compose_any(call)))
        status = wh_failure();
    if (status == WH_OK)
        wh_tensor_share(call->out[0], result);
    wh_set_grad_enabled(recording);
    return wh_leave(scope, status);
}

static wh_tensor *propagate_grad(const wh_call *call, wh_tensor *g, int arg)
{
    int role = arg / 2;
    int64_t op = call->attr[OP];
    int64_t gate_op = call->attr[GATE_OP];
    side sides[ROLES] = {side_of(call, role), side_of(call, OUT), side_of(call, A + B - role)};
    for (int gate = GATE_A; gate_op != NO_GATE && gate < ROLES; gate++)
        sides[gate] = side_of(call, gate);
    if (call->attr[HOW] != WH_SUM) {
        gate_op = op;
        sides[GATE_A] = side_of(call, A);
        sides[GATE_B] = side_of(call, B);
        sides[GATE_RESULT] = (side){call->out[0], sides[A].index, false};
    }
    /* A quotient of integers is a step function. */
    if (op == WH_MESSAGE_DIVIDE && wh_kind_of(g->dtype) < WH_KIND_FLOAT)
        return wh_zeros_view(call->in[arg], g->dtype);
    sides[A].tensor = g;
    bool scales = op == WH_MESSAGE_MULTIPLY || op == WH_MESSAGE_DIVIDE;
    sides[B] =
        scales ? (side){wh_conjugate(sides[B].tensor), sides[B].index, sides[B].by_edge} : sides[A];
    wh_tensor *sum =
        propagate(sides, scales ? (role == A ? op : WH_MESSAGE_MULTIPLY) : COPY, WH_SUM, gate_op);
    if (role == B && op == WH_MESSAGE_DIVIDE) {
        wh_tensor *divisor = wh_conjugate(call->in[arg]);
        /* Avoids 0 / 0 in a row that no edge reads. */
        divisor = WH_MAP(where, WH_MAP(logical_or, sum, divisor), divisor, wh_scalar_int(1));
        return WH_MAP(neg, WH_MAP(divide, WH_MAP(divide, sum, divisor), divisor));
    }
    return role == B && op == WH_MESSAGE_SUBTRACT ? WH_MAP(neg, sum) : sum;
}

/* The gradient of a mean of plain rows. A weight for each edge spares a pass over `g`. */
static wh_tensor *shared_out(const wh_call *call, wh_tensor *g)
{
    side out = side_of(call, OUT);
    wh_tensor *shares = averaged(
        wh_as_dtype(wh_broadcast_like(wh_scalar(1), call->out[1]), g->dtype), call->out[1]);
    side sides[] = {side_of(call, A),
                    {g, out.index, false},
                    {with_features(wh_take(shares, out.index, WH_ROWS), g->rank), out.index, true}};
    return propagate(sides, WH_MESSAGE_MULTIPLY, WH_SUM, NO_GATE);
}

/* A copy never reads B, which so gets no gradient. */
static wh_status propagate_grads(const wh_call *call, wh_tensor *g, unsigned needed,
                                 wh_tensor **grads)
{
    enum { WIDE = 32 };
    const bool copies = call->attr[OP] == COPY;
    const bool shares = copies && call->variant == MEAN && call->attr[GATE_OP] == NO_GATE &&
                        g->rank > 1 && wh_size(g, -1) >= WIDE;
    g = call->variant == MEAN && !shares ? averaged(g, call->out[1]) : g;
    for (int arg = 2 * A; g && arg <= 2 * (copies ? A : B); arg += 2) {
        if (!wh_in_set(needed, arg))
            continue;
        grads[arg] = shares ? shared_out(call, g) : propagate_grad(call, g, arg);
        if (!grads[arg])
            return wh_failure();
    }
    return g ? WH_OK : wh_failure();
}

/* The messages that tie for a maximum or a minimum divide its gradient among them. */
static wh_status shared_grads(const wh_call *call, wh_tensor *g, unsigned needed, wh_tensor **grads)
{
    side out = side_of(call, OUT);
    side ones = {wh_broadcast_like(wh_as_dtype(wh_scalar(1), wh_compute_dtype(g->dtype)), g),
                 out.index, out.by_edge};
    side result = {call->out[0], out.index, out.by_edge};
    side sides[] = {ones, ones, ones, side_of(call, A), side_of(call, B), result};
    wh_tensor *ties =
        WH_MAP(maximum, propagate(sides, COPY, WH_SUM, call->attr[OP]), wh_scalar_int(1));
    g = wh_as_dtype(WH_MAP(divide, g, ties), g->dtype);
    return g ? propagate_grads(call, g, needed, grads) : wh_failure();
}

/* Only a maximum or a minimum keeps its result, so a sum's may be changed in place. */
#define PROPAGATE(id, which, saved, extra, rule)                                                   \
    WH_PRIMITIVE(id, .inputs = WH_ANY, .attrs = ATTRS, .meta = WH_0, .strided = INDICES,           \
                 .variant = (which), .infer = infer_propagate, .host = run_on_matrix,              \
                 .accepts = wh_is_edge_product, .compose = compose_any, .grads = WH_2 | WH_4,      \
                 .saves = {0, 0, (saved)}, .extra_outputs = (extra), .all_grads = (rule))
/* Saved: `propagate`, `propagate_extreme` | pairs of a tensor and an index: like, a, b, and with
 * a gate its a, b and result | operation (0 to 3 for + - * /, 4 copy), reduction (0 sum; for
 * `propagate_extreme`, 1 max or 2 min), mask of the pairs with a row for each edge, the gate's
 * operation (5 for none) | each edge's message reduced into its row */
PROPAGATE(propagate, LINEAR, WH_ALL, 0, propagate_grads);
PROPAGATE(propagate_extreme, EXTREME, WH_ALL | WH_OUT, 0, propagate_grads);
/* Saved: `propagate_shared_extreme` | as `propagate` | as `propagate` | as `propagate_extreme`, but
 * tied messages share the gradient, and do not each get all of it */
PROPAGATE(propagate_shared_extreme, EXTREME, WH_ALL | WH_OUT, 0, shared_grads);
/* Saved: `propagate_mean` | as `propagate` | as `propagate` | the mean of the messages that reach
 * each row, or 0; their number */
PROPAGATE(propagate_mean, MEAN, WH_ALL | WH_OUT_1, 1, propagate_grads);

/* Zeros with `rows` rows and the broadcast features of the two operands, which get one rank. */
static wh_tensor *align_features(side *sides, wh_tensor *rows, wh_message_op op)
{
    wh_tensor *x = sides[A].tensor;
    wh_tensor *y = sides[B].tensor;
    if (wh_need_dense(x, "x") || wh_need_dense(y, "y") || wh_need_same_dtype(x, "x", y, "y"))
        return NULL;
    if (x->rank == 0 || y->rank == 0 || (unsigned)op > WH_MESSAGE_DIVIDE)
        return wh_fail_null(
            WH_ERR_VALUE,
            "x of shape %s and y of shape %s must have rows, and message_op %d must exist",
            WH_SHAPE(x), WH_SHAPE(y), (int)op);
    int rank = (int)wh_max64(2, wh_max64(x->rank, y->rank));
    sides[A].tensor = with_features(x, rank);
    sides[B].tensor = with_features(y, rank);
    return wh_broadcast_with(wh_zero_rows(sides[A].tensor, rows),
                             wh_zero_rows(sides[B].tensor, rows));
}

static wh_tensor *receive(side *sides, int64_t op, wh_scatter_mode mode)
{
    if (mode == WH_SCATTER_ASSIGN || mode == WH_SCATTER_MULTIPLY || (unsigned)mode > WH_SCATTER_MIN)
        return wh_fail_null(WH_ERR_VALUE,
                            "reduce_op must be a sum, mean, maximum or minimum, not mode %d",
                            (int)mode);
    wh_tensor *like = sides[OUT].tensor;
    if (like && mode == WH_SCATTER_MEAN)
        sides[OUT].tensor = wh_zeros_view(like, wh_compute_dtype(like->dtype));
    if (like && mode == WH_SCATTER_MEAN && wh_kind_of(like->dtype) == WH_KIND_FLOAT)
        return wh_as_dtype(apply_sides(&wh_prim_propagate_mean, sides, op, WH_SUM, NO_GATE),
                           like->dtype);
    wh_tensor *out = propagate(
        sides, op, mode >= WH_SCATTER_MAX ? (wh_combiner)(WH_MAX + mode - WH_SCATTER_MAX) : WH_SUM,
        NO_GATE);
    if (!out || mode != WH_SCATTER_MEAN)
        return out;
    return wh_as_dtype(averaged(out, count_edges(out, sides[OUT].index)), wh_dtype_of(like));
}

static wh_tensor *result_rows(wh_tensor *x, wh_tensor *out_size)
{
    if (wh_need_dense(x, "x") || (out_size && wh_need_one_element(out_size, "out_size")))
        return NULL;
    if (!out_size || (out_size->storage && out_size->flags & WH_IS_NUMBER))
        return out_size && wh_first_double(out_size) > 0 ? out_size : wh_axes_size(x, WH_AXIS(0));
    out_size = wh_reshape(out_size, 0, NULL);
    return WH_MAP(where_positive, out_size, out_size, wh_axes_size(x, WH_AXIS(0)));
}

static wh_tensor *send_u_recv(wh_tensor *x, wh_tensor *src, wh_tensor *dst, wh_scatter_mode mode,
                              wh_tensor *out_size)
{
    side from = {x, wh_index_vector(src, "src_index"), false};
    side sides[] = {
        {wh_zero_rows(x, result_rows(x, out_size)), wh_index_vector(dst, "dst_index"), false},
        from,
        from};
    return receive(sides, COPY, mode);
}

wh_tensor *wh_send_u_recv(wh_tensor *x, wh_tensor *src_index, wh_tensor *dst_index,
                          wh_scatter_mode mode, wh_tensor *out_size)
{
    WH_OPERATION("send_u_recv", send_u_recv(x, src_index, dst_index, mode, out_size));
}

static wh_tensor *send_ue_recv(wh_tensor *x, wh_tensor *y, wh_tensor *src, wh_tensor *dst,
                               wh_message_op op, wh_scatter_mode mode, wh_tensor *out_size)
{
    src = wh_index_vector(src, "src_index");
    side sides[] = {
        {NULL, wh_index_vector(dst, "dst_index"), false}, {x, src, false}, {y, src, true}};
    sides[OUT].tensor = align_features(sides, result_rows(x, out_size), op);
    return receive(sides, op, mode);
}

wh_tensor *wh_send_ue_recv(wh_tensor *x, wh_tensor *y, wh_tensor *src_index, wh_tensor *dst_index,
                           wh_message_op op, wh_scatter_mode mode, wh_tensor *out_size)
{
    WH_OPERATION("send_ue_recv", send_ue_recv(x, y, src_index, dst_index, op, mode, out_size));
}

static wh_tensor *send_uv(wh_tensor *x, wh_tensor *y, wh_tensor *src, wh_tensor *dst,
                          wh_message_op op)
{
    side sides[] = {{NULL, src, true}, {x, src, false}, {y, dst, false}};
    sides[OUT].tensor = align_features(sides, wh_axes_size(src, WH_AXIS(0)), op);
    return receive(sides, op, WH_SCATTER_ADD);
}

wh_tensor *wh_send_uv(wh_tensor *x, wh_tensor *y, wh_tensor *src_index, wh_tensor *dst_index,
                      wh_message_op op)
{
    WH_OPERATION("send_uv", send_uv(x, y, wh_index_vector(src_index, "src_index"),
                                    wh_index_vector(dst_index, "dst_index"), op));
}

/* As `receive`, but ties share the gradient. */
static wh_tensor *receive_shared(side *sides, int64_t op, wh_scatter_mode mode)
{
    if (mode != WH_SCATTER_MAX && mode != WH_SCATTER_MIN)
        return receive(sides, op, mode);
    return apply_sides(&wh_prim_propagate_shared_extreme, sides, op,
                       mode == WH_SCATTER_MAX ? WH_MAX : WH_MIN, NO_GATE);
}

static wh_tensor *send_rows(wh_tensor *x, wh_tensor *weights, wh_tensor *src, wh_tensor *dst,
                            wh_scatter_mode mode, wh_tensor *size)
{
    if (wh_need_dense(x, "x") || wh_need_one_element(size, "size"))
        return NULL;
    size = wh_reshape(size, 0, NULL);
    side from = {x, wh_index_vector(src, "src_index"), false};
    side sides[] = {{NULL, wh_index_vector(dst, "dst_index"), false},
                    from,
                    weights ? (side){weights, from.index, true} : from};
    sides[OUT].tensor =
        weights ? align_features(sides, size, WH_MESSAGE_MULTIPLY) : wh_zero_rows(x, size);
    return receive_shared(sides, weights ? WH_MESSAGE_MULTIPLY : COPY, mode);
}

wh_tensor *wh_send_rows(wh_tensor *x, wh_tensor *weights, wh_tensor *src_index,
                        wh_tensor *dst_index, wh_scatter_mode mode, wh_tensor *size)
{
    WH_OPERATION("aggregate", send_rows(x, weights, src_index, dst_index, mode, size));
}

static wh_tensor *scatter_rows(wh_tensor *src, wh_tensor *index, wh_scatter_mode mode,
                               wh_tensor *size)
{
    if (wh_need_dense(src, "src") || wh_need_index(index, 1, "index") ||
        wh_need_one_element(size, "dim_size"))
        return NULL;
    if (src->rank == 0 || !wh_may_equal(src->shape[0], index->shape[0]))
        return wh_fail_null(WH_ERR_VALUE, "src of shape %s must have a row for each of index %s",
                            WH_SHAPE(src), WH_SHAPE(index));
    side from = {src, index, true};
    side sides[] = {{wh_zero_rows(src, wh_reshape(size, 0, NULL)), index, false}, from, from};
    return receive_shared(sides, COPY, mode);
}

wh_tensor *wh_scatter_rows(wh_tensor *src, wh_tensor *index, wh_scatter_mode mode, wh_tensor *size)
{
    WH_OPERATION("scatter", scatter_rows(src, index, mode, size));
}
