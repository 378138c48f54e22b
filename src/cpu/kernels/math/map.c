/* Elementwise work. A task takes a block that fits the first-level cache, brings each operand
 * to it in the compute dtype, runs the steps, and stores the last one's result. Broadcasting,
 * strides, casts, the 16-bit floats and fusion are all this one loop. An operand that is contiguous
 * in the compute dtype is used where it lies. */
#include "cpu/kernels/kernels.h"
#include "cpu/walk.h"

enum {
    BLOCK_BYTES = 2048,
    REGISTERS = WH_MAX_FUSED_INPUTS + WH_MAX_FUSED_STEPS,
    STAGING_BYTES = 4 * BLOCK_BYTES
};

typedef struct {
    wh_walk walk;
    wh_converter *load; /* NULL for the compute dtype */
} operand;

typedef struct {
    wh_block_formula *formula;
    wh_converter *store, *reload; /* NULL if the result has the compute dtype */
    int operands[3];
} step;

typedef struct {
    int input_count, step_count;
    int64_t size, out_size; /* of a compute element, and of one of the result */
    char *out;
    atomic_bool fault;
    operand inputs[WH_MAX_FUSED_INPUTS];
    step steps[WH_MAX_FUSED_STEPS];
} plan;

static const void *fetch(const operand *in, int64_t begin, int64_t count, void *block,
                         void *staging)
{
    const void *raw = in->walk.data + begin * in->walk.size;
    if (!wh_walk_is_contiguous(&in->walk)) {
        void *contiguous = in->load ? staging : block;
        wh_walk_read(&in->walk, begin, count, contiguous);
        raw = contiguous;
    }
    if (!in->load)
        return raw;
    in->load(block, raw, count);
    return block;
}

/* Memory idles while the steps of a chain work in the cache, so each asks for its share of the
 * next block. */
static void prefetch_share(const plan *p, int64_t next, int64_t count, int number)
{
    int64_t first = next + count * number / p->step_count;
    int64_t end = next + count * (number + 1) / p->step_count;
    for (const operand *in = p->inputs; in != p->inputs + p->input_count; in++)
        if (wh_walk_is_contiguous(&in->walk))
            for (int64_t at = first * in->walk.size; at < end * in->walk.size; at += 64)
                __builtin_prefetch(in->walk.data + at);
    for (int64_t at = first * p->out_size; at < end * p->out_size; at += 64)
        __builtin_prefetch(p->out + at, 1);
}

static void map_range(void *args, int64_t begin, int64_t end)
{
    plan *p = args;
    _Alignas(64) char blocks[REGISTERS][BLOCK_BYTES];
    _Alignas(64) char staging[STAGING_BYTES];
    const void *values[REGISTERS];
    int64_t length = BLOCK_BYTES / p->size;

    for (int64_t at = begin; at < end; at += length) {
        int64_t count = wh_min64(length, end - at);
        for (int i = 0; i < p->input_count; i++)
            if (at == begin || !wh_walk_is_uniform(&p->inputs[i].walk))
                values[i] = fetch(&p->inputs[i], at, count, blocks[i], staging);

        for (int i = 0; i < p->step_count; i++) {
            if (p->step_count > 1 && at + 2 * length <= end)
                prefetch_share(p, at + length, length, i);
            const step *s = &p->steps[i];
            bool last = i == p->step_count - 1;
            void *block = blocks[p->input_count + i];
            void *stored = last ? p->out + at * p->out_size : staging;
            const void *x = values[s->operands[0]];
            if (s->formula) {
                void *result = last && !s->store ? stored : block;
                if (s->formula(result, x, values[s->operands[1]], values[s->operands[2]], count))
                    p->fault = true;
                x = result;
            }
            /* A step inside a chain rounds as it would have on its own. */
            if (s->store)
                s->store(stored, x, count);
            if (s->store && !last)
                s->reload(block, stored, count);
            values[p->input_count + i] = block;
        }
    }
}

static void add_step(plan *p, const int64_t *attr, wh_dtype compute)
{
    wh_dtype result = (wh_dtype)attr[1];
    step *s = &p->steps[p->step_count++];
    s->store = result == compute ? NULL : K(converter)(result, compute);
    s->reload = result == compute ? NULL : K(converter)(compute, result);
    s->formula = attr[0] == WH_F_cast && s->store ? NULL : K(formula)((wh_formula)attr[0], compute);
    for (int i = 0; i < 3; i++)
        s->operands[i] = (int)attr[2 + i];
}

#define COST(name, flags, ...) [WH_F_##name] = ((flags)&WH_COSTLY) != 0,
static const bool costly[WH_FORMULA_COUNT] = {WH_FORMULAS(COST)};

wh_status K(map)(const wh_call *call)
{
    const wh_tensor *out = call->out[0];
    if (call->variant == WH_F_cast && call->in[0]->dtype == out->dtype)
        return wh_data(call->in[0]) == wh_data(out) ? WH_OK : K(copy)(call);
    plan p;
    p.input_count = call->in_count;
    p.step_count = 0;
    p.size = (int64_t)wh_dtype_size(call->compute);
    p.out_size = (int64_t)wh_dtype_size(out->dtype);
    p.out = wh_data(out);
    atomic_init(&p.fault, false);
    for (int i = 0; i < call->in_count; i++) {
        wh_dtype dtype = call->in[i]->dtype;
        wh_walk_start(&p.inputs[i].walk, call->in[i], out);
        p.inputs[i].load = dtype == call->compute ? NULL : K(converter)(call->compute, dtype);
    }
    if (call->variant != WH_F_NONE)
        add_step(&p,
                 (int64_t[]){call->variant, out->dtype, 0, call->in_count > 1, call->in_count - 1},
                 call->compute);
    else
        for (int i = 0; i < call->attr_count - 1; i += WH_STEP_ATTRS)
            add_step(&p, call->attr + i, call->compute);

    wh_parallel_for(wh_elements(out), costly[call->variant] ? WH_GRAIN / 4 : WH_GRAIN, map_range,
                    &p);
    return p.fault ? wh_fail_division() : WH_OK;
}
