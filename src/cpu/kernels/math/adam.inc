#ifdef IS_REAL
static void FN(update)(void *args, int64_t begin, int64_t end)
{
    const plan *p = args;
    const wh_adam_settings *s = p->settings;
    T *restrict parameter = wh_data(p->in[0]);
    T *restrict moment1 = wh_data(p->in[1]);
    T *restrict moment2 = wh_data(p->in[2]);
    const T *restrict grad = wh_data(p->in[3]);
    const T beta1 = (T)s->beta1, rest1 = (T)(1 - s->beta1);
    const T beta2 = (T)s->beta2, rest2 = (T)(1 - s->beta2);
    const T rate = (T)s->rate, epsilon = (T)s->epsilon, decay = (T)s->decay, shrink = (T)s->shrink;
    const T tiny = sizeof(T) == sizeof(float) ? (T)FLT_MIN : (T)DBL_MIN;
    for (int64_t i = begin; i < end; i++) {
        T g = decay != 0 ? grad[i] + decay * parameter[i] : grad[i];
        T m = beta1 * moment1[i] + rest1 * g;
        T v = beta2 * moment2[i] + rest2 * g * g;
        parameter[i] = shrink * parameter[i] - rate * m / (M(sqrt)(v) + epsilon);
        /* A moment that decays into the subnormal numbers would slow every later step. */
        moment1[i] = M(fabs)(m) < tiny ? 0 : m;
        moment2[i] = v < tiny ? 0 : v;
    }
}
#endif
