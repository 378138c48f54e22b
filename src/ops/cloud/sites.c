/* The pattern steps of sparse convolution and pooling, and the checks of their windows. */
#include "ops/cloud/sites.h"

#include "ops/pattern/steps.h"

/* Checks the input sites, and the attributes, of which `more` follow the window. Gives `outputs`
 * the shape of the output sites. */
static wh_status infer_outputs(const wh_call *call, const wh_tensor *inputs, int more,
                               wh_tensor *outputs, int64_t *taps)
{
    WH_TRY(wh_need_coalesced(inputs));
    if (inputs->rank < 2 || call->attr_count != 1 + (inputs->rank - 1) * WH_PER_AXIS + more)
        return wh_fail(WH_ERR_VALUE, "the window does not fit the sparse axes %s",
                       WH_SHAPE(inputs));
    wh_tensor_set_shape(outputs, WH_INT64, inputs->rank, inputs->shape);
    *taps = 1;
    for (int d = 1; d < inputs->rank; d++) {
        const int64_t *w = wh_window_axis(call->attr + 1, d);
        for (int i = 0; i < WH_PER_AXIS; i++)
            if (w[i] < (i != WH_BEFORE && i != WH_AFTER) || w[i] > INT32_MAX ||
                (i == WH_SIZE && (*taps *= w[i]) > INT32_MAX))
                return wh_fail(
                    WH_ERR_VALUE, "%s cannot be %" PRId64,
                    (const char *[]){"kernel_size", "stride", "padding", "padding", "dilation"}[i],
                    w[i]);
        if (call->attr[0] == WH_SUBMANIFOLD)
            continue;
        int64_t room = wh_min64(inputs->shape[d], INT64_MAX / 2) + w[WH_BEFORE] + w[WH_AFTER] -
                       (w[WH_SIZE] - 1) * w[WH_DILATION] - 1;
        if (inputs->shape[d] >= 0 && (room < 0 || inputs->shape[d] > INT64_MAX / 2))
            return wh_fail(WH_ERR_VALUE, "a kernel of size %" PRId64 " does not fit axis %d of %s",
                           w[WH_SIZE], d, WH_SHAPE(inputs));
        room += call->attr[0] == WH_POOL_CEIL ? w[WH_STRIDE] - 1 : 0;
        outputs->shape[d] = inputs->shape[d] < 0 ? WH_UNKNOWN : room / w[WH_STRIDE] + 1;
    }
    return WH_OK;
}

static wh_status need_few_sites(const wh_tensor *sites)
{
    return sites->nnz <= INT32_MAX
               ? WH_OK
               : wh_fail(WH_ERR_VALUE, "%" PRId64 " sites are more than 2^31 - 1", sites->nnz);
}

/* The primitive's variant is the number of maps that follow the sites. */
static wh_status infer_sites(wh_call *call)
{
    wh_tensor outputs = {0};
    WH_TRY(infer_outputs(call, call->in[0], 0, &outputs, &(int64_t){0}));
    wh_infer_moved(call, outputs.rank, outputs.shape, call->variant);
    return need_few_sites(call->in[0]);
}

static wh_status run_sites(const wh_call *call)
{
    wh_pattern *p = call->in[0]->pattern;
    wh_tensor *out = call->out[0];
    WH_TRY(wh_pattern_bind(out, call->attr[0] == WH_SUBMANIFOLD
                                    ? wh_object_retain(p)
                                    : wh_sites_reached(p, call->attr + 1, out->shape)));
    return need_few_sites(out);
}

/* Saved: `pattern_sites` | P | mode (0 plain, 1 submanifold, 2 pool, 3 pool rounding up), then
 * size, stride, before, after, dilation for each spatial axis | the output sites */
WH_PRIMITIVE(pattern_sites, .inputs = 1, .attrs = WH_ANY, .patterns = WH_0, .infer = infer_sites,
             .host = run_sites);

static wh_status export_book(const wh_call *call, const wh_rule_book *book)
{
    wh_tensor *const *out = call->out;
    for (int i = 1; i <= 3; i++) {
        out[i]->shape[0] = i < 3 ? book->starts[book->taps] : out[0]->nnz;
        WH_TRY(wh_tensor_allocate(out[i]));
    }
    const int32_t *inputs = wh_data(book->sites[0]);
    const int32_t *outputs = wh_data(book->sites[1]);
    int64_t *sources = wh_data(out[1]);
    int64_t *targets = wh_data(out[2]);
    int64_t *first = memset(wh_data(out[3]), 0, (size_t)out[0]->nnz * sizeof *first);
    for (int64_t tap = book->taps - 1; tap >= 0; tap--)
        for (int64_t k = book->starts[tap]; k < book->starts[tap + 1]; k++) {
            sources[k] = call->attr[0] >= WH_POOL ? inputs[k] : inputs[k] * book->taps + tap;
            targets[k] = outputs[k];
            first[outputs[k]] = k;
        }
    return WH_OK;
}

static wh_status run_rules(const wh_call *call)
{
    WH_TRY(run_sites(call));
    wh_rule_book *book =
        wh_rule_book_of(call->in[0]->pattern, call->out[0]->pattern, call->attr + 1);
    wh_status status = book ? export_book(call, book) : wh_failure();
    wh_object_release(book);
    return status;
}

