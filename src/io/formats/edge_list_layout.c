/* An edge list has no banner, so its first lines vote on its separator, its width and its kind of
 * ids. What stands above the first edge is a title or a header only where it cannot be an edge. */
#include "io/formats/edge_list.h"

enum { VOTERS = 32 };

typedef struct {
    char separator;
    bool has_integers; /* both ids are integers */
    int64_t width;
} line_shape;

int64_t wh_split_edge(const wh_edge_table *table, const char *line, wh_span *fields)
{
    char separator = table->spelling.separator;
    if (table->has_names)
        return wh_split_names(line, separator, fields, WH_MAX_FIELDS);
    int64_t count = wh_split_line(line, separator, fields, WH_MAX_FIELDS);
    /* Tab-separated numbers may be aligned with any mixture of tabs and spaces. */
    bool wrong_count = table->has_unused ? count < 2 : count < table->fewest || count > table->most;
    if (separator == '\t' && wrong_count)
        return wh_split_line(line, ' ', fields, WH_MAX_FIELDS);
    return count;
}

static bool is_number(wh_span field)
{
    wh_number number;
    return wh_is_number(field, &number);
}

static bool is_integer(wh_span field)
{
    wh_number number;
    return wh_is_number(field, &number) && wh_is_whole(&number);
}

/* As in "ann bob 0,5". */
static bool has_only_a_decimal_comma(const char *line)
{
    wh_span fields[3];
    return wh_split_names(line, ' ', fields, 3) == 3 && is_number(fields[2]) &&
           !wh_holds((wh_span){line, fields[2].begin}, ',');
}

static line_shape shape_of(const wh_edge_table *table, const char *line)
{
    const char given[] = {table->options.separator, '\0'};
    const char *separators = *given ? given : "\t;, ";
    int source = table->columns[WH_SOURCE_ID];
    int target = table->columns[WH_TARGET_ID];
    wh_span fields[WH_MAX_FIELDS];
    for (const char *s = separators; *s; s++) {
        int64_t count = wh_split_line(line, *s, fields, WH_MAX_FIELDS);
        if (count > wh_max64(source, target) && is_integer(fields[source]) &&
            is_integer(fields[target]))
            return (line_shape){*s, true, count};
    }
    for (const char *s = separators;; s++) {
        int64_t count = wh_split_names(line, *s, fields, 0);
        if (!s[1] || (count >= 2 && !(*s == ',' && has_only_a_decimal_comma(line))))
            return (line_shape){*s, false, count};
    }
}

/* Titles come first, so a tie goes to the later line. Without `renumber`, only integers will do. */
static line_shape vote(const wh_edge_table *table)
{
    wh_lines text = table->source.block;
    line_shape shapes[VOTERS];
    line_shape best = {' ', true, 2};
    int most = 0;
    const char *line = wh_next_record(text, text.begin);
    for (int i = 0; i < VOTERS && line < text.end; i++, line = wh_record_after(text, line)) {
        line_shape s = shapes[i] = shape_of(table, line);
        int votes = s.has_integers && !table->options.renumber ? VOTERS : 0;
        for (int j = 0; j <= i; j++)
            votes += shapes[j].separator == s.separator && shapes[j].width == s.width &&
                     shapes[j].has_integers == s.has_integers;
        if (votes >= most && s.width >= 2) {
            most = votes;
            best = s;
        }
    }
    return best;
}

/* Rewrites MovieLens's "::" as ", ". A name may contain "::" too, so it counts as the separator
 * only on a line of numbers. */
static void replace_double_colons(wh_edge_table *table)
{
    wh_lines text = table->source.block;
    bool found = table->options.separator == ':';
    const char *line = wh_next_record(text, text.begin);
    for (int i = 0; i < VOTERS && line < text.end && !table->options.separator;
         i++, line = wh_record_after(text, line)) {
        const char *colons = line + strspn(line, "0123456789");
        found |= wh_match_word(colons, "::") &&
                 *wh_skip_blanks(line + strspn(line, "0123456789:.-")) == '\n';
    }
    if (!found)
        return;
    table->options.separator = ',';
    for (char *p = (char *)text.begin; p < text.end; p++)
        if (p[0] == ':' && p[1] == ':') {
            p[0] = ',';
            p[1] = ' ';
        }
}

