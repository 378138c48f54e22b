/* An edge list's lines. Integer ids are parsed in parallel, and names in order by one thread. */
#include "io/formats/edge_list.h"

#include "base/parallel.h"
#include "engine/launch.h"
#include "io/text/chunks.h"
#include "tensor/scope.h"

#include <stdatomic.h>

typedef struct {
    const wh_edge_table *table;
    wh_chunk *chunks;
    wh_entries out;
    int64_t lowest, highest[2]; /* the valid ids; a separate limit for sources and targets */
    int64_t first_id;
    atomic_bool met_a_name; /* under `renumber` */
} reader;

static const wh_number one = {.digits = 1};

WH_INLINE bool store_weight(const reader *r, const wh_number *weight, int64_t k, const char *line,
                            wh_fault *fault)
{
    wh_dtype dtype = r->table->dtype;
    if (dtype > WH_INT64)
        return wh_fit_real(weight, dtype, (double *)r->out.data + k, line, fault);
    if (weight->exponent == -3 && wh_may_be_grouped(weight->text))
        return wh_blame(fault, line, "the integer '%s' is ambiguous; write it in digits alone",
                        wh_show(weight->text).text);
    return wh_fit_integer(weight, dtype, (int64_t *)r->out.data + k, line, fault);
}

static bool ends_at_comment(wh_span field)
{
    char next = field.end[strspn(field.end, " ")];
    return next == '#' || next == '%';
}

/* Finds the line's two ids, and stores its weight. */
static bool read_fields(const reader *r, const char *line, int64_t k, wh_span *ids, wh_fault *fault)
{
    const wh_edge_table *table = r->table;
    wh_span fields[WH_MAX_FIELDS];
    int64_t count = wh_split_edge(table, line, fields);
    if (count < table->fewest || count > table->most) {
        bool few = count < table->fewest;
        const char *bound = table->fewest == table->most ? "" : few ? "at least " : "at most ";
        bool may_be_sizes = k == 0 && count > 1 && count < 4 && wh_is_digit(*fields[0].begin) &&
                            !table->header && !table->declared.is_konect &&
                            table->options.header == WH_HEADER_AUTO;
        return wh_blame(fault, line, "expected %s%" PRId64 " fields, but found %" PRId64 ": '%s'%s",
                        bound, few ? table->fewest : table->most, count, wh_show_line(line).text,
                        may_be_sizes ? "; if these count the nodes and edges, pass header=True"
                                     : "");
    }
    for (int role = 0; role < WH_WEIGHT; role++) {
        ids[role] = fields[table->columns[role]];
        if (ids[role].begin == ids[role].end)
            return wh_blame(fault, line, "the %s is missing", role ? "target" : "source");
        if (table->has_names && table->spelling.separator != ' ' && ends_at_comment(ids[role]))
            return wh_blame(fault, line,
                            "'%s' may end in a comment or in the rest of a name; quote the name",
                            wh_show_line(line).text);
    }
    wh_number weight = one;
    int column = table->columns[WH_WEIGHT];
    return (column < 0 ||
            wh_read_value(fields[column], table->spelling.decimal_mark, &weight, fault)) &&
           store_weight(r, &weight, k, line, fault);
}

static bool read_id(reader *r, wh_span field, int side, int64_t *id, wh_fault *fault)
{
    bool is_integer = wh_read_count(field, "id", r->lowest, r->highest[side], id, fault);
    if (r->table->options.renumber) {
        /* 007 is a name, as it may be another node than 7. */
        bool padded = field.begin[0] == '0' && wh_is_digit(field.begin[1]);
        if (!is_integer || padded || field.begin[0] == '+')
            r->met_a_name = true;
        return !r->met_a_name;
    }
    wh_number number;
    if (is_integer || wh_is_number(field, &number))
        return is_integer;
    wh_lines text = r->table->source.block;
    bool is_footer = field.begin >= wh_next_line(text, r->table->source.at) &&
                     wh_record_after(text, field.begin) == text.end;
    return wh_blame(fault, field.begin, "the id '%s' is not an integer; %s", wh_show(field).text,
                    is_footer
                        ? "put # before a last line that is no edge; only renumber takes names"
                        : "for names, pass renumber=True");
}