/* Only older files have this. */
/* Saved: `pattern_rules` | P | as `pattern_sites` | the output sites; each pair's source; its
 * target; each site's first pair */
WH_PRIMITIVE(pattern_rules, .inputs = 1, .attrs = WH_ANY, .extra_outputs = 3, .patterns = WH_0,
             .variant = 3, .infer = infer_sites, .host = run_rules);

wh_tensor *wh_as_cloud(wh_tensor *x, const char *name, const wh_window *window)
{
    if (wh_need_sparse(x, name))
        return NULL;
    if (!window || x->rank < 3 || x->rank > 5)
        return wh_fail_null(
            WH_ERR_VALUE,
            "%s must have shape [batch, 1 to 3 spatial axes, channels], not %s, and needs a window",
            name, WH_SHAPE(x));
    return wh_coalesced(wh_with_sparse_rank(x, x->rank - 1));
}

wh_site_step wh_step_from(wh_tensor *x, wh_tensor *outputs, const wh_window *w, wh_site_mode mode)
{
    wh_site_step step = {{x->structure, outputs}, {mode}, 2 + (x->rank - 2) * WH_PER_AXIS};
    for (int d = 0; d < x->rank - 2; d++) {
        int64_t *a = step.attr + 1 + (ptrdiff_t)d * WH_PER_AXIS;
        bool centred = mode == WH_SUBMANIFOLD;
        a[WH_SIZE] = w->size[d];
        a[WH_STRIDE] = centred ? 1 : w->stride[d];
        a[WH_BEFORE] = centred ? WH_WRAP(w->size[d] / 2, *, w->dilation[d]) : w->padding[d][0];
        /* A submanifold's padding has no effect, so it must not keep layers from sharing a book. */
        a[WH_AFTER] = centred ? wh_min64(w->padding[d][1], 0) : w->padding[d][1];
        a[WH_DILATION] = w->dilation[d];
    }
    if (!outputs)
        step.sites[1] = mode == WH_SUBMANIFOLD ? x->structure
                                               : WH_APPLY(pattern_sites, WH_IN(x->structure),
                                                          step.attr, step.attr_count - 1);
    return step;
}

static bool is_backwards(const wh_call *call)
{
    return call->attr[call->attr_count - 1];
}

wh_site_step wh_step_of(const wh_call *call, bool turned)
{
    wh_tensor *const *sites = call->in + call->in_count - 2;
    wh_site_step step = {{sites[0], sites[1]}, .attr_count = call->attr_count};
    memcpy(step.attr, call->attr, (size_t)call->attr_count * sizeof *step.attr);
    step.attr[call->attr_count - 1] = is_backwards(call) != turned;
    return step;
}

wh_status wh_infer_step(const wh_call *call, int64_t *taps)
{
    const wh_tensor *x = call->in[0];
    wh_tensor *const *sites = call->in + call->in_count - 2;
    wh_tensor outputs = {0};
    WH_TRY(infer_outputs(call, sites[0], 1, &outputs, taps));
    WH_TRY(wh_need_coalesced(sites[1]));
    WH_TRY(need_few_sites(sites[0]));
    WH_TRY(need_few_sites(sites[1]));
    if (!wh_may_be_same_shape(sites[1], &outputs))
        return wh_fail(WH_ERR_VALUE, "this window takes sites of shape %s to shape %s, not to %s",
                       WH_SHAPE(sites[0]), WH_SHAPE(&outputs), WH_SHAPE(sites[1]));
    if (x->rank != 2)
        return wh_fail(WH_ERR_VALUE, "the values must be [sites, channels], not %s", WH_SHAPE(x));
    wh_tensor_set_shape(call->out[0], x->dtype, 2,
                        (int64_t[]){sites[!is_backwards(call)]->nnz, x->shape[1]});
    return wh_check_entries(x, sites[is_backwards(call)]);
}

wh_status wh_need_targets(const wh_call *call, const wh_tensor *x)
{
    const wh_tensor *out = call->out[0];
    WH_TRY(wh_need_same_dtype(out, "x", x, "an operand"));
    return x->rank == 2 && wh_may_equal(x->shape[0], out->shape[0])
               ? WH_OK
               : wh_fail(WH_ERR_VALUE, "values of shape %s do not fit their sites", WH_SHAPE(x));
}

bool wh_step_suits_kernel(const wh_call *call)
{
    int64_t taps = 1;
    for (int d = 1; d < call->in[call->in_count - 1]->rank; d++)
        taps *= wh_window_axis(call->attr + 1, d)[WH_SIZE];
    wh_dtype dtype = call->in[0]->dtype;
    return (dtype == WH_FLOAT32 || dtype == WH_FLOAT64) && taps <= WH_SHORT_SUM;
}

wh_tensor *wh_compose_pairs(const wh_call *call, wh_pair_composition *compose)
{
    wh_tensor *const *sites = call->in + call->in_count - 2;
    wh_rule_book *book = wh_rule_book_of(sites[0]->pattern, sites[1]->pattern, call->attr + 1);
    bool backwards = is_backwards(call);
    wh_tensor *result =
        book ? compose(call, book, book->sites[backwards], book->sites[!backwards]) : NULL;
    wh_object_release(book);
    return result;
}
