/* An edge list has no banner, so its first lines vote on its separator, its width and its kind of
 * ids. What stands above the first edge is a title or a header only where it cannot be an edge. */
#include "io/edge_list.h"

enum { VOTERS = 32 };
enum { TIME = WH_ROLES, ROW_NUMBER };

typedef struct {
    char separator;
    bool has_integers; /* as its ids */
    int64_t width;
} line_shape;

static const char *const known_names[][8] = {
    [WH_SOURCE_ID] = {"source", "src", "from", "fromnodeid"},
    [WH_TARGET_ID] = {"target", "dst", "dest", "destination", "to", "tonodeid"},
    [WH_WEIGHT] = {"weight", "weights", "value"},
    [TIME] = {"time", "timestamp", "ts", "unixts", "date", "datetime", "year"},
    [ROW_NUMBER] = {"id", "index", "row_id", "edge", "edge_id", "unnamed: 0"}};

/* The first of `fields` that has a known name for `role`, or -1. */
static int find_name(const wh_span *fields, int64_t count, int role)
{
    for (int i = 0; i < wh_min64(count, WH_MAX_FIELDS); i++)
        for (const char *const *name = known_names[role]; *name; name++)
            if (wh_is_word(fields[i], *name))
                return i;
    return -1;
}

int64_t wh_split_edge(const wh_edge_table *table, const char *line, wh_span *fields)
{
    char separator = table->spelling.separator;
    if (table->has_names)
        return wh_split_names(line, separator, fields, WH_MAX_FIELDS);
    int64_t count = wh_split_line(line, separator, fields, WH_MAX_FIELDS);
    /* Numbers are lined up with any mixture of tabs and spaces. */
    bool misfits = table->has_unused ? count < 2 : count < table->fewest || count > table->most;
    if (separator == '\t' && misfits)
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

static bool names_both_ends(const wh_span *fields, int64_t count)
{
    return find_name(fields, count, WH_SOURCE_ID) >= 0 &&
           find_name(fields, count, WH_TARGET_ID) >= 0;
}

static bool has_a_number(const wh_span *fields, int64_t count)
{
    for (int i = 0; i < wh_min64(count, WH_MAX_FIELDS); i++)
        if (is_number(fields[i]))
            return true;
    return false;
}

/* The header that names the source and the target, or else the first line. Above it, a title may
 * look like an edge between names, though under `renumber` only in one of its lines. */
static const char *skip_to_known_header(const wh_edge_table *table, int64_t width)
{
    wh_lines text = table->source.block;
    const char *line = table->source.at;
    for (int i = 0, like_edges = 0; i < VOTERS && like_edges < 2 && line < text.end;
         i++, line = wh_record_after(text, line)) {
        wh_span fields[WH_MAX_FIELDS];
        int64_t count = wh_split_names(line, table->spelling.separator, fields, WH_MAX_FIELDS);
        if (count == width && names_both_ends(fields, count) && !has_a_number(fields, count))
            return line;
        if (shape_of(table, line).has_integers)
            break;
        like_edges += table->options.renumber && count >= 2;
    }
    return table->source.at;
}

/* The first edge of a table of integers. Of the lines of words that are as wide as the table, one
 * may be a title and the next a header; any under that header is an edge. */
static const char *skip_headings(wh_edge_table *table, const char *line, int64_t width)
{
    wh_lines text = table->source.block;
    int wide_lines_left = 2;
    for (; line < text.end && wh_is_heading(line) && !shape_of(table, line).has_integers;
         line = wh_record_after(text, line)) {
        wh_span fields[WH_MAX_FIELDS];
        int64_t count = wh_split_line(line, table->spelling.separator, fields, WH_MAX_FIELDS);
        if (line[strspn(line, "-=+|, \t\r")] == '\n') /* a rule under a heading */
            continue;
        if (count == width && (!wide_lines_left || has_a_number(fields, count)))
            return line;
        if (count == width)
            wide_lines_left = names_both_ends(fields, count) ? 0 : wide_lines_left - 1;
        /* Under `renumber`, two lines that could be edges between names are that. */
        if (table->options.renumber && table->header && count == width)
            table->has_names = true;
        bool lacks_one = count == width - 1 && count >= 2 &&
                         (*line == '"' || find_name(fields, 1, WH_SOURCE_ID) == 0);
        table->header = count >= width || lacks_one ? line : NULL;
    }
    return line;
}

/* The first line under any title, in a table of names. */
static const char *skip_title(const wh_edge_table *table, const char *line, int64_t width)
{
    wh_lines text = table->source.block;
    char separator = table->spelling.separator;
    for (; line < text.end; line = wh_record_after(text, line)) {
        int64_t count = wh_split_names(line, separator, NULL, 0);
        if (separator == ' ' ? count == width : count >= 2)
            break;
    }
    return line;
}

static bool find_header_among_names(wh_edge_table *table, int64_t width, wh_fault *fault)
{
    wh_source *source = &table->source;
    const char *line = skip_title(table, source->at, width);
    if (line == source->block.end)
        return true;
    wh_span fields[WH_MAX_FIELDS];
    int64_t count = wh_split_names(line, table->spelling.separator, fields, WH_MAX_FIELDS);
    int weight = table->options.column_count ? table->columns[WH_WEIGHT] : 2;
    bool has_weight = weight >= 0 && weight < count;
    bool weighs = has_weight && is_number(fields[weight]);
    bool named = names_both_ends(fields, count);
    if (table->options.header == WH_HEADER_PRESENT || (named && !weighs) ||
        (has_weight && find_name(&fields[weight], 1, WH_WEIGHT) == 0)) {
        table->header = line;
        source->at = wh_record_after(source->block, line);
        return true;
    }
    if (!named && (weighs || is_number(fields[0]) || is_number(fields[1])))
        return true;
    return wh_blame(fault, line,
                    "'%s' may be a header or an edge; pass header=True or header=False",
                    wh_show_line(line).text);
}

static bool find_header(wh_edge_table *table, int64_t width, wh_fault *fault)
{
    wh_source *source = &table->source;
    if (table->options.header == WH_HEADER_ABSENT)
        return true;
    source->at = skip_to_known_header(table, width);
    const char *line = table->has_names ? NULL : skip_headings(table, source->at, width);
    if (table->has_names) {
        table->header = NULL;
        return find_header_among_names(table, width, fault);
    }
    if (line == source->block.end && table->options.header == WH_HEADER_PRESENT) {
        line = source->at; /* lest edges between names all pass for a title */
        table->header = NULL;
    }
    if (!table->header && line < source->block.end && table->options.header == WH_HEADER_PRESENT) {
        table->header = line;
        line = wh_record_after(source->block, line);
    }
    /* Nothing but words is an empty graph only if they name the columns. */
    if (line == source->block.end && table->options.header == WH_HEADER_AUTO &&
        (table->header != source->at || shape_of(table, source->at).width != width))
        table->header = NULL;
    else
        source->at = line;
    return true;
}

/* With no `columns`, and no header that names them, they are the source, the target and a weight.
 */
static bool check_default_columns(const wh_edge_table *table, const wh_span *names, int64_t count,
                                  int64_t width, wh_fault *fault)
{
    const char *advice = "choose with columns=(source, target) or (source, target, weight)";
    if (count > 0 && (count < width || names[0].begin == names[0].end))
        return wh_blame(fault, table->header,
                        "the first column has no name, and may number the rows; %s", advice);
    if (width > WH_ROLES)
        return wh_blame(fault, table->header ? table->header : table->source.at,
                        "there are %" PRId64 " columns; %s", width, advice);
    if (count != width)
        return true;
    if (count == WH_ROLES && find_name(names, 1, ROW_NUMBER) == 0 &&
        find_name(names, count, WH_WEIGHT) < 0)
        return wh_blame(fault, table->header,
                        "column 0 is called '%s', and may number the rows; %s",
                        wh_show(names[0]).text, advice);
    for (int role = 0; role <= TIME; role++) {
        int found = find_name(names, count, role);
        if (found >= 0 && found != role)
            return wh_blame(fault, table->header, "column %d is called '%s'; %s", found,
                            wh_show(names[found]).text, advice);
    }
    return true;
}

static bool choose_columns(wh_edge_table *table, int64_t width, wh_fault *fault)
{
    wh_span names[WH_MAX_FIELDS];
    char separator = table->spelling.separator;
    int64_t count =
        table->header ? wh_split_line(table->header, separator, names, WH_MAX_FIELDS) : 0;
    int *columns = table->columns;
    bool chosen = table->options.column_count;
    int found[WH_ROLES];
    for (int role = 0; role < WH_ROLES; role++)
        found[role] = find_name(names, count, role);
    bool named = found[WH_SOURCE_ID] >= 0 && found[WH_TARGET_ID] >= 0 &&
                 (separator == ' ' ? count == width : count >= width);
    /* A third column by another name is the weight, as it is without a header. */
    bool plain = count <= WH_ROLES && found[WH_SOURCE_ID] == 0 && found[WH_TARGET_ID] == 1;
    if (!chosen && named && !plain && (found[WH_WEIGHT] >= 0 || count == 2)) {
        memcpy(columns, found, sizeof found);
        chosen = true;
    }
    if (!chosen) {
        if (count == WH_ROLES && found[WH_WEIGHT] == 2)
            width = wh_max64(width, count); /* even if the first lines leave it empty */
        columns[WH_WEIGHT] = width > 2 ? 2 : -1;
        table->fewest = table->most = width;
        return check_default_columns(table, names, count, width, fault);
    }
    table->fewest = 1 + wh_max64(columns[WH_WEIGHT], wh_max64(columns[0], columns[1]));
    table->most = count && separator != ' ' ? wh_max64(count, width) : INT64_MAX;
    table->has_unused = wh_max64(count, width) > table->fewest;
    /* Between blanks, a field that is missing or has two words shows only in the count. */
    if (separator == ' ' && !table->options.column_count)
        table->fewest = table->most = count;
    return true;
}

bool wh_find_edge_layout(wh_edge_table *table, wh_fault *fault)
{
    wh_source *source = &table->source;
    const wh_edge_list_options *options = &table->options;
    if (wh_is_word(wh_next_word(source->block.begin), "%%matrixmarket"))
        return wh_blame(fault, source->block.begin,
                        "this is a Matrix Market file; use read_matrix_market");
    for (int role = 0; role < WH_ROLES; role++)
        table->columns[role] = role < options->column_count ? (int)options->columns[role]
                               : role < WH_WEIGHT           ? role
                                                            : -1;
    line_shape shape = vote(table);
    bool met_names = table->has_names;
    table->has_names |= options->renumber && !shape.has_integers;
    table->header = NULL;
    table->has_unused = false;
    table->spelling.separator = shape.separator;
    source->at = wh_next_record(source->block, source->block.begin);
    if (!find_header(table, shape.width, fault) || !choose_columns(table, shape.width, fault))
        return false;

    /* The vote says nothing of ids that the header puts in other columns. */
    if (!options->column_count && table->columns[WH_SOURCE_ID] + table->columns[WH_TARGET_ID] > 1)
        table->has_names = met_names;

    int weight = table->columns[WH_WEIGHT];
    bool any_blanks = shape.separator == '\t' && !table->has_names && table->most == WH_ROLES;
    wh_mark_search search = {.separator = (char)(any_blanks ? ' ' : shape.separator),
                             .first_column = weight,
                             .end_column = weight + 1,
                             .comma_is_likely = shape.separator == ';',
                             .mark = '.'};
    if (weight >= 0)
        wh_find_decimal_mark(&search, wh_source_rest(source), true);
    table->spelling.decimal_mark = search.mark;
    return true;
}