/* With no indices in `f`, every line takes the slow path. */
WH_INLINE void parse_chunk(reader *r, wh_form f, wh_chunk *c)
{
    wh_spelling plain = r->table->spelling;
    plain.separator = (char)(plain.separator == '\t' ? ' ' : plain.separator);
    int64_t first_id = r->first_id;
    wh_entry e = {.value = {one}};
    const wh_number *weight = r->table->columns[WH_WEIGHT] < 0 ? &one : &e.value[0];
    const char *line = c->lines.begin;
    for (int64_t k = c->first; k < c->first + c->count; k++) {
        const char *next = f.indices ? wh_scan_plain_line(plain, f, line, &e) : NULL;
        if (next && wh_min64(e.index[0], e.index[1]) >= r->lowest && e.index[0] <= r->highest[0] &&
            e.index[1] <= r->highest[1]) {
            if (!store_weight(r, f.values ? weight : &one, k, line, &c->fault))
                return;
        } else {
            const char *record = wh_next_record(c->lines, line);
            if (record != line) {
                line = record;
                k--;
                continue;
            }
            wh_span ids[2];
            if (!read_fields(r, line, k, ids, &c->fault) ||
                !read_id(r, ids[0], 0, &e.index[0], &c->fault) ||
                !read_id(r, ids[1], 1, &e.index[1], &c->fault))
                return;
            next = wh_next_line(c->lines, line);
        }
        r->out.rows[k] = e.index[0] - first_id;
        r->out.cols[k] = e.index[1] - first_id;
        line = next;
    }
}

static void parse_chunks(void *args, int64_t begin, int64_t end)
{
    reader *r = args;
    const wh_edge_table *table = r->table;
    const int *columns = table->columns;
    /* The fast path treats tabs as blanks, so it sees an empty field only as a wrong count. */
    bool is_plain =
        columns[WH_SOURCE_ID] == 0 && columns[WH_TARGET_ID] == 1 && columns[WH_WEIGHT] <= 2 &&
        table->fewest <= table->width &&
        (!table->has_unused || table->spelling.separator != '\t' || table->most == table->width);
    for (wh_chunk *c = r->chunks + begin; c < r->chunks + end; c++) {
        if (is_plain && table->width == 2)
            parse_chunk(r, (wh_form){2, 0}, c);
        else if (is_plain && table->width == 3)
            parse_chunk(r, (wh_form){2, 1}, c);
        else if (is_plain && table->width == 4)
            parse_chunk(r, (wh_form){2, 2}, c);
        else
            parse_chunk(r, (wh_form){0, 0}, c);
    }
}

/* Among names, a line that reads as a comment or as the header could be an edge. */
static bool check_line_of_names(const wh_edge_table *table, const char *line, bool is_record,
                                wh_fault *fault)
{
    wh_span all = {line, wh_next_line(table->source.block, line)};
    int64_t quotes = 0;
    for (const char *p = line; is_record && p < all.end; p++)
        quotes += *p == '"';
    if (quotes % 2)
        return wh_blame(fault, line, "a quote is not closed on its line: '%s'",
                        wh_show_line(line).text);
    if (is_record && wh_holds(all, '\0'))
        return wh_blame(fault, line, "the line holds a zero byte");
    if (wh_match_word(line, "\xef\xbb\xbf"))
        return wh_blame(fault, line,
                        "a byte-order mark comes here, as where two files were joined");
    if (is_record && table->header && memcmp(line, table->header, (size_t)(all.end - line)) == 0)
        return wh_blame(fault, line, "the header comes again");
    wh_span word = wh_next_word(line);
    if (!is_record && word.end - word.begin > 1 && word.begin[1] != word.begin[0] &&
        wh_split_names(line, table->spelling.separator, NULL, 0) >= table->fewest)
        return wh_blame(fault, line,
                        "'%s' may be a comment or an edge; a comment needs a blank after its "
                        "mark, and a source's name cannot start with # or %%",
                        wh_show_line(line).text);
    return true;
}

