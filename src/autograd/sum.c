#include "autograd/sum.h"

#include "base/alloc.h"
#include "ops/ops.h"

enum { BLOCK = 256, RUNS = 64, SMALL_PART = 4 };

wh_status wh_replace_grad(wh_tensor **place, wh_tensor *g)
{
    if (!g)
        return wh_failure();
    wh_retain(g);
    wh_release(*place);
    *place = g;
    return WH_OK;
}

static wh_status move_into(wh_tensor **sum, wh_tensor **term)
{
    if (!*term)
        return WH_OK;
    WH_TRY(wh_replace_grad(sum, *sum ? wh_add_grads(*sum, *term) : *term));
    wh_release(*term);
    *term = NULL;
    return WH_OK;
}

static bool is_half(const wh_tensor *x)
{
    return x->dtype == WH_FLOAT16 || x->dtype == WH_BFLOAT16;
}

/* Prepares the running sum for the term `g`. With more than two terms, a 16-bit sum is widened and
 * a long one is summed in blocks. */
static wh_status prepare(wh_terms *t, const wh_tensor *g)
{
    if (!t->grad || t->uses <= 2)
        return WH_OK;
    int64_t size = wh_max64(wh_elements(wh_tracked(t->grad)), 1);
    t->added += wh_max64(wh_min64(wh_elements(wh_tracked(g)), size), 1);
    WH_TRY(is_half(t->grad) ? wh_replace_grad(&t->grad, wh_cast(t->grad, WH_FLOAT32)) : WH_OK);
    if (t->added / BLOCK < size)
        return WH_OK;
    t->added = 0;
    return move_into(&t->earlier, &t->grad);
}

/* Sparse terms are merged in pairs of equal counts, so each is read a logarithmic number of times.
 */
static wh_status add_sparse(wh_terms *t, wh_tensor *g)
{
    if (!t->runs && !(t->runs = (wh_tensor **)wh_alloc_zero(RUNS, sizeof(wh_tensor *))))
        return WH_ERR_MEMORY;
    int bit = __builtin_ctzll(++t->sparse_terms);
    WH_TRY(wh_replace_grad(&t->runs[bit], is_half(g) ? wh_cast(g, WH_FLOAT32) : g));
    for (int lower = 0; lower < bit; lower++)
        WH_TRY(move_into(&t->runs[bit], &t->runs[lower]));
    return WH_OK;
}

wh_status wh_add_term(wh_terms *t, wh_tensor *g)
{
    if (!g)
        return wh_failure();
    t->dtype = g->dtype;
    if (wh_is_sparse(g) && t->uses > 2)
        return add_sparse(t, g);
    WH_TRY(prepare(t, g));
    return wh_replace_grad(&t->grad, t->grad ? wh_add_grads(t->grad, g) : g);
}

static bool is_writable(const wh_tensor *total)
{
    return total->storage && total->refs == 1 && wh_storage_is_private(total->storage) &&
           wh_is_contiguous(total) && !wh_needs_grad(total) && !(total->flags & WH_IS_NUMBER);
}

/* Many parts may all fall on the same few elements, which blocks would not protect. */
wh_status wh_open_terms(wh_terms *t, wh_tensor *like, const wh_tensor *part, wh_tensor **total)
{
    *total = NULL;
    bool small = wh_elements(part) <= wh_elements(like) / SMALL_PART;
    if (wh_elements(part) >= wh_elements(like) || (!t->grad && !small))
        return WH_OK;
    wh_scope scope = wh_scope_begin();
    wh_status status = prepare(t, part);
    wh_dtype dtype = t->grad ? t->grad->dtype : like->dtype;
    if (t->uses > WH_SHORT_SUM && wh_compute_dtype(dtype) == WH_FLOAT32)
        dtype = wh_widest_real(part);
    if (status == WH_OK && (!t->grad || dtype != t->grad->dtype)) {
        wh_tensor *zero = wh_on_device_of(wh_as_dtype(wh_scalar_int(0), dtype), part);
        status = wh_replace_grad(
            &t->grad,
            wh_cast(t->grad ? t->grad : wh_broadcast(zero, like->rank, like->shape), dtype));
        t->dtype = like->dtype;
    }
    WH_TRY(wh_leave(scope, status));
    WH_TRY(t->grad ? wh_storage_await(t->grad->storage, true) : wh_failure());
    *total = is_writable(t->grad) && t->grad->place == part->place ? t->grad : NULL;
    return WH_OK;
}

wh_status wh_total_terms(wh_terms *t)
{
    for (int bit = 1; t->sparse_terms && bit < RUNS; bit++)
        WH_TRY(move_into(&t->runs[bit], &t->runs[bit - 1]));
    WH_TRY(t->sparse_terms ? move_into(&t->grad, &t->runs[RUNS - 1]) : WH_OK);
    t->sparse_terms = 0;
    WH_TRY(move_into(&t->grad, &t->earlier));
    return t->grad->dtype == t->dtype ? WH_OK
                                      : wh_replace_grad(&t->grad, wh_cast(t->grad, t->dtype));
}

void wh_free_terms(wh_terms *t)
{
    wh_release(t->grad);
    wh_release(t->earlier);
    for (int bit = 0; t->runs && bit < RUNS; bit++)
        wh_release(t->runs[bit]);
    wh_free((void *)t->runs);
    *t = (wh_terms){.grad = NULL};
}
