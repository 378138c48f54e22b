/* Elementwise work. A task takes a block that fits the first-level cache, brings each operand
 * to it in the compute dtype, runs the steps, and stores the last one's result. Broadcasting,
 * strides, casts, the 16-bit floats and fusion are all this one loop. An operand that is contiguous
 * in the compute dtype is used where it lies.
 *
 * Here alone a step may have formula WH_F_NONE. Such steps write their first operand to out[1],
 * out[2] and so on, which have the compute dtype. */
#include "cpu/kernels/math/accumulator.h"
#include "cpu/walk.h"

enum {
    BLOCK_BYTES = 4096,
    LEAST_BLOCK_BYTES = 256,
    VALUES = WH_MAX_CPU_INPUTS + WH_MAX_CPU_STEPS,
    ARENA_BYTES = (VALUES + WH_MAX_CPU_INPUTS) * LEAST_BLOCK_BYTES,
    CACHE_BYTES = 30 << 10, /* what the blocks in use should fit */
    STAGING_BYTES = 4 * BLOCK_BYTES,
    AHEAD = 4096 /* how many bytes before their use operands are prefetched */
};

typedef struct {
    wh_walk walk;
    wh_converter *load; /* NULL for the compute dtype */
    int64_t period;     /* if it repeats within a block, after how many elements; or 0 */
    int block;
    bool read_whole; /* by a step that is no order, which a strip of a number would not serve */
} operand;

typedef struct {
    wh_block_formula *formula;
    wh_converter *store, *reload; /* NULL if the result needs no rounding */
    char *out;                    /* of a step that only writes a further result */
    int operands[3];
    int block;
    verb verb;      /* if the accumulator can take it */
    int run;        /* how many steps it takes from this one on; 0 unless two or more start here */
    int orders;     /* how many orders the earlier steps have */
    int first, end; /* its share of the elements of a block, for keep_memory_busy */
} step;

typedef struct {
    const char *data;
    int64_t size;
} stream;

typedef struct {
    int input_count, step_count, streamed_count, out_count;
    int64_t size, out_size;      /* of a compute element, and of one of the result */
    int64_t block_bytes, length; /* of a block */
    char *out;
    bool streams, prefetches, reads_much;
    atomic_bool fault;
    operand inputs[WH_MAX_CPU_INPUTS];
    step steps[WH_MAX_CPU_STEPS + 1];
    order orders[3 * WH_MAX_CPU_STEPS];
    stream streamed[WH_MAX_CPU_INPUTS + 1]; /* what is worth prefetching */
} plan;

/* Reads a column that is broadcast along the rows. Whole vectors are stored while the block has
 * room, and the next row writes over the excess. */
WH_INLINE void spread_column(const wh_walk *w, int64_t begin, int64_t count, char *restrict to,
                             const int64_t size)
{
    typedef uint32_t words __attribute__((vector_size(VECTOR_BYTES)));
    typedef uint64_t pairs __attribute__((vector_size(VECTOR_BYTES)));
    const int64_t pitch = w->strides[0] * size;
    const int64_t run = w->shape[1] * size;
    const int64_t bytes = count * size;
    const char *from = w->data + begin / w->shape[1] * pitch;
    for (int64_t at = 0, end = run - begin % w->shape[1] * size; at < bytes;
         at = end, end += run, from += pitch) {
        uint32_t word = 0;
        uint64_t pair = 0;
        memcpy(size == 4 ? (void *)&word : (void *)&pair, from, (size_t)size);
        const words piece = size == 4 ? (words){0} + word : (words)((pairs){0} + pair);
        for (int64_t stop = wh_min64(end, bytes - VECTOR_BYTES + 1); at < stop; at += VECTOR_BYTES)
            memcpy(to + at, &piece, VECTOR_BYTES);
        for (; at < wh_min64(end, bytes); at += size)
            memcpy(to + at, from, (size_t)size);
    }
}

/* Reads rows that lie apart, as the halves of a gate do. The processor would not fetch across the
 * gaps by itself. */
static void read_rows(const wh_walk *w, int64_t begin, int64_t count, char *to)
{
    const int64_t pitch = w->strides[0] * w->size;
    const int64_t run = w->shape[1] * w->size;
    const int64_t ahead = run < AHEAD ? AHEAD / run * pitch : AHEAD;
    const char *row = w->data + begin / w->shape[1] * pitch;
    int64_t skipped = begin % w->shape[1] * w->size;
    for (int64_t left = count * w->size; left > 0; row += pitch, skipped = 0) {
        const char *from = row + skipped;
        const int64_t bytes = wh_min64(left, run - skipped);
        int64_t at = 0;
        for (; at + LINE <= bytes; at += LINE) {
            __builtin_prefetch(from + at + ahead);
            memcpy(to + at, from + at, LINE);
        }
        if (at < bytes) {
            __builtin_prefetch(from + bytes - 1 + ahead);
            copy_bytes(to + at, from + at, bytes - at);
        }
        to += bytes;
        left -= bytes;
    }
}

