/* Sums [rows, 2, lines] over its rows, into two vectors. For a loss the second is then what the
 * first is divided by: for a mean, its total unless that is 0; and otherwise 1. */
KERNEL(wh_totals_arguments, BUFFER(first) BUFFER(second) BUFFER(parts))
{
    WITH_TEAMS;
    const member m = member_of(p.teams);
    const int64_t lines = p.teams.lines;
    sum a = {0, 0};
    sum b = {0, 0};
    SWEEP (k, 0, m.line < lines ? p.rows : 0) {
        gain(&a, AT(const T, parts)[2 * k * lines + m.line]);
        gain(&b, AT(const T, parts)[(2 * k + 1) * lines + m.line]);
    }
    a.value = ACROSS(WH_SUM, a.value, true);
    b.value = ACROSS(WH_SUM, b.value, true);
    if (p.what == WH_LOSS_SUM || (p.what == WH_LOSS_MEAN && b.value == 0))
        b.value = 1;
    if (m.line < lines && m.way == 0) {
        AT(T, first)[m.line] = p.what == WH_LOSS_MEAN ? a.value / b.value : a.value;
        AT(T, second)[m.line] = b.value;
    }
}
