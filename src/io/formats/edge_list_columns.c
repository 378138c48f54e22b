/* Which columns of an edge list hold the source, the target and the weight: those the caller chose,
 * or else those the header names, or else the first three, unless a sample casts doubt. */
#include "io/formats/edge_list.h"

enum { SAMPLE = 256, SAMPLE_WIDTH = 4 };

#define CHOOSE "choose with columns=(source, target) or (source, target, weight)"
#define OR_WEIGHTS "; if column 2 does hold weights, columns=(0, 1, 2)"

static const char *const known_names[][24] = {
    [WH_SOURCE_ID] = {"source", "src", "from", "fromnodeid", "sourceid", "srcid"},
    [WH_TARGET_ID] = {"target", "dst", "dest", "destination", "to", "tonodeid", "targetid",
                      "dstid"},
    [WH_WEIGHT] = {"weight", "weights", "value", "rating", "edgeweight", "bookrating", "w", "sign",
                   "strength"},
    [WH_ATTRIBUTE] = {"time", "timestamp", "ts", "unixts", "date", "datetime", "year", "type",
                      "kind", "label", "relation", "predicate", "edgeid"}};

static const char *const sides[][24] = {
    [WH_SOURCE_ID] = {"user", "userid"}, [WH_TARGET_ID] = {"item", "itemid", "movie", "movieid"}};

/* Case, `_`, `-`, blanks, a type ("user_id:token") and a unit ("weight (kg)") make no difference.
 */
static int find_name(const wh_span *names, int64_t count, const char *const *known)
{
    for (; *known; known++)
        for (int i = 0; i < wh_min64(count, WH_MAX_FIELDS); i++) {
            const char *p = names[i].begin;
            const char *rest = *known;
            for (; p < names[i].end && *rest; p++) {
                if ((*p | 0x20) == *rest)
                    rest++;
                else if (rest == *known || (*p != '_' && *p != '-' && *p != ' '))
                    break;
            }
            if (!*rest && (p == names[i].end || *p == ':' || *wh_skip_blanks(p) == '('))
                return i;
        }
    return -1;
}

int wh_find_column(const wh_edge_table *table, const wh_span *names, int64_t count, int role)
{
    int found = find_name(names, count, known_names[role]);
    bool by_side = found < 0 && role < WH_WEIGHT && table->kind.bipartite;
    return by_side ? find_name(names, count, sides[role]) : found;
}

static void set_columns(wh_edge_table *table, int source, int target, int weight)
{
    memcpy(table->columns, (int[]){source, target, weight}, sizeof table->columns);
}

static bool choose_by_name(wh_edge_table *table, const wh_span *names, int64_t count,
                           wh_fault *fault)
{
    int found[WH_ATTRIBUTE + 1];
    for (int role = 0; role <= WH_ATTRIBUTE; role++)
        found[role] = wh_find_column(table, names, count, role);
    set_columns(table, found[WH_SOURCE_ID], found[WH_TARGET_ID], found[WH_WEIGHT]);
    if (found[WH_SOURCE_ID] >= 0 && found[WH_TARGET_ID] >= 0)
        return true;

    if (!table->kind.bipartite && !table->kind.square && !table->options.undirected &&
        find_name(names, count, sides[WH_SOURCE_ID]) >= 0 &&
        find_name(names, count, sides[WH_TARGET_ID]) >= 0)
        return wh_blame(fault, table->header,
                        "'%s' names users and items; pass bipartite=True; if they are the "
                        "same nodes, bipartite=False",
                        wh_show_line(table->header).text);

    /* The ids are the first two columns if the names rule out the third. */
    set_columns(table, 0, 1, found[WH_WEIGHT]);
    if (names[0].begin == names[0].end)
        return wh_blame(fault, table->header,
                        "the first column has no name, and may number the rows; " CHOOSE);
    if (count == 3 && find_name(names, 2, (const char *[]){"relation", "predicate", NULL}) == 1)
        return wh_blame(fault, table->header, "'%s' names a triple; pass columns=(0, 2)",
                        wh_show_line(table->header).text);
    for (int role = 0; role <= WH_ATTRIBUTE; role++) {
        int at = found[role];
        if (at >= 0 && (role < WH_WEIGHT ? at != role : at < 2))
            return wh_blame(fault, table->header, "column %d is called '%s'; " CHOOSE, at,
                            wh_show(names[at]).text);
    }
    if (table->width == 2 || found[WH_WEIGHT] == 2 || found[WH_ATTRIBUTE] == 2)
        return true;
    return wh_blame(fault, table->header,
                    "'%s' does not say which columns hold the source and the target; " CHOOSE,
                    wh_show_line(table->header).text);
}