static bool has_rows_apart(const wh_walk *w)
{
    return w->rank == 2 && w->strides[1] == 1 && w->strides[0] != 0;
}

static void read_strided(const wh_walk *w, int64_t begin, int64_t count, char *to)
{
    const bool is_column = w->rank == 2 && w->strides[1] == 0;
    if (is_column && w->size == 4)
        spread_column(w, begin, count, to, 4);
    else if (is_column && w->size == 8)
        spread_column(w, begin, count, to, 8);
    else if (has_rows_apart(w))
        read_rows(w, begin, count, to);
    else
        wh_walk_read(w, begin, count, to);
}

static char *fetch(const operand *in, int64_t begin, int64_t count, char *block, char *staging)
{
    char *raw = in->walk.data + begin * in->walk.size;
    if (!wh_walk_is_contiguous(&in->walk)) {
        char *contiguous = in->load ? staging : block;
        read_strided(&in->walk, begin, count, contiguous);
        raw = contiguous;
    }
    if (!in->load)
        return raw;
    in->load(block, raw, count);
    return block;
}

/* Streams lines [first, end) of a block. */
WH_INLINE void stream_lines(char *to, const char *from, int64_t first, int64_t end)
{
    for (int64_t at = first * LINE; at < end * LINE; at += VECTOR_BYTES)
        stream_bits((float *)(to + at), load_bits((const float *)(from + at)));
}

/* Memory would idle while the steps work in the cache. So each prefetches its share of a later
 * block, and streams its share of the result before, which is `waiting` unless NULL. */
WH_INLINE void keep_memory_busy(const plan *p, const step *s, const step *last, int64_t at,
                                const char *waiting)
{
    for (const stream *in = p->streamed; in != p->streamed + p->streamed_count; in++)
        for (int64_t byte = ((at + s->first) * in->size + LINE - 1) & -LINE,
                     end = (at + last->end) * in->size;
             byte < end; byte += LINE)
            __builtin_prefetch(in->data + byte + AHEAD);
    if (waiting)
        stream_lines(p->out + (at - p->length) * p->out_size, waiting,
                     s->first * p->out_size / LINE, last->end * p->out_size / LINE);
}

/* `stored` gets the result if that has another dtype than the computation. */
WH_INLINE void take_step(plan *p, const step *s, char *const *values, int64_t at, int64_t count,
                         char *stored)
{
    char *block = values[p->input_count + (s - p->steps)];
    const char *x = values[s->operands[0]];
    if (s->out && p->streams)
        stream_bytes(s->out + at * p->size, x, count * p->size, x);
    else if (s->out)
        memcpy(s->out + at * p->size, x, (size_t)(count * p->size));
    if (s->formula && s->formula(block, x, values[s->operands[1]], values[s->operands[2]], count))
        p->fault = true;
    if (s->store)
        s->store(stored, s->formula ? block : x, count);
    /* A step inside a chain rounds as it would have on its own. */
    if (s->reload)
        s->reload(block, stored, count);
}

