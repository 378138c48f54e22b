/* Slices and diagonals of a sparse tensor. A window's elements are numbered in row-major order, and
 * its strides in a contiguous tensor of the whole shape turn those numbers into positions. */
#include "ops/pattern/steps.h"
#include "ops/sparse/index.h"

enum { SLICE, DIAGONAL };
static const wh_prim *const windows[] = {&wh_prim_slice, &wh_prim_diagonal};

static wh_status infer_place(wh_call *call)
{
    const wh_tensor *whole = call->in[1];
    wh_tensor window = {0};
    WH_TRY(wh_infer(&(wh_op){windows[call->variant], call->in + 1, 1, call->attr, call->attr_count},
                    &window));
    if (whole->rank == 0 || call->in[0]->rank != 1 ||
        !wh_may_equal(call->in[0]->shape[0], wh_elements(&window)))
        return wh_fail(WH_ERR_VALUE, "%s new values do not fit their place of shape %s",
                       WH_SHAPE(call->in[0]), WH_SHAPE(&window));
    wh_infer_pattern(call, whole->rank, whole->shape, call->in[0]->nnz, false);
    return WH_OK;
}

static wh_status run_place(const wh_call *call)
{
    const wh_pattern *p = call->in[0]->pattern;
    wh_tensor contiguous = {.storage = &(wh_storage){.data = NULL}};
    wh_tensor window = {0};
    wh_tensor_set_shape(&contiguous, WH_BOOL, call->in[1]->rank, call->in[1]->shape);
    wh_set_contiguous_strides(&contiguous);
    WH_TRY(
        wh_infer(&(wh_op){windows[call->variant], WH_IN(&contiguous), call->attr, call->attr_count},
                 &window));
    wh_pattern *q = wh_pattern_new(contiguous.rank, contiguous.shape, p->nnz);
    for (int64_t k = 0; q && k < p->nnz; k++) {
        int64_t offset = window.offset;
        for (int64_t d = window.rank - 1, rest = p->axes[0][k]; d >= 0; rest /= window.shape[d--])
            offset += rest % window.shape[d] * window.strides[d];
        wh_set_entry(q, k, offset);
    }
    return wh_pattern_bind(call->out[0], wh_pattern_seal(q));
}

#define PLACE(id, which, count)                                                                    \
    WH_PRIMITIVE(id, .inputs = 2, .attrs = (count), .variant = (which), .patterns = WH_0,          \
                 .meta = WH_1, .infer = infer_place, .host = run_place)
/* Saved: `pattern_in_slice`; `pattern_in_diagonal` | 1-D P, like | as `slice`; as `diagonal` |
 * the entries of that flattened part, placed in `like` */
PLACE(pattern_in_slice, SLICE, WH_ANY);
PLACE(pattern_in_diagonal, DIAGONAL, 3);

/* `part`, in the window's shape, as a sparse tensor in that of `x`. A dense part stores every
 * element. */
static wh_tensor *placed(wh_tensor *x, const wh_op *window, wh_tensor *part)
{
    part = wh_flatten(part && wh_is_sparse(part) ? wh_all_sparse(part) : part, 0, -1);
    if (!part)
        return NULL;
    wh_tensor *line = wh_is_sparse(part)
                          ? part->structure
                          : WH_MAP(pattern_nonzero, wh_full_like(part, wh_scalar_int(1), WH_BOOL));
    const wh_prim *place =
        window->prim == &wh_prim_slice ? &wh_prim_pattern_in_slice : &wh_prim_pattern_in_diagonal;
    return wh_assemble(
        wh_apply(&(wh_op){place, WH_IN(line, window->in[0]), window->attr, window->attr_count}),
        wh_values_of(part), x);
}

/* The offsets of `like`, a diagonal of the matrix `whole`. */
static wh_tensor *diagonal_offsets(wh_tensor *whole, const int64_t *attr, wh_tensor *like)
{
    wh_tensor *width = wh_axes_size(whole, WH_AXIS(1));
    wh_tensor *steps = wh_iota(wh_axes_size(like, WH_AXIS(0)), like);
    wh_tensor *above = wh_scalar_int(wh_max64(attr[0], 0));
    wh_tensor *below = wh_scalar_int(-wh_min64(wh_max64(attr[0], -INT64_MAX), 0));
    bool swapped = attr[1] % 2 != 0;
    return WH_MAP(add, WH_MAP(multiply, WH_MAP(add, steps, swapped ? above : below), width),
                  WH_MAP(add, steps, swapped ? below : above));
}

wh_tensor *wh_sparse_read_window(wh_tensor *x, const wh_op *window)
{
    wh_tensor *like = wh_apply(window);
    if (like && x->rank == 2 && window->prim == &wh_prim_diagonal)
        return wh_read_offsets(x, diagonal_offsets(window->in[0], window->attr, like));
    wh_tensor *places = placed(x, window, like);
    return places ? wh_elements_at(x, places->structure, like) : NULL;
}

wh_tensor *wh_sparse_fill_window(wh_tensor *x, const wh_op *window, wh_tensor *part)
{
    wh_tensor *added = placed(x, window, part);
    return wh_overwritten(x, added, added);
}

wh_tensor *wh_sparse_swap_window(wh_tensor *x, const wh_op *window, wh_tensor *old, wh_tensor *part)
{
    return wh_overwritten(x, placed(x, window, old), placed(x, window, part));
}
