/* Ranges and random numbers, computed a block at a time as int64 or double, then cast. */
#include "cpu/kernels/math/generate.h"
#include "tensor/random.h"

#include <math.h>

enum { BLOCK = 256 };

typedef union {
    double real[BLOCK];
    int64_t integer[BLOCK];
} block;

typedef struct plan {
    void (*compute)(const struct plan *p, int64_t first, block *values);
    wh_dtype dtype;
    bool integers;
    char *out;
    uint64_t key;
    double a, b;
    int64_t int_a, int_b;
    int64_t first; /* the number of a mask's first element */
} plan;

/* Two random words for each of the counters from `first`. */
static void draw(uint64_t key, int64_t first, uint32_t *restrict low, uint32_t *restrict high)
{
    enum { HALF = BLOCK / 2 };
    for (uint32_t i = 0; i < HALF; i++) {
        /* `first` is a multiple of BLOCK, so these never carry. */
        uint32_t a[] = {(uint32_t)first + i, (uint32_t)first + i + HALF};
        uint32_t b[] = {(uint32_t)(first >> 32), (uint32_t)(first >> 32)};
        wh_threefry(key, a, b, 2);
        for (int way = 0; way < 2; way++) {
            (low + (ptrdiff_t)way * HALF)[i] = a[way];
            (high + (ptrdiff_t)way * HALF)[i] = b[way];
        }
    }
}

static void draw_words(const plan *p, int64_t first, uint64_t *words)
{
    uint32_t low[BLOCK];
    uint32_t high[BLOCK];
    draw(p->key, first, low, high);
    for (int i = 0; i < BLOCK; i++)
        words[i] = (uint64_t)high[i] << 32 | low[i];
}

static double fraction(uint64_t word)
{
    return (double)(int64_t)(word >> 11) * 0x1p-53;
}

static void uniform(const plan *p, int64_t first, block *values)
{
    uint64_t words[BLOCK];
    draw_words(p, first, words);
    for (int i = 0; i < BLOCK; i++)
        values->real[i] = p->a + (p->b - p->a) * fraction(words[i]);

    /* A value that rounds up to the excluded upper bound becomes the lower bound. */
    block narrow;
    block rounded;
    K(converter)(p->dtype, WH_FLOAT64)(&narrow, values, BLOCK);
    K(converter)(WH_FLOAT64, p->dtype)(&rounded, &narrow, BLOCK);
    for (int i = 0; i < BLOCK; i++)
        values->real[i] = rounded.real[i] < p->b ? rounded.real[i] : p->a;
}

/* Box and Muller's transform. */
static void normal(const plan *p, int64_t first, block *values)
{
    enum { HALF = BLOCK / 2 };
    uint64_t words[BLOCK];
    double radius[HALF];
    double angle[HALF];
    draw_words(p, first, words);
    for (int i = 0; i < HALF; i++) {
        radius[i] = 1 - fraction(words[i]);
        angle[i] = 2 * M_PI * fraction(words[HALF + i]);
    }
    K(formula)(WH_F_log, WH_FLOAT64)(radius, radius, radius, radius, HALF);
    K(formula)(WH_F_cos, WH_FLOAT64)(values->real, angle, angle, angle, HALF);
    K(formula)(WH_F_sin, WH_FLOAT64)(values->real + HALF, angle, angle, angle, HALF);
    for (int i = 0; i < BLOCK; i++)
        values->real[i] = p->a + p->b * sqrt(-2 * radius[i % HALF]) * values->real[i];
}

/* Scales a 128-bit fraction, so that even the widest range shows no bias. */
static void integers(const plan *p, int64_t first, block *values)
{
    __extension__ typedef unsigned __int128 wide;
    uint64_t words[2 * BLOCK];
    uint64_t range = (uint64_t)p->int_b - (uint64_t)p->int_a;
    draw_words(p, 2 * first, words);
    draw_words(p, 2 * first + BLOCK, words + BLOCK);
    for (int i = 0; i < BLOCK; i++) {
        wide scaled = (wide)words[i] * range + ((wide)words[BLOCK + i] * range >> 64);
        values->integer[i] = WH_WRAP(p->int_a, +, scaled >> 64);
    }
}

static void count_up(const plan *p, int64_t first, block *values)
{
    for (int i = 0; i < BLOCK; i++)
        if (p->integers)
            values->integer[i] = WH_WRAP(p->int_a, +, WH_WRAP(first + i, *, p->int_b));
        else
            values->real[i] = p->a + (double)(first + i) * p->b;
}

static void generate_range(void *args, int64_t begin, int64_t end)
{
    const plan *p = args;
    wh_converter *store = K(converter)(p->dtype, p->integers ? WH_INT64 : WH_FLOAT64);
    block values;
    for (int64_t at = begin; at < end; at += BLOCK) {
        p->compute(p, at, &values);
        store(p->out + at * (int64_t)wh_dtype_size(p->dtype), &values, wh_min64(BLOCK, end - at));
    }
}

void K(mask_words)(uint64_t key, int64_t first, uint32_t *words)
{
    draw(key, first / 2, words, words + BLOCK);
}

static void keep_range(void *args, int64_t begin, int64_t end)
{
    enum { PAIR = 2 * BLOCK };
    const plan *p = args;
    uint32_t threshold = wh_mask_threshold(p->a);
    uint8_t *restrict out = (uint8_t *)p->out;
    uint8_t any = p->a < 1;
    uint32_t words[PAIR];
    for (int64_t at = begin, count = 0; at < end; at += count) {
        int64_t skipped = (p->first + at) % PAIR;
        K(mask_words)(p->key, p->first + at - skipped, words);
        count = wh_min64(PAIR - skipped, end - at);
        for (int64_t i = 0; i < count; i++)
            out[at + i] = any & (words[skipped + i] >= threshold);
    }
}

static plan plan_of(const wh_tensor *out, const wh_tensor *a, const wh_tensor *b)
{
    plan p = {
        .dtype = out->dtype, .out = wh_data(out), .a = wh_first_double(a), .b = wh_first_double(b)};
    p.integers = a->dtype <= WH_INT64 && b->dtype <= WH_INT64;
    if (p.integers) {
        p.int_a = wh_first_int(a);
        p.int_b = wh_first_int(b);
    }
    return p;
}

wh_status K(arange)(const wh_call *call)
{
    plan p = plan_of(call->out[0], call->in[0], call->in[1]);
    p.compute = count_up;
    wh_parallel_for(wh_elements(call->out[0]), WH_GRAIN, generate_range, &p);
    return WH_OK;
}

wh_status K(random)(const wh_call *call)
{
    static void (*const distributions[])(const plan *, int64_t, block *) = {
        [WH_UNIFORM] = uniform, [WH_NORMAL] = normal, [WH_INTEGERS] = integers, [WH_KEEP] = NULL};
    plan p = plan_of(call->out[0], call->in[1], call->in[2]);
    p.key = wh_next_random_key();
    p.first = call->attr_count > 1 ? call->attr[1] : 0;
    p.integers = call->variant == WH_INTEGERS;
    p.compute = distributions[call->variant];
    wh_parallel_for(wh_elements(call->out[0]), WH_GRAIN / 4,
                    p.compute ? generate_range : keep_range, &p);
    return WH_OK;
}
