/* Elementwise work: broadcasting, strides, casts and fused chains. The general kernel reads its
 * form from the arguments. With FIXED_FORM the same text has it as constants, the loops unroll,
 * and only the named formulas remain. */
#ifdef FIXED_FORM
#define FORM fixed
#define FORM_LOOP WH_UNROLL
#define EACH WH_EACH
#else
#define FORM p.form
#define FORM_LOOP WH_ROLLED
#define EACH 1
#define IS_USED(formula) 1
#endif

#define M(function) function
#define CASE_NONE(id, text)
#define CASE_LIBM(id, function) CASE_PLAIN(id, function(a))
#define CASE_PLAIN(id, expression)                                                                 \
    case id:                                                                                       \
        if (IS_USED(id))                                                                           \
            result = (expression);                                                                 \
        break;
#define COMPLEX_CASE(name, expression) CASE_PLAIN(WH_F_##name, expression)
#define INTEGER_CASE(name, flags, formulas, gradient, last)                                        \
    WH_FORM(WH_OF_INTEGERS, CASE, WH_F_##name, WH_FORMS_##formulas)
#define REAL_CASE(name, flags, formulas, gradient, last)                                           \
    WH_FORM(WH_OF_REALS, CASE, WH_F_##name, WH_FORMS_##formulas)

/* clang-format off */
WH_INLINE T apply(int formula, T a, T b, T c, bool *faulted)
{
    bool fault = false;
    T result = a;
    switch (formula) {
#if IS_COMPLEX
    COMPLEX_FORMULAS(COMPLEX_CASE)
#elif IS_INTEGER
    WH_FORMULAS(INTEGER_CASE)
#else
    WH_FORMULAS(REAL_CASE)
#endif
    }
    *faulted |= fault;
    return result;
}

#define INPUTS(X) X(x0) X(x1) X(x2) X(x3) X(x4) X(x5) X(x6) X(x7) X(x8) X(x9) X(x10) X(x11)
#define POINTER(name) AT(const char, name),
/* clang-format on */

KERNEL(wh_map_arguments, BUFFER(out) BUFFER(fault) INPUTS(BUFFER))
{
#ifdef FIXED_FORM
    const wh_map_form fixed = {FIXED_FORM};
#endif
    GLOBAL const char *inputs[] = {INPUTS(POINTER)};
    const int64_t first = GROUP * (WH_GROUP * EACH) + THREAD;
    T values[EACH][WH_MAP_OPERANDS + WH_MAP_STEPS];
    int64_t offsets[EACH][WH_MAP_OPERANDS];
    if (first >= p.count)
        return;

    /* All the loads come first, so that they are in flight together. Past the end a thread reads
     * its first element again, since another's may be being written in place. */
    WH_UNROLL
    for (int e = 0; e < EACH; e++) {
        int64_t rest = first + e * WH_GROUP < p.count ? first + e * WH_GROUP : first;
        FORM_LOOP
        for (int i = 0; i <= FORM.input_count; i++)
            offsets[e][i] = FORM.modes[i] == WH_CONTIGUOUS ? rest : 0;
        FORM_LOOP
        for (int d = FORM.rank - 1; d >= 0; d--) {
            wh_divisor axis = {p.words[3 * d], (uint64_t)p.words[3 * d + 1], p.words[3 * d + 2]};
            int64_t outer = d ? quotient(rest, axis) : 0;
            int64_t position = rest - outer * axis.size;
            FORM_LOOP
            for (int i = 0; i <= FORM.input_count; i++)
                if (FORM.modes[i] == WH_STRIDED)
                    offsets[e][i] += position * p.words[FORM.starts[i] + d];
            rest = outer;
        }
        FORM_LOOP
        for (int i = 0; i < FORM.input_count; i++) {
            if (FORM.modes[i] == WH_IMMEDIATE) {
                wh_bits bits = {(uint64_t)p.words[FORM.starts[i]],
                                (uint64_t)p.words[FORM.starts[i] + 1]};
                values[e][i] = from_bits(bits);
            } else {
                values[e][i] = load(FORM.dtypes[i], inputs[i], offsets[e][i]);
            }
        }
    }

    WH_UNROLL
    for (int e = 0; e < EACH; e++) {
        bool fault = false;
        T result = pair(0, 0);
        FORM_LOOP
        for (int s = 0; s < FORM.step_count; s++) {
            result = apply(FORM.steps[s][0], values[e][FORM.steps[s][2]],
                           values[e][FORM.steps[s][3]], values[e][FORM.steps[s][4]], &fault);
            if (s < FORM.step_count - 1)
                values[e][FORM.input_count + s] = rounded(FORM.steps[s][1], result);
        }
        if (first + e * WH_GROUP < p.count) {
            store(FORM.dtypes[FORM.input_count], AT(char, out), offsets[e][FORM.input_count],
                  result);
            if (fault)
                *AT(int64_t, fault) = 1;
        }
    }
}