static void map_range(void *args, int64_t begin, int64_t end)
{
    plan *p = args;
    _Alignas(LINE) char arena[ARENA_BYTES];
    _Alignas(LINE) char staging[STAGING_BYTES];
    _Alignas(LINE) char waiting[STAGING_BYTES];
    char *values[VALUES];
    memset((void *)values, 0, (size_t)(p->input_count + p->step_count) * sizeof *values);
    const int64_t length = p->length;
    const bool all_strips = ((end - begin) * p->size | p->block_bytes) % STRIP_BYTES == 0;

    /* Another core wrote the plan, so its lines are asked for together. */
    fetch_far((const char *)p->inputs, p->input_count * (int64_t)sizeof(operand));
    fetch_far((const char *)p->steps, p->step_count * (int64_t)sizeof(step));
    fetch_far((const char *)p->orders, 2 * (int64_t)p->step_count * (int64_t)sizeof(order));
    /* What repeats is fetched once, for a block that may start anywhere in its period. */
    for (const operand *in = p->inputs; in != p->inputs + p->input_count; in++) {
        char *block = arena + in->block * p->block_bytes;
        if (in->period == 1 && begin < end) { /* converted before it is repeated */
            _Alignas(LINE) char number[LINE];
            const int64_t count = all_strips && !in->read_whole ? STRIP_BYTES / p->size
                                                                : wh_min64(length, end - begin);
            const wh_walk row = {.data = fetch(in, 0, 1, number, staging),
                                 .size = p->size,
                                 .rank = 2,
                                 .shape = {1, count}};
            read_strided(&row, 0, count, block);
            continue;
        }
        for (int64_t at = 0, stop = in->period ? wh_min64(length, end - begin) + in->period - 1 : 0;
             at < stop; at += length)
            fetch(in, at % in->period, wh_min64(length, stop - at), block + at * p->size, staging);
    }
    for (int i = 0; i < p->step_count; i++)
        values[p->input_count + i] = arena + p->steps[i].block * p->block_bytes;
    for (int64_t at = begin; at < end; at += length) {
        int64_t count = wh_min64(length, end - at);
        for (int i = 0; i < p->input_count; i++) {
            const operand *in = &p->inputs[i];
            char *block = arena + in->block * p->block_bytes;
            values[i] = in->period == 1 ? block
                        : in->period    ? block + at % in->period * p->size
                                        : fetch(in, at, count, block, staging);
        }
        char *out = p->streams ? waiting : p->out + at * p->out_size;
        bool in_strips = count * p->size % STRIP_BYTES == 0;
        for (const step *s = p->steps, *next = NULL; s != p->steps + p->step_count; s = next) {
            next = s + (in_strips && s->run ? s->run : 1);
            if (p->prefetches)
                keep_memory_busy(p, s, next - 1, at, p->streams && at > begin ? waiting : NULL);
            bool last = next == p->steps + p->step_count;
            if (last && !next[-1].store)
                values[p->input_count + p->step_count - 1] = out;
            if (next > s + 1)
                follow_orders(p->orders + s->orders, p->orders + next->orders, values,
                              count * p->size);
            else
                take_step(p, s, values, at, count, last ? out : staging);
        }
    }
    if (p->streams) {
        int64_t last = end - 1 - (end - 1 - begin) % length;
        K(stream_out)(p->out + last * p->out_size, waiting, (end - last) * p->out_size);
        end_streaming();
    }
}

#define FLAGS(name, flags, ...) [WH_F_##name] = (flags),
static const unsigned flags_of[WH_FORMULA_COUNT] = {WH_FORMULAS(FLAGS)};

static bool is_power_by_number(const wh_call *call, const int64_t *attr)
{
    return attr[0] == WH_F_pow && attr[3] < call->in_count && wh_elements(call->in[attr[3]]) == 1;
}

static verb verb_of(const wh_call *call, const int64_t *attr)
{
    static const verb verbs[WH_FORMULA_COUNT] = {[WH_F_neg] = NEGATE,
                                                 [WH_F_square] = SQUARE,
                                                 [WH_F_abs] = ABS,
                                                 [WH_F_relu] = RELU,
                                                 [WH_F_isnan] = NOT_A_NUMBER,
                                                 [WH_F_exp] = EXP,
                                                 [WH_F_erfc] = ERFC,
                                                 [WH_F_add] = ADD,
                                                 [WH_F_subtract] = SUBTRACT,
                                                 [WH_F_multiply] = MULTIPLY,
                                                 [WH_F_divide] = DIVIDE,
                                                 [WH_F_less_than] = LESS,
                                                 [WH_F_less_equal] = LESS_EQUAL,
                                                 [WH_F_greater_than] = GREATER,
                                                 [WH_F_greater_equal] = GREATER_EQUAL,
                                                 [WH_F_equal] = EQUAL,
                                                 [WH_F_logical_or] = OR,
                                                 [WH_F_clip] = CLIP,
                                                 [WH_F_limit] = CLIP,
                                                 [WH_F_where] = WHERE,
                                                 [WH_F_where_positive] = WHERE_POSITIVE};
    if (call->compute != WH_FLOAT32)
        return NO_ORDER;
    if (!is_power_by_number(call, attr))
        return verbs[attr[0]];
    double exponent = wh_first_double(call->in[attr[3]]);
    return exponent == 2 ? SQUARE : exponent == 3 ? CUBE : NO_ORDER;
}