static wh_status parse_names(const reader *r, wh_names *sources, wh_names *targets)
{
    const wh_source *source = &r->table->source;
    int64_t k = 0;
    for (const char *line = source->at; line < source->block.end;) {
        wh_lines alone = {line, wh_next_line(source->block, line)};
        bool is_record = wh_next_record(alone, line) == line;
        wh_fault fault;
        wh_span ids[2];
        if (!check_line_of_names(r->table, line, is_record, &fault) ||
            (is_record && !read_fields(r, line, k, ids, &fault)))
            return wh_source_fail(source, &fault);
        if (is_record) {
            WH_TRY(wh_number_name(sources, ids[0], &r->out.rows[k]));
            WH_TRY(wh_number_name(targets, ids[1], &r->out.cols[k++]));
        }
        line = alone.end;
    }
    return WH_OK;
}

typedef struct {
    wh_entries entries;
    int64_t shape[2];
    wh_tensor *ids[2]; /* the second only if it is bipartite */
} graph;

static wh_status read_names(const reader *r, graph *g)
{
    int last = r->table->kind.bipartite;
    wh_names names[2] = {0};
    wh_status status = parse_names(r, &names[0], &names[last]);
    for (int side = 0; side <= last; side++) {
        const wh_bytes *text = &names[side].text;
        g->shape[side] = g->shape[1] = names[side].count;
        if (status == WH_OK && !(g->ids[side] = wh_vector_of(text->data, WH_UINT8, text->size)))
            status = wh_failure();
        wh_free_names(&names[side]);
    }
    return status;
}

static wh_status renumber(bool bipartite, graph *g)
{
    const wh_entries *e = &g->entries;
    for (int side = 0; side <= bipartite; side++) {
        /* The columns follow the rows in memory. */
        g->ids[side] = wh_renumber_integers(side ? e->cols : e->rows, e->count * (2 - bipartite));
        if (!g->ids[side])
            return wh_failure();
        g->shape[side] = g->shape[1] = g->ids[side]->shape[0];
    }
    return WH_OK;
}

/* The size that the caller gave for the rows or the columns, or 0. */
static int64_t given_size(const wh_edge_table *table, int side)
{
    return side && table->kind.targets ? table->kind.targets : table->options.nodes;
}

/* Whether to trust the file that ids start at 1, unless one of them is 0. */
static bool may_count_from_one(const wh_edge_table *table)
{
    return table->declared.is_konect && !table->options.first_id && !table->kind.from_zero;
}

static void find_shape(const wh_edge_table *table, int64_t first_id, graph *g)
{
    const wh_entries *e = &g->entries;
    for (int side = 0; side < 2; side++) {
        const int64_t *nodes = side ? e->cols : e->rows;
        int64_t last = (first_id == 1 ? table->declared.shape[side] : 0) - 1;
        for (int64_t k = 0; k < e->count; k++)
            last = wh_max64(last, nodes[k]);
        g->shape[side] = given_size(table, side) ? given_size(table, side) : last + 1;
    }
    if (!table->kind.bipartite)
        g->shape[0] = g->shape[1] = wh_max64(g->shape[0], g->shape[1]);
}

/* Many programs write the numbers of nodes and of edges above the edges. */
static bool starts_with_sizes(const wh_edge_table *table, const wh_entries *e)
{
    enum { FEWEST = 8 }; /* with fewer lines, the first may fit by chance */
    if (table->options.header != WH_HEADER_AUTO || table->header || table->declared.is_konect ||
        table->columns[WH_SOURCE_ID] != 0 || e->count < FEWEST)
        return false;
    wh_span fields[WH_MAX_FIELDS];
    int64_t count = wh_split_edge(table, table->source.at, fields);
    int64_t edges = 0;
    wh_fault ignored;
    if (count > 3 ||
        !wh_read_count(fields[count - 1], "", e->count - 1, e->count - 1, &edges, &ignored))
        return false;
    for (int64_t k = 1; k < e->count; k++)
        if (e->rows[k] > e->rows[0] || e->cols[k] > (count == 3 ? e->cols[0] : e->rows[0]))
            return false;
    return true;
}

