/* The steps of the built-in rules that the CPU takes in place. Everywhere else an optimizer runs
 * its `update`, which is also their oracle. */
#include "ops/optim/optimizer.h"

#include "engine/launch.h"
#include "engine/program.h"
#include "engine/tape.h"
#include "tensor/fused.h"
#include "tensor/rules.h"

#define ROW(name, tensors, counts) {#name, tensors, counts},
static const struct {
    const char *name;
    int tensors;
    bool counts;
} rules[] = {WH_RULES(ROW)};

enum { ATTRS = sizeof(wh_descent) / sizeof(int64_t), MOST_STATE = 4 };

WH_PRIVATE_PRIMITIVE(descend, .inputs = WH_ANY, .attrs = ATTRS,
                     .writes = WH_ALL & ~(1 << WH_DESCENT_GRAD | 1 << WH_DESCENT_ROWS),
                     .infer = wh_infer_nothing, .kernel = WH_KERNEL_descend);

static bool is_plain(const wh_tensor *x, const wh_tensor *grad)
{
    return x && !wh_is_sparse(x) && x->storage && wh_uses_kernel(x->place, WH_KERNEL_descend) &&
           wh_is_contiguous(x) && !wh_storages_overlap(x->storage, wh_tracked(grad)->storage);
}

static bool is_state_of(const wh_tensor *x, const wh_tensor *values, int rule)
{
    if (rule == WH_RULE_rowwise)
        return x->dtype == values->dtype && !wh_needs_master(values) && x->rank == 1 &&
               values->rank > 0 && x->shape[0] == values->shape[0];
    return x->dtype == wh_compute_dtype(values->dtype) && wh_same_shape(x, values);
}

static bool accepts(const wh_rule_step *s, int rule)
{
    const wh_tensor *values = wh_tracked(s->parameter);
    bool fits = rule < WH_RULE_COUNT && !wh_current_program() && is_plain(values, s->grad) &&
                wh_kind_of(values->dtype) == WH_KIND_FLOAT && wh_elements(values) > 0 &&
                (!s->master || is_plain(s->master, s->grad)) &&
                wh_uses_kernel(wh_tracked(s->grad)->place, WH_KERNEL_descend) &&
                s->state_count == rules[rule].tensors + rules[rule].counts &&
                !(rule == WH_RULE_lamb && s->by_rows);
    for (int i = 0; fits && i < s->state_count; i++) {
        const wh_tensor *x = s->state[i];
        fits = is_plain(x, s->grad) &&
               (i < rules[rule].tensors ? is_state_of(x, values, rule)
                                        : x->dtype == WH_INT64 && x->rank == 0);
    }
    return fits;
}

static wh_status descend(const wh_rule_step *s, int rule)
{
    wh_tensor *grad = s->grad, *rows = NULL;
    wh_descent how = {.rule = rule, .decay = s->decoupled ? 0 : s->weight_decay};
    WH_TRY(wh_align_grad(s->parameter, &grad, s->rate, &how.decay, s->by_rows ? &rows : NULL));
    wh_tensor *values = wh_values_of(s->parameter);
    WH_TRY(s->master ? wh_check_master(values, s->master) : WH_OK);
    WH_TRY(wh_need_real(s->rate, "the learning rate"));
    WH_TRY(wh_fetch(s->rate));
    how.rate = wh_first_double(s->rate);
    how.shrink = s->decoupled ? 1 - how.rate * s->weight_decay : 1;
    memcpy(how.settings, s->settings, sizeof how.settings);
    int64_t attr[ATTRS];
    memcpy(attr, &how, sizeof attr);
    wh_tensor *in[WH_DESCENT_STATE + MOST_STATE] = {values, s->master ? s->master : values, grad,
                                                    rows ? rows : grad};
    for (int i = 0; i < s->state_count; i++)
        in[WH_DESCENT_STATE + i] = s->state[i];
    wh_defer_writes(true);
    return wh_apply_all(WH_OP(descend, in, WH_DESCENT_STATE + s->state_count, attr, ATTRS), NULL);
}

wh_status wh_step_by_rule(const char *name, const wh_rule_step *step, bool *taken)
{
    int rule = 0;
    while (rule < WH_RULE_COUNT && strcmp(rules[rule].name, step->rule) != 0)
        rule++;
    *taken = step->parameter && step->grad && step->rate && accepts(step, rule);
    if (!*taken)
        return WH_OK;
    wh_update u;
    wh_status status = wh_begin_update(&u, name, step->parameter, step->master, step->grad);
    return wh_end_update(&u, status ? status : descend(step, rule));
}