typedef struct {
    wh_span fields[WH_MAX_FIELDS];
    int64_t count;
    uint64_t numbers; /* a bit for each field that is one */
} row;

static row row_at(const wh_edge_table *table, const char *line)
{
    row r = {.numbers = 0};
    r.count = wh_split_names(line, table->spelling.separator, r.fields, WH_MAX_FIELDS);
    for (int i = 0; i < wh_min64(r.count, WH_MAX_FIELDS); i++)
        r.numbers |= (uint64_t)is_number(r.fields[i]) << i;
    return r;
}

static bool has_column(const wh_edge_table *table, const row *r, int role)
{
    return wh_find_column(table, r->fields, r->count, role) >= 0;
}

static bool could_be_edge(const wh_edge_table *table, const row *r)
{
    return table->spelling.separator == ' ' ? r->count == table->width : r->count >= 2;
}

/* The next record, skipping horizontal rules such as "-----". */
static const char *next_row(wh_lines text, const char *line)
{
    do
        line = wh_record_after(text, line);
    while (line < text.end && line[strspn(line, "-=+|, \t\r")] == '\n');
    return line;
}

/* The line that names the source and target columns, or NULL. Titles above it may look like edges
 * between names, but under `renumber` only one of them may. */
static const char *find_known_header(const wh_edge_table *table)
{
    wh_lines text = table->source.block;
    const char *line = table->source.at;
    for (int i = 0, like_edges = 0; i < VOTERS && like_edges < 2 && line < text.end;
         i++, line = next_row(text, line)) {
        row r = row_at(table, line);
        bool fits = table->spelling.separator != ' ' || r.count <= table->width;
        if (fits && !r.numbers && has_column(table, &r, WH_SOURCE_ID) &&
            has_column(table, &r, WH_TARGET_ID))
            return line;
        if (shape_of(table, line).has_integers)
            break;
        like_edges += table->options.renumber && could_be_edge(table, &r);
    }
    return NULL;
}

static bool ask_for_header(const char *line, wh_fault *fault)
{
    return wh_blame(fault, line,
                    "'%s' may be a header or an edge; pass header=True or header=False",
                    wh_show_line(line).text);
}

/* Above integer ids, lines of words are a title, and the last is the header if it is wide enough.
 */
static bool find_header_above_integers(wh_edge_table *table, wh_fault *fault)
{
    wh_lines text = table->source.block;
    bool is_present = table->options.header == WH_HEADER_PRESENT;
    const char *line = table->source.at;
    for (int like_edges = 0; line < text.end && !shape_of(table, line).has_integers;
         line = next_row(text, line)) {
        row r = row_at(table, line);
        if (r.count == 1 && is_integer(r.fields[0])) {
            table->count = line;
            continue;
        }
        bool starts_with_word = wh_is_heading(line);
        if (!starts_with_word && !wh_is_heading(wh_next_word(line).end))
            break;
        like_edges += r.count == table->width;
        if (like_edges > (table->options.renumber ? 1 : 2))
            return wh_blame(fault, line,
                            "'%s' may be a header or an edge; put # before each line that is no "
                            "edge, and pass header=False",
                            wh_show_line(line).text);
        if (!is_present && (!starts_with_word || (r.count == table->width && r.numbers)))
            return ask_for_header(line, fault);
        bool lacks_one =
            r.count == table->width - 1 && r.count >= 2 && *line == '"'; /* as R writes it */
        table->header = r.count >= table->width || lacks_one ? line : NULL;
    }
    if (line == text.end) { /* a file cannot be all title */
        line = table->source.at;
        table->header = table->count = NULL;
    }
    if (is_present && !table->header && !table->count && line < text.end) {
        table->header = line;
        line = next_row(text, line);
    }
    table->source.at = line;
    return true;
}

/* Whether a row below has a number in the same column as `first`, or the same word in one that
 * `columns` leaves out, such as a relation. */