/* One column of a sample of lines spread over the file. */
typedef struct {
    wh_span fields[SAMPLE];
    int count, words, numbers, integers, times;
    int rises, falls; /* from one line to the next */
    double last, largest;
} column;

/* A year, a date such as 20240131 with or without its time, or Unix time in s, ms, us or ns. */
static bool is_time(double x)
{
    if ((x >= 1900 && x <= 2100 && x == floor(x)) || (x >= 19e6 && x < 21e6) ||
        (x >= 19e12 && x < 21e12))
        return true;
    for (int i = 0; i < 3 && x >= 4.2e9; i++)
        x /= 1000;
    return x >= 3e8 && x < 4.2e9;
}

/* Unlike "12kg" and "$5", which are weights that cannot be read. */
static bool is_word(wh_span field)
{
    const char *p = field.begin;
    for (; p < field.end && !wh_is_digit(*p); p++)
        if ((*p | 0x20) >= 'a' && (*p | 0x20) <= 'z')
            return true;
    return p == field.end && p > field.begin;
}

static void add_field(column *c, wh_span field)
{
    wh_number number;
    c->fields[c->count++] = field;
    if (!wh_is_number(field, &number)) {
        c->words += is_word(field);
        c->times += strspn(field.begin, "0123456789") == 4 && field.begin[4] == '-'; /* ISO 8601 */
        return;
    }
    double x = wh_number_to_double(&number);
    c->integers += wh_is_whole(&number) && !number.negative;
    c->times += is_time(x);
    c->rises += c->numbers && x > c->last;
    c->falls += c->numbers && x < c->last;
    c->numbers++;
    c->last = x;
    c->largest = fmax(c->largest, x);
}

static void take_sample(const wh_edge_table *table, column *columns)
{
    wh_lines text = wh_source_rest(&table->source);
    int64_t step = (text.end - text.begin) / SAMPLE;
    const char *line = text.begin;
    for (int i = 1; i <= SAMPLE && line < text.end; i++) {
        wh_span fields[WH_MAX_FIELDS];
        if (wh_split_edge(table, line, fields) >= table->width)
            for (int j = 0; j < wh_min64(table->width, SAMPLE_WIDTH); j++)
                add_field(&columns[j], fields[j]);
        const char *mark = text.begin + i * step - 1 + !step;
        line = wh_record_after(text, mark > line ? mark : line);
    }
}

static bool holds_words(const column *c)
{
    return 2 * c->words > c->count;
}

static bool holds_integers(const column *c)
{
    return c->count && c->integers == c->count;
}

/* A few may be 0 or -1, for unknown. A column that only rises also counts: it holds elapsed times
 * or edge numbers. */
static bool holds_times(const column *c)
{
    return (c->count && 10 * c->times >= 9 * c->count) ||
           (holds_integers(c) && c->rises >= 16 && !c->falls);
}

/* Whether `c` spans the same range as the id column `like`, while `other` does not. */
static bool holds_ids(const column *c, const column *like, const column *other)
{
    return holds_integers(c) && c->count >= 16 &&
           (c->largest >= 32 || other->times == other->count) &&
           fabs(c->largest - like->largest) <= 0.1 * c->largest &&
           (other->largest > 2 * c->largest || 2 * other->largest < c->largest);
}

