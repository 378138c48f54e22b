/* The softmax of each line along the middle of [outer, n, inner], its logarithm, or from either and
 * its gradient `g`, the gradient in the operand. */
KERNEL(wh_softmax_arguments, BUFFER(out) BUFFER(x) BUFFER(g))
{
    WITH_TEAMS;
    const member m = member_of(p.teams);
    const int64_t n = m.line < p.teams.lines ? p.n : 0;
    const int64_t start = m.line + quotient(m.line, p.inner) * (p.n - 1) * p.inner.size;
#define OF(name) AT(T, name)[start + k * p.inner.size]

    T top = -INFINITY;
    SWEEP (k, 0, p.backward ? 0 : n)
        top = combine(WH_MAX, top, OF(x));
    top = ACROSS(WH_MAX, top, !p.backward);
    sum s = {0, 0};
    SWEEP (k, 0, n)
        gain(&s, !p.backward ? exp(OF(x) - top) : p.of_log ? OF(g) : OF(g) * OF(x));
    const T total = ACROSS(WH_SUM, s.value, true);
    const T log_total = p.of_log && !p.backward ? log(total) : 0;
    SWEEP (k, 0, n)
        if (p.backward)
            OF(out) = p.of_log ? OF(g) - exp(OF(x)) * total : OF(x) * (OF(g) - total);
        else
            OF(out) = p.of_log ? OF(x) - top - log_total : exp(OF(x) - top) / total;
}