static void add_step(plan *p, const wh_call *call, const int64_t *attr, bool last)
{
    const wh_dtype compute = call->compute;
    wh_dtype result = (wh_dtype)attr[1];
    bool exact = result == compute || (!last && flags_of[attr[0]] & WH_TO_BOOL);
    step *s = &p->steps[p->step_count++];
    s->out = attr[0] == WH_F_NONE ? wh_data(call->out[p->out_count++]) : NULL;
    s->store = exact ? NULL : K(converter)(result, compute);
    s->reload = exact || last ? NULL : K(converter)(compute, result);
    s->formula = attr[0] == WH_F_cast && s->store ? NULL : K(formula)((wh_formula)attr[0], compute);
    s->verb = exact ? verb_of(call, attr) : NO_ORDER;
    s->run = 0;
    if (is_power_by_number(call, attr))
        s->formula = K(power_by_number)(compute);
    for (int i = 0; i < 3; i++)
        s->operands[i] = (int)attr[2 + i];
}

static address address_of(const plan *p, int value)
{
    return (address){value, value < p->input_count && p->inputs[value].period == 1 ? 0 : -1};
}

/* Whether a step takes the value in the accumulator as its second operand. */
static bool is_mirrored(const step *s, int held)
{
    return mirrored(s->verb) && s->operands[0] != held && s->operands[1] == held;
}

/* Whether a step that follows the value in the accumulator also reads it from its block. */
static bool reads_block(const step *s, int held)
{
    const int count = operands_of(s->verb);
    return (count > 1 && s->operands[1] == held && !is_mirrored(s, held)) ||
           (count > 2 && s->operands[2] == held);
}

/* Finds the runs of steps that have verbs, and writes their orders. */
static void write_orders(plan *p, const int *last_reader)
{
    order *o = p->orders;
    step *first = NULL;
    for (int i = 0, own = p->input_count; i < p->step_count; i++, own++) {
        step *s = &p->steps[i];
        bool goes_on = i + 1 < p->step_count && s[1].verb;
        s->orders = (int)(o - p->orders);
        if (!s->verb || (!first && !goes_on)) {
            for (int j = 0; j < 3; j++)
                if (s->operands[j] < p->input_count)
                    p->inputs[s->operands[j]].read_whole = true;
            continue;
        }
        bool swapped = first && is_mirrored(s, own - 1);
        if (!first || s->operands[swapped] != own - 1)
            *o++ = (order){.verb = LOAD, .x = address_of(p, s->operands[0])};
        *o++ = (order){swapped ? mirrored(s->verb) : s->verb, address_of(p, s->operands[!swapped]),
                       address_of(p, s->operands[2])};
        if (!goes_on || last_reader[own] > i + 1 || reads_block(s + 1, own))
            *o++ = (order){.verb = STORE, .x = address_of(p, own)};
        first = first ? first : s;
        first->run++;
        first = goes_on ? first : NULL;
    }
    p->steps[p->step_count].orders = (int)(o - p->orders);
}

/* Gives each value a block, and returns their number. A step takes a block whose value no later
 * step reads. */
static int assign_blocks(plan *p, const int *last_reader)
{
    int count = 0;
    for (operand *in = p->inputs; in != p->inputs + p->input_count; in++) {
        in->block = count;
        count += in->period > 1 ? 2 : in->load || !wh_walk_is_contiguous(&in->walk);
    }
    int holders[WH_MAX_CPU_STEPS];
    int used = 0;
    for (int i = 0; i < p->step_count; i++) {
        int free = 0;
        while (free < used && last_reader[p->input_count + holders[free]] > i)
            free++;
        used += free == used;
        holders[free] = i;
        p->steps[i].block = count + free;
    }
    return count + used;
}

static void add_input(plan *p, operand *in, const wh_tensor *x, const wh_call *call)
{
    const wh_walk *w = &in->walk;
    wh_walk_start(&in->walk, x, call->out[0]);
    in->load = x->dtype == call->compute ? NULL : K(converter)(call->compute, x->dtype);
    in->period = wh_walk_is_uniform(w) ? 1 : w->rank == 2 && w->strides[0] == 0 ? w->shape[1] : 0;
    in->read_whole = false;
    p->reads_much |= wh_walk_is_contiguous(w) || has_rows_apart(w);
    if (wh_walk_is_contiguous(w))
        p->streamed[p->streamed_count++] = (stream){w->data, w->size};
    p->streams &= w->data != p->out;
    p->prefetches |= in->load || !(in->period || wh_walk_is_contiguous(w));
}