/* Integer ids, of which `first_id` is node 0. Sets `met_a_name`, or else the first fault. */
static const wh_fault *parse_integers(reader *r, const wh_chunks *chunks, int64_t first_id)
{
    r->first_id = first_id;
    r->lowest = r->table->options.renumber ? INT64_MIN : first_id;
    for (int side = 0; side < 2; side++) {
        int64_t size = given_size(r->table, side);
        if (r->table->options.renumber ||
            __builtin_add_overflow(first_id, (size ? size : INT64_MAX) - 1, &r->highest[side]))
            r->highest[side] = INT64_MAX;
    }
    for (int64_t i = 0; i < chunks->count; i++)
        chunks->each[i].fault.at = NULL;
    wh_parallel_for(chunks->count, 1, parse_chunks, r);
    return wh_first_fault(chunks);
}

/* Sets `has_names`, and reads no further, if the ids turn out to be names. */
static wh_status read_edges(wh_edge_table *table, graph *g)
{
    const wh_edge_list_options *options = &table->options;
    wh_fault fault;
    wh_chunks chunks;
    if (!wh_find_edge_layout(table, &fault))
        return wh_source_fail(&table->source, &fault);
    WH_TRY(wh_cut_into_chunks(wh_source_rest(&table->source), &chunks));
    if (!chunks.records && !table->header && !options->nodes && !table->declared.shape[0])
        return wh_fail_on_line(table->source.path, 1, "the file holds no edges");
    WH_TRY(wh_entries_new(chunks.records, table->dtype <= WH_INT64 ? WH_INT64 : WH_FLOAT64,
                          &g->entries));
    reader r = {.table = table, .chunks = chunks.each, .out = g->entries};
    if (table->has_names)
        return read_names(&r, g);
    bool from_one = may_count_from_one(table) && !options->renumber;
    const wh_fault *first = parse_integers(&r, &chunks, from_one ? 1 : options->first_id);
    if (from_one && first && first->at[0] == '0')
        first = parse_integers(&r, &chunks, 0);
    table->has_names = r.met_a_name;
    if (table->has_names)
        return WH_OK;
    if (first)
        return wh_source_fail(&table->source, first);
    const char *line = table->source.at;
    if (!wh_is_head(&table->source) && starts_with_sizes(table, &g->entries))
        return wh_fail_on_line(table->source.path, wh_source_line(&table->source, line),
                               "'%s' looks like the numbers of nodes and edges; pass header=True; "
                               "if it is an edge, header=False",
                               wh_show_line(line).text);
    if (options->renumber)
        return renumber(table->kind.bipartite, g);
    find_shape(table, r.first_id, g);
    return WH_OK;
}

/* Whether the weights of these edges, between two nodes, come to the same in each direction. */
static bool is_balanced(const wh_entries *e, const int64_t *edges, int64_t count)
{
    uint64_t integers[2] = {0, 0};
    double reals[2] = {0, 0};
    for (const int64_t *k = edges; k < edges + count; k++) {
        bool down = e->rows[*k] > e->cols[*k];
        if (e->values->dtype == WH_INT64)
            integers[down] += ((const uint64_t *)e->data)[*k];
        else
            reals[down] += ((const double *)e->data)[*k];
    }
    return integers[0] == integers[1] &&
           (reals[0] == reals[1] || (isnan(reals[0]) && isnan(reals[1])));
}

