/* Along each row of a pattern, for each column of the values `x`: the sum; or the softmax, unless
 * `x` is that already; and from its gradient `g`, the gradient in the scores. Dropout may follow
 * the softmax. Teams take the short lines, and then the whole group takes its long ones in turn. */
KERNEL(wh_row_softmax_arguments,
       BUFFER(out) BUFFER(slopes) BUFFER(starts) BUFFER(order) BUFFER(x) BUFFER(g) BUFFER(keep))
{
    WITH_TEAMS;
    member m = member_of(p.teams);
    const int slots = WH_GROUP >> p.teams.ways;
    const int slot = (int)(m.line - GROUP * slots);
    bool waits = false;
#define PLACE ((p.has_order ? AT(const int32_t, order)[k] : k) * p.inner.size + column)
#define SHARE(at) (p.normalizes ? exp(AT(T, x)[at] - top) / powers.value : AT(T, x)[at])
#define DROPPED(value, at)                                                                         \
    (!p.has_keep ? (value) : AT(const uint8_t, keep)[at] ? (value)*from_bits(p.kept_scale) : 0)

    int turn = -1;
    do {
        const int64_t row = quotient(m.line, p.inner);
        const int64_t column = m.line - row * p.inner.size;
        const int64_t begin = m.line < p.teams.lines ? AT(const int64_t, starts)[row] : 0;
        int64_t end = m.line < p.teams.lines ? AT(const int64_t, starts)[row + 1] : 0;
        if (turn < 0) {
            waits = end - begin > WH_TEAM * m.ways && slots > 1;
            end = waits ? begin : end;
        }

        T top = -INFINITY;
        SWEEP (k, begin, p.normalizes ? end : 0)
            top = combine(WH_MAX, top, AT(T, x)[PLACE]);
        top = ACROSS(WH_MAX, top, p.normalizes);
        sum powers = {0, 0};
        sum pulls = {0, 0};
        SWEEP (k, begin, end) {
            const int64_t at = PLACE;
            const T power = p.normalizes ? exp(AT(T, x)[at] - top) : AT(T, x)[at];
            gain(&powers, power);
            if (p.backward)
                gain(&pulls, power * DROPPED(AT(T, g)[at], at));
        }
        powers.value = ACROSS(WH_SUM, powers.value, true);
        pulls.value = ACROSS(WH_SUM, pulls.value, p.backward) / (p.normalizes ? powers.value : 1);
        SWEEP (k, begin, end) {
            const int64_t at = PLACE;
            const T share = SHARE(at);
            const T pull = p.backward ? DROPPED(AT(T, g)[at], at) : 0;
            if (p.backward)
                AT(T, slopes)[at] = share * (pull - pulls.value) * from_bits(p.factor);
            if (p.normalizes || !p.backward)
                AT(T, out)[at] = p.normalizes ? DROPPED(share, at) : powers.value;
        }

        turn = (int)across(WH_MIN, waits && slot > turn ? slot : slots, WH_GROUP, 1, shared);
        m.line = GROUP * slots + turn;
        m.way = THREAD;
        m.ways = WH_GROUP;
        m.apart = 1;
    } while (turn < slots);
}
