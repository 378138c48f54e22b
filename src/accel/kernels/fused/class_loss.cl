/* The cross entropy of each line's softmax with its label, or the gradient in the line. A line that
 * is left out is never read. With `reduces`, `out` gets each group's sum of losses and of weights.
 */
KERNEL(wh_class_loss_arguments,
       BUFFER(out) BUFFER(unit) BUFFER(x) BUFFER(label) BUFFER(weight) BUFFER(g) BUFFER(divisor))
{
    WITH_TEAMS;
    const member m = member_of(p.teams);
    const bool exists = m.line < p.teams.lines;
    const int64_t start = m.line + quotient(m.line, p.inner) * (p.n - 1) * p.inner.size;
#define OF(name) AT(T, name)[start + k * p.inner.size]

    sum mass = {0, 0};
    T nonzero = 0;
    SWEEP (k, 0, exists && p.soft ? p.n : 0) {
        gain(&mass, OF(label));
        nonzero = OF(label) != 0 ? 1 : nonzero;
    }
    mass.value = ACROSS(WH_SUM, p.soft ? mass.value : 1, p.soft);
    nonzero = ACROSS(WH_MAX, nonzero, p.soft);
    const int64_t picked = exists && !p.soft ? index_at(AT(const char, label), p.wide, m.line) : -1;
    T share = nonzero;
    if (picked >= 0 && picked < p.n && !(p.ignores && picked == p.ignored))
        share = p.has_weight ? AT(const T, weight)[picked] : 1;
    const int64_t n = share != 0 ? p.n : 0;

    T top = -INFINITY;
    SWEEP (k, 0, n)
        top = combine(WH_MAX, top, OF(x));
    top = ACROSS(WH_MAX, top, true);
    const T each = from_bits(p.each);
    const T rest = from_bits(p.rest);
    sum powers = {0, 0};
    sum gaps = {0, 0};
#define TARGET (p.soft ? OF(label) : k == picked ? rest + each : each)
    SWEEP (k, 0, n) {
        gain(&powers, exp(OF(x) - top));
        if (!p.backward && TARGET != 0)
            gain(&gaps, TARGET * (top - OF(x)));
    }
    powers.value = ACROSS(WH_SUM, powers.value, true);
    gaps.value = ACROSS(WH_SUM, gaps.value, !p.backward);

    const bool leads = m.way == 0 && n > 0 && !p.backward;
    const T loss = leads ? share * (mass.value * log(powers.value) + gaps.value) : 0;
    const T losses = across(WH_SUM, loss, p.reduces ? WH_GROUP : 1, 1, shared);
    const T shares = across(WH_SUM, leads ? share : 0, p.reduces ? WH_GROUP : 1, 1, shared);
    if (p.reduces && THREAD == 0) {
        AT(T, out)[2 * GROUP] = losses;
        AT(T, out)[2 * GROUP + 1] = shares;
    } else if (!p.reduces && !p.backward && exists && m.way == 0) {
        AT(T, out)[m.line] = loss;
    }
    if (p.has_unit && ITEM == 0)
        *AT(T, unit) = 1;
    if (!p.backward || !exists)
        return;

    T factor = p.g_step < 0 ? from_bits(p.g) : AT(const T, g)[m.line * p.g_step];
    factor = (p.has_divisor ? factor / *AT(const T, divisor) : factor) * share;
    SWEEP (k, 0, p.n)
        OF(out) = n ? (exp(OF(x) - top) / powers.value * mass.value - TARGET) * factor : 0;
}