/* Clears `needs_reverse` for the edges that the file lists in both directions. */
static wh_status find_listed_reverses(const wh_source *source, const graph *g, bool *needs_reverse)
{
    const wh_entries *e = &g->entries;
    const int64_t *order = wh_order_with_mirrors(e, g->shape[0]);
    if (!order)
        return wh_failure();
    int64_t offender = e->count;
    for (int64_t begin = 0, end = 0; begin < e->count; begin = end) {
        int64_t reverse = e->count;
        for (; end < e->count && wh_same_or_mirror(e, order[begin], order[end]); end++)
            if (e->rows[order[end]] != e->rows[order[begin]])
                reverse = wh_min64(reverse, order[end]);
        if (reverse == e->count)
            continue;
        for (int64_t i = begin; i < end; i++)
            needs_reverse[order[i]] = false;
        if (!is_balanced(e, order + begin, end - begin))
            offender = wh_min64(offender, reverse);
    }
    if (offender == e->count)
        return WH_OK;
    const char *line = wh_find_record(wh_source_rest(source), offender);
    return wh_fail_on_line(source->path, wh_source_line(source, line),
                           "the edge '%s' is also listed the other way, with another weight or "
                           "another number of times; pass undirected=False, and combine the "
                           "matrix with its transpose",
                           wh_show_line(line).text);
}

static wh_status add_reverses(const wh_edge_table *table, graph *g)
{
    const wh_entries listed = g->entries;
    bool *needs_reverse = wh_scratch(listed.count, sizeof(bool));
    if (!needs_reverse)
        return wh_failure();
    for (int64_t k = 0; k < listed.count; k++)
        needs_reverse[k] = listed.rows[k] != listed.cols[k];
    if (!table->declared.repeats && wh_uses_both_triangles(&listed))
        WH_TRY(find_listed_reverses(&table->source, g, needs_reverse));
    int64_t count = listed.count;
    for (int64_t k = 0; k < listed.count; k++)
        count += needs_reverse[k];
    WH_TRY(wh_entries_new(count, listed.values->dtype, &g->entries));
    wh_entries reversed = listed;
    reversed.rows = listed.cols;
    reversed.cols = listed.rows;
    for (int64_t k = 0, at = listed.count; k < listed.count; k++) {
        wh_copy_entry(&g->entries, k, &listed, k);
        if (needs_reverse[k])
            wh_copy_entry(&g->entries, at++, &reversed, k);
    }
    return WH_OK;
}

static wh_status read_listed(wh_edge_table *table, graph *g)
{
    wh_read_declaration(table);
    WH_TRY(read_edges(table, g));
    return table->has_names && !g->ids[0] ? read_edges(table, g) : WH_OK;
}

static wh_status check_head(const wh_source *head, const void *unread)
{
    wh_edge_table table = *(const wh_edge_table *)unread;
    table.source = *head;
    return read_listed(&table, &(graph){0});
}

static wh_status read_graph(wh_edge_table *table, const char *path, graph *g)
{
    WH_TRY(wh_source_open(&table->source, path, WH_WHOLE_FILE, check_head, table));
    WH_TRY(read_listed(table, g));
    return table->options.undirected ? add_reverses(table, g) : WH_OK;
}

static wh_status check_kind(const wh_edge_list_options *o, const wh_graph_kind *kind)
{
    if (kind->bipartite && (kind->square || o->undirected))
        return wh_fail(WH_ERR_VALUE, "a bipartite matrix cannot also be %s",
                       kind->square ? "square" : "undirected");
    if (kind->directed && o->undirected)
        return wh_fail(WH_ERR_VALUE, "a graph cannot be both directed and undirected");
    if (kind->targets && (kind->targets < 0 || !kind->bipartite || o->renumber))
        return wh_fail(WH_ERR_VALUE,
                       "a second size in num_nodes, here %" PRId64
                       ", must be positive, and needs bipartite=True without renumber",
                       kind->targets);
    return WH_OK;
}

