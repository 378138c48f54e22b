/* Adam's step. */
KERNEL(wh_adam_arguments, BUFFER(parameter) BUFFER(moment1) BUFFER(moment2) BUFFER(grad))
{
    if (ITEM >= p.count)
        return;
    const T decay = from_bits(p.decay);
    const T x = AT(T, parameter)[ITEM];
    const T g = AT(const T, grad)[ITEM] + (decay != 0 ? decay * x : 0);
    const T m = from_bits(p.beta1) * AT(T, moment1)[ITEM] + from_bits(p.rest1) * g;
    const T v = from_bits(p.beta2) * AT(T, moment2)[ITEM] + from_bits(p.rest2) * g * g;
    AT(T, parameter)
    [ITEM] = from_bits(p.shrink) * x - from_bits(p.rate) * m / (sqrt(v) + from_bits(p.epsilon));
    AT(T, moment1)[ITEM] = m;
    AT(T, moment2)[ITEM] = v;
}