/* How many fields of `c` are among those of `in`, or if that is `c`, among the earlier ones. */
static int count_among(const column *c, const column *in)
{
    int total = 0;
    for (int i = 0; i < c->count; i++) {
        wh_span a = c->fields[i];
        bool found = false;
        for (const wh_span *b = in->fields; !found && b < in->fields + (c == in ? i : in->count);
             b++)
            found = a.end - a.begin == b->end - b->begin &&
                    memcmp(a.begin, b->begin, (size_t)(a.end - a.begin)) == 0;
        total += found;
    }
    return total;
}

/* A score. In (head, relation, tail) triples, relations repeat and never occur as heads. */
static int likeness_to_relations(const column *c, const column *heads)
{
    bool other_kind = holds_words(c) && !holds_words(heads);
    return other_kind * 4 * SAMPLE + count_among(c, c) - 2 * count_among(c, heads);
}

static bool check_third_column(const wh_edge_table *table, const column *c, wh_fault *fault)
{
    const char *line = table->source.at;
    wh_excerpt shown = wh_show_line(line);
    bool has_one_side = !table->kind.bipartite;
    if (holds_words(&c[2])) {
        int lead = likeness_to_relations(&c[1], &c[0]) - likeness_to_relations(&c[2], &c[0]);
        if (!lead)
            return wh_blame(fault, line, "'%s' is a triple, with no weight; " CHOOSE, shown.text);
        return wh_blame(fault, line,
                        "'%s' looks like a triple with its relation in column %d; pass "
                        "columns=(0, %d)",
                        shown.text, lead > 0 ? 1 : 2, lead > 0 ? 2 : 1);
    }
    if (holds_times(&c[2]))
        return wh_blame(fault, line,
                        "column 2 looks like timestamps or the edges' ids, as in '%s'; pass "
                        "columns=(0, 1)" OR_WEIGHTS,
                        shown.text);
    if (table->declared.is_konect)
        return true;
    if (has_one_side && holds_integers(&c[0]) && holds_integers(&c[2]) &&
        (holds_words(&c[1]) || (c[1].largest < c[2].largest && holds_ids(&c[2], &c[0], &c[1]))))
        return wh_blame(fault, line,
                        "'%s' looks like a triple with its relation in column 1; pass "
                        "columns=(0, 2)" OR_WEIGHTS,
                        shown.text);
    if (has_one_side && c[0].largest > c[2].largest && holds_ids(&c[2], &c[1], &c[0]))
        return wh_blame(
            fault, line,
            "the ids seem to be in columns 1 and 2 of '%s'; pass columns=(1, 2)" OR_WEIGHTS,
            shown.text);
    return true;
}

static bool choose_by_position(wh_edge_table *table, wh_fault *fault)
{
    const wh_declaration *declared = &table->declared;
    bool has_edges = table->source.at < table->source.block.end;
    bool weighs = has_edges && table->width > 2 && !declared->unweighted;
    set_columns(table, 0, 1, weighs ? 2 : -1);
    column c[SAMPLE_WIDTH] = {0};
    if (weighs)
        take_sample(table, c);
    bool are_triples = holds_integers(&c[2]) && table->width == 3;
    if (table->count && (are_triples || table->options.header != WH_HEADER_PRESENT))
        return wh_blame(fault, table->count, "'%s' looks like a count of the %s below; pass %s",
                        wh_show_line(table->count).text, are_triples ? "triples" : "edges",
                        are_triples ? "columns=(0, 1)" OR_WEIGHTS : "header=True");
    if (!weighs || declared->weighted)
        return true;
    if (wh_is_head(&table->source) && table->width <= SAMPLE_WIDTH && c[2].numbers)
        return true; /* only a sample of all the lines can say what the numbers are */
    if (table->width > 3 && !declared->is_konect) {
        const char *line = table->source.at;
        if (table->width > 4 || !holds_times(&c[3]) || holds_times(&c[2]) || holds_words(&c[2]) ||
            holds_ids(&c[2], &c[0], &c[1]))
            return wh_blame(fault, line, "there are %" PRId64 " columns; " CHOOSE, table->width);
        if (!table->kind.bipartite)
            return wh_blame(fault, line,
                            "there are 4 columns, as of ratings with timestamps; if users rate "
                            "items, pass bipartite=True; if they rate each other, "
                            "columns=(0, 1, 2)");
    }
    return check_third_column(table, c, fault);
}