static wh_status check_options(const wh_edge_list_options *o)
{
    if (o->nodes < 0)
        return wh_fail(WH_ERR_VALUE, "num_nodes must be positive, but is %" PRId64, o->nodes);
    if (o->renumber && (o->nodes || o->first_id))
        return wh_fail(WH_ERR_VALUE, "renumber leaves no use for %s, which is %" PRId64,
                       o->nodes ? "num_nodes" : "first_id", o->nodes ? o->nodes : o->first_id);
    if ((unsigned)o->header > WH_HEADER_ABSENT)
        return wh_fail(WH_ERR_VALUE, "header cannot be %d", (int)o->header);
    if (!strchr(",;:\t ", o->separator))
        return wh_fail(WH_ERR_VALUE,
                       "separator must be a comma, a semicolon, a tab, a space or '::', not '%s'",
                       wh_show((wh_span){&o->separator, &o->separator + 1}).text);
    if (o->column_count && (o->column_count < 2 || o->column_count > WH_ROLES || !o->columns))
        return wh_fail(WH_ERR_VALUE, "columns must hold 2 or 3 numbers, not %d",
                       o->columns ? o->column_count : 0);
    for (int i = 0; i < o->column_count; i++)
        if (o->columns[i] < 0 || o->columns[i] >= WH_MAX_FIELDS ||
            o->columns[i] == o->columns[(i + 1) % o->column_count])
            return wh_fail(WH_ERR_VALUE, "columns must differ, and be from 0 to %d, but are %s",
                           WH_MAX_FIELDS - 1, wh_sizes_text(o->column_count, o->columns).text);
    return WH_OK;
}

/* `results` gets the matrix, then the lists of ids. The caller has room for `lists` lists. */
static wh_status read_file(const char *path, wh_edge_table *table, int lists, wh_tensor **results)
{
    graph g = {0};
    WH_TRY(wh_check_dtype(table->dtype));
    WH_TRY(check_options(&table->options));
    WH_TRY(check_kind(&table->options, &table->kind));
    void *token = wh_begin_blocking(INT64_MAX);
    wh_status status = read_graph(table, path, &g);
    wh_source_close(&table->source);
    wh_end_blocking(token);
    WH_TRY(status);
    if (g.ids[1] && lists == 1)
        return wh_fail_on_line(path, 1,
                               "the graph is bipartite, so it has two lists of ids; use "
                               "wh_read_edge_list_as");
    results[0] = wh_entries_to_matrix(&g.entries, table->dtype, g.shape);
    for (int side = 0; side < 2 && g.ids[side]; side++) {
        results[1 + side] = table->has_names ? g.ids[side] : wh_placed(g.ids[side]);
        if (!results[1 + side])
            return wh_failure();
    }
    return results[0] ? WH_OK : wh_failure();
}

static wh_tensor *read_edge_list(const char *path, wh_dtype dtype,
                                 const wh_edge_list_options *options, const wh_graph_kind *kind,
                                 int lists, wh_tensor **ids)
{
    wh_edge_table table = {.dtype = dtype == WH_AUTO ? WH_FLOAT64 : dtype};
    if (options)
        table.options = *options;
    if (kind)
        table.kind = *kind;
    wh_tensor *results[3] = {NULL, NULL, NULL};
    wh_scope scope = wh_enter("read_edge_list");
    wh_leave_with(scope, read_file(path, &table, lists, results), 1 + lists, results);
    for (int side = 0; side < lists; side++)
        ids[side] = results[1 + side];
    return results[0];
}

wh_tensor *wh_read_edge_list(const char *path, wh_dtype dtype, const wh_edge_list_options *options,
                             wh_tensor **ids)
{
    return read_edge_list(path, dtype, options, NULL, ids ? 1 : 0, ids);
}

wh_tensor *wh_read_edge_list_as(const char *path, wh_dtype dtype,
                                const wh_edge_list_options *options, const wh_graph_kind *kind,
                                wh_tensor *ids[2])
{
    return read_edge_list(path, dtype, options, kind, ids ? 2 : 0, ids);
}