static bool is_like_the_rest(const wh_edge_table *table, const row *first, const char *line)
{
    wh_lines text = table->source.block;
    if (line == text.end)
        return first->numbers != 0;
    for (int i = 0; i < VOTERS && line < text.end; i++, line = next_row(text, line)) {
        row r = row_at(table, line);
        if (r.numbers & first->numbers)
            return true;
        for (int j = 0; j < wh_min64(wh_min64(r.count, first->count), WH_MAX_FIELDS); j++) {
            wh_span a = first->fields[j];
            wh_span b = r.fields[j];
            if (j != table->columns[0] && j != table->columns[1] && a.begin < a.end &&
                a.end - a.begin == b.end - b.begin &&
                memcmp(a.begin, b.begin, (size_t)(a.end - a.begin)) == 0)
                return true;
        }
    }
    return false;
}

/* With text ids, the first line that could be an edge is either one or the header. Returns that
 * line if it is ambiguous, and else NULL. */
static const char *find_header_above_names(wh_edge_table *table)
{
    wh_lines text = table->source.block;
    for (const char *line = table->source.at; line < text.end; line = next_row(text, line)) {
        row r = row_at(table, line);
        if (!could_be_edge(table, &r))
            continue;
        const char *next = next_row(text, line);
        if (table->options.header == WH_HEADER_PRESENT ||
            (r.count > 2 && !r.numbers &&
             wh_find_column(table, r.fields, r.count, WH_WEIGHT) > 1)) {
            table->header = line;
            table->source.at = next;
            return NULL;
        }
        bool names_both_ids =
            has_column(table, &r, WH_SOURCE_ID) && has_column(table, &r, WH_TARGET_ID);
        return !names_both_ids && is_like_the_rest(table, &r, next) ? NULL : line;
    }
    return NULL;
}

static void find_decimal_mark(wh_edge_table *table)
{
    char separator = table->spelling.separator;
    int weight = table->columns[WH_WEIGHT];
    bool any_blanks = separator == '\t' && !table->has_names && table->most == WH_ROLES;
    wh_mark_search search = {.separator = (char)(any_blanks ? ' ' : separator),
                             .first_column = weight,
                             .end_column = weight + 1,
                             .comma_is_likely = separator == ';',
                             .mark = '.'};
    if (weight >= 0)
        wh_find_decimal_mark(&search, wh_source_rest(&table->source), true);
    table->spelling.decimal_mark = search.mark;
}

bool wh_find_edge_layout(wh_edge_table *table, wh_fault *fault)
{
    wh_source *source = &table->source;
    wh_edge_list_options *options = &table->options;
    wh_span banner = wh_next_word(source->block.begin);
    if (wh_is_word(banner, "%%matrixmarket") || wh_is_word(banner, "%matrixmarket"))
        return wh_blame(fault, source->block.begin,
                        "this is a Matrix Market file; use read_matrix_market");
    for (int role = 0; role < WH_ROLES; role++)
        table->columns[role] = role < options->column_count ? (int)options->columns[role]
                               : role < WH_WEIGHT           ? role
                                                            : -1;
    replace_double_colons(table);
    line_shape shape = vote(table);
    if (table->declared.is_konect && shape.has_integers && shape.separator == '\t' &&
        !options->separator) {
        options->separator = ' '; /* it mixes tabs and spaces */
        shape = vote(table);
    }
    bool met_names = table->has_names;
    table->has_names |= options->renumber && !shape.has_integers;
    table->header = table->count = NULL;
    table->has_unused = false;
    table->width = shape.width;
    table->spelling.separator = shape.separator;
    source->at = wh_next_record(source->block, source->block.begin);

    const char *doubtful = NULL;
    if (options->header != WH_HEADER_ABSENT) {
        table->header = find_known_header(table);
        if (table->header)
            source->at = next_row(source->block, table->header);
        else if (table->has_names || !shape.has_integers)
            doubtful = find_header_above_names(table);
        else if (!find_header_above_integers(table, fault))
            return false;
    }
    if (!wh_choose_columns(table, fault))
        return false;
    if (doubtful && options->renumber)
        return ask_for_header(doubtful, fault);

    /* The vote assumed ids in columns 0 and 1, so it is void if the header says otherwise. */
    if (!options->column_count && table->columns[WH_SOURCE_ID] + table->columns[WH_TARGET_ID] > 1)
        table->has_names = met_names;
    find_decimal_mark(table);
    return true;
}