/* The last comment above the edges, if it has a word for each column, or else NULL. */
static const char *split_comment(const wh_edge_table *table, wh_span *names)
{
    const char *begin = table->source.block.begin;
    const char *line = table->source.at;
    while (line > begin && strchr(" \t\n,;", line[-1]))
        line--;
    if (line == begin || table->width > WH_MAX_FIELDS)
        return NULL;
    while (line > begin && line[-1] != '\n')
        line--;
    line += strspn(line, "%# \t");
    char separator = wh_find_separator(line, (int)table->width);
    return wh_split_line(line, separator, names, WH_MAX_FIELDS) == table->width ? line : NULL;
}

/* Whether the names are all known, and the source and the target are among them. */
static bool are_known(const wh_edge_table *table, const wh_span *names)
{
    int known = 0;
    for (int role = 0; role <= WH_ATTRIBUTE; role++) {
        bool found = wh_find_column(table, names, table->width, role) >= 0;
        if (!found && role < WH_WEIGHT)
            return false;
        known += found;
    }
    return known == table->width;
}

bool wh_choose_columns(wh_edge_table *table, wh_fault *fault)
{
    char separator = table->spelling.separator;
    const char *header = table->header;
    wh_span names[WH_MAX_FIELDS];
    int64_t count = header ? wh_split_line(header, separator, names, WH_MAX_FIELDS) : 0;
    const char *comment = header ? NULL : split_comment(table, names);
    if (comment && are_known(table, names)) {
        header = comment;
        count = table->width;
    } else if (comment && table->width == 3 && !table->options.column_count &&
               !table->declared.is_konect && wh_find_column(table, names, 3, WH_ATTRIBUTE) == 2) {
        return wh_blame(fault, comment, "'%s' may name the columns; pass columns=(0, 1)" OR_WEIGHTS,
                        wh_show_line(comment).text);
    }
    wh_number number;
    /* With blanks as separators, a two-word name would shift the names after it. */
    bool has_named_columns = count >= 2 && !wh_is_number(names[1], &number) &&
                             (separator != ' ' || count <= table->width);
    bool is_given = table->options.column_count;
    table->fewest = table->most = table->width;
    if (!is_given && has_named_columns && count < table->width)
        return wh_blame(fault, header,
                        "a column has no name, and the first may number the rows; " CHOOSE);
    if (!is_given && !(has_named_columns ? choose_by_name(table, names, count, fault)
                                         : choose_by_position(table, fault)))
        return false;

    const int *columns = table->columns;
    int used = 1 + (int)wh_max64(columns[WH_WEIGHT], wh_max64(columns[0], columns[1]));
    if (has_named_columns)
        table->width = table->most = wh_max64(count, table->width);
    table->has_unused = table->width > (columns[WH_WEIGHT] < 0 ? 2 : 3);
    /* With blanks as separators, only the count reveals a missing or two-word field. */
    if (is_given || (has_named_columns && separator != ' '))
        table->fewest = used;
    if (is_given ? !has_named_columns || separator == ' '
                 : !has_named_columns && table->declared.is_konect &&
                       (used == 3 || table->declared.unweighted)) {
        table->fewest = used;
        table->most = INT64_MAX;
    }
    return true;
}