/* Short blocks interleave reads and writes better, but each step pays a call for each. */
static void choose_blocks(plan *p, int64_t count)
{
    enum { SHORT_CHAIN = 6, PREFETCHED_BYTES = 4 << 20 };
    int last_reader[VALUES];
    memset(last_reader, 0, (size_t)(p->input_count + p->step_count) * sizeof(int));
    for (int i = 0; i < p->step_count; i++)
        for (int j = 0; j < 3; j++)
            last_reader[p->steps[i].operands[j]] = i;
    write_orders(p, last_reader);
    int blocks = assign_blocks(p, last_reader);
    p->block_bytes = BLOCK_BYTES / (!p->streams ? 1 : p->step_count <= SHORT_CHAIN ? 4 : 2);
    while (p->block_bytes > LEAST_BLOCK_BYTES && blocks * p->block_bytes > CACHE_BYTES)
        p->block_bytes /= 2;
    p->length = p->block_bytes / p->size;
    for (operand *in = p->inputs; in != p->inputs + p->input_count; in++)
        in->period = in->period > p->length ? 0 : in->period;
    p->prefetches = (p->prefetches || p->streams || p->step_count > 1) &&
                    count * wh_max64(p->size, p->out_size) > PREFETCHED_BYTES;
    for (int i = 0; p->prefetches && i < p->step_count; i++) {
        p->steps[i].first = (int)p->length * i / p->step_count;
        p->steps[i].end = (int)p->length * (i + 1) / p->step_count;
    }
}

/* Whether the call is one small step on operands that it can use where they lie. A plan would take
 * longer than such a step. */
static bool needs_no_plan(const wh_call *call, int64_t count)
{
    bool plain = call->variant != WH_F_NONE && call->variant != WH_F_pow && count <= WH_GRAIN / 4 &&
                 call->out[0]->dtype == call->compute;
    for (int i = 0; plain && i < call->in_count; i++) {
        const wh_tensor *x = call->in[i];
        plain = x->dtype == call->compute && wh_elements(x) == count && wh_is_contiguous(x);
    }
    return plain;
}

__attribute__((noinline)) static wh_status map_by_plan(const wh_call *call)
{
    const wh_tensor *out = call->out[0];
    plan p;
    p.input_count = call->in_count;
    p.step_count = p.streamed_count = 0;
    p.out_count = 1;
    p.size = (int64_t)wh_dtype_size(call->compute);
    p.out_size = (int64_t)wh_dtype_size(out->dtype);
    p.out = wh_data(out);
    /* A block of a streamed result must be whole lines. */
    p.streams = wh_elements(out) * p.out_size > STREAMED_BYTES && (uintptr_t)p.out % LINE == 0 &&
                p.size <= 4 * p.out_size;
    p.prefetches = p.reads_much = false;
    atomic_init(&p.fault, false);
    for (int i = 0; i < call->in_count; i++)
        add_input(&p, &p.inputs[i], call->in[i], call);
    /* With nothing large to read, the cache has more room for the result. */
    p.streams &= p.reads_much || wh_elements(out) * p.out_size > 4 * (int64_t)STREAMED_BYTES;
    if (!p.streams)
        p.streamed[p.streamed_count++] = (stream){p.out, p.out_size};
    if (call->variant != WH_F_NONE)
        add_step(&p, call,
                 (int64_t[]){call->variant, out->dtype, 0, call->in_count > 1, call->in_count - 1},
                 true);
    else
        for (int i = 0; i < call->attr_count - 1; i += WH_STEP_ATTRS)
            add_step(&p, call, call->attr + i, i + WH_STEP_ATTRS == call->attr_count - 1);

    choose_blocks(&p, wh_elements(out));
    bool costly = flags_of[call->variant] & WH_COSTLY || p.step_count > 4;
    wh_parallel_for(wh_elements(out), costly ? WH_GRAIN / 4 : WH_GRAIN, map_range, &p);
    return p.fault ? wh_fail_division() : WH_OK;
}

wh_status K(map)(const wh_call *call)
{
    const wh_tensor *out = call->out[0];
    wh_tensor *const *in = call->in;
    if (call->variant == WH_F_cast && in[0]->dtype == out->dtype)
        return wh_data(in[0]) == wh_data(out) ? WH_OK : K(copy)(call);
    const int64_t count = wh_elements(out);
    if (!needs_no_plan(call, count))
        return map_by_plan(call);
    wh_block_formula *formula = K(formula)((wh_formula)call->variant, call->compute);
    return formula(wh_data(out), wh_data(in[0]), wh_data(in[call->in_count > 1]),
                   wh_data(in[call->in_count - 1]), count)
               ? wh_fail_division()
               : WH_OK;
}
