/* An edge list's lines. Integer ids are parsed in parallel, and names in order by one thread. */
#include "io/edge_list.h"

#include "core/parallel.h"
#include "core/scope.h"
#include "engine/launch.h"
#include "io/chunks.h"

#include <stdatomic.h>

typedef struct {
    const wh_edge_table *table;
    wh_chunk *chunks;
    wh_entries out;
    int64_t lowest, highest; /* id */
    atomic_bool met_a_name;  /* under `renumber` */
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
        return wh_blame(fault, line, "expected %s%" PRId64 " fields, but found %" PRId64 ": '%s'",
                        bound, few ? table->fewest : table->most, count, wh_show_line(line).text);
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

static bool read_id(reader *r, wh_span field, int64_t *id, wh_fault *fault)
{
    bool is_integer = wh_read_count(field, "id", r->lowest, r->highest, id, fault);
    if (r->table->options.renumber) {
        /* 007 is a name, as it may be another node than 7. */
        bool padded = field.begin[0] == '0' && wh_is_digit(field.begin[1]);
        if (!is_integer || padded || field.begin[0] == '+')
            r->met_a_name = true;
        return !r->met_a_name;
    }
    wh_number number;
    if (!is_integer && !wh_is_number(field, &number))
        return wh_blame(fault, field.begin,
                        "the id '%s' is not an integer; for names, pass renumber=True",
                        wh_show(field).text);
    return is_integer;
}

/* A form without indices has no plain lines. */
WH_INLINE void parse_chunk(reader *r, wh_form f, wh_chunk *c)
{
    wh_spelling plain = r->table->spelling;
    plain.separator = (char)(plain.separator == '\t' ? ' ' : plain.separator);
    int64_t first_id = r->table->options.first_id;
    wh_entry e = {.value = {one}};
    const char *line = c->lines.begin;
    for (int64_t k = c->first; k < c->first + c->count; k++) {
        const char *next = f.indices ? wh_scan_plain_line(plain, f, line, &e) : NULL;
        if (next && wh_min64(e.index[0], e.index[1]) >= r->lowest &&
            wh_max64(e.index[0], e.index[1]) <= r->highest) {
            if (!store_weight(r, &e.value[0], k, line, &c->fault))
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
                !read_id(r, ids[0], &e.index[0], &c->fault) ||
                !read_id(r, ids[1], &e.index[1], &c->fault))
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
    const int *columns = r->table->columns;
    bool in_order =
        columns[WH_SOURCE_ID] == 0 && columns[WH_TARGET_ID] == 1 && !r->table->has_unused;
    for (wh_chunk *c = r->chunks + begin; c < r->chunks + end; c++) {
        if (in_order && columns[WH_WEIGHT] < 0)
            parse_chunk(r, (wh_form){2, 0}, c);
        else if (in_order && columns[WH_WEIGHT] == 2)
            parse_chunk(r, (wh_form){2, 1}, c);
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

static wh_status parse_names(const reader *r, wh_names *names)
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
            WH_TRY(wh_number_name(names, ids[0], &r->out.rows[k]));
            WH_TRY(wh_number_name(names, ids[1], &r->out.cols[k++]));
        }
        line = alone.end;
    }
    return WH_OK;
}

typedef struct {
    wh_entries entries;
    int64_t nodes;
    wh_tensor *ids;
} graph;

static wh_status read_names(const reader *r, graph *g)
{
    wh_names names = {0};
    wh_status status = parse_names(r, &names);
    g->nodes = names.count;
    if (status == WH_OK && !(g->ids = wh_vector_of(names.text.data, WH_UINT8, names.text.size)))
        status = wh_failure();
    wh_free_names(&names);
    return status;
}

static wh_status count_nodes(const wh_edge_list_options *options, graph *g)
{
    if (options->renumber) {
        g->ids = wh_renumber_integers(&g->entries);
        g->nodes = g->ids ? g->ids->shape[0] : 0;
        return g->ids ? WH_OK : wh_failure();
    }
    int64_t last = options->nodes - 1;
    for (int64_t k = 0; k < g->entries.count; k++)
        last = wh_max64(last, wh_max64(g->entries.rows[k], g->entries.cols[k]));
    g->nodes = last + 1;
    return WH_OK;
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
    if (!chunks.records && !table->header && !options->nodes)
        return wh_fail_on_line(table->source.path, 1, "the file holds no edges");
    WH_TRY(wh_entries_new(chunks.records, table->dtype <= WH_INT64 ? WH_INT64 : WH_FLOAT64,
                          &g->entries));
    reader r = {table, chunks.each, g->entries, INT64_MIN, INT64_MAX, false};
    if (table->has_names)
        return read_names(&r, g);
    if (!options->renumber) {
        r.lowest = options->first_id;
        if (__builtin_add_overflow(r.lowest, (options->nodes ? options->nodes : INT64_MAX) - 1,
                                   &r.highest))
            r.highest = INT64_MAX;
    }
    wh_parallel_for(chunks.count, 1, parse_chunks, &r);
    table->has_names = r.met_a_name;
    if (table->has_names)
        return WH_OK;
    const wh_fault *first = wh_first_fault(&chunks);
    return first ? wh_source_fail(&table->source, first) : count_nodes(options, g);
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
    const int64_t *order = wh_order_with_images(e, g->nodes);
    if (!order)
        return wh_failure();
    int64_t guilty = e->count;
    for (int64_t begin = 0, end = 0; begin < e->count; begin = end) {
        int64_t reverse = e->count;
        for (; end < e->count && wh_same_or_image(e, order[begin], order[end]); end++)
            if (e->rows[order[end]] != e->rows[order[begin]])
                reverse = wh_min64(reverse, order[end]);
        if (reverse == e->count)
            continue;
        for (int64_t i = begin; i < end; i++)
            needs_reverse[order[i]] = false;
        if (!is_balanced(e, order + begin, end - begin))
            guilty = wh_min64(guilty, reverse);
    }
    if (guilty == e->count)
        return WH_OK;
    const char *line = wh_find_record(wh_source_rest(source), guilty);
    return wh_fail_on_line(source->path, wh_source_line(source, line),
                           "the edge '%s' is also listed the other way, with another weight or "
                           "another number of times; read the file as directed, and combine the "
                           "matrix with its transpose",
                           wh_show_line(line).text);
}

static wh_status add_reverses(const wh_source *source, graph *g)
{
    const wh_entries listed = g->entries;
    bool *needs_reverse = wh_scratch(listed.count, sizeof(bool));
    if (!needs_reverse)
        return wh_failure();
    for (int64_t k = 0; k < listed.count; k++)
        needs_reverse[k] = listed.rows[k] != listed.cols[k];
    if (wh_uses_both_triangles(&listed))
        WH_TRY(find_listed_reverses(source, g, needs_reverse));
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

static wh_status read_graph(wh_edge_table *table, const char *path, graph *g)
{
    WH_TRY(wh_source_open_list(&table->source, path));
    WH_TRY(read_edges(table, g));
    if (table->has_names && !g->ids)
        WH_TRY(read_edges(table, g));
    return table->options.undirected ? add_reverses(&table->source, g) : WH_OK;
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
    if (!strchr(",;\t ", o->separator))
        return wh_fail(WH_ERR_VALUE,
                       "separator must be a comma, a semicolon, a tab or a space, not '%s'",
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

/* The results are the matrix and the ids. */
static wh_status read_file(const char *path, wh_edge_table *table, wh_tensor **results)
{
    graph g = {0};
    WH_TRY(wh_check_dtype(table->dtype));
    WH_TRY(check_options(&table->options));
    void *token = wh_begin_blocking(INT64_MAX);
    wh_status status = read_graph(table, path, &g);
    wh_source_close(&table->source);
    wh_end_blocking(token);
    WH_TRY(status);
    results[0] = wh_entries_to_matrix(&g.entries, table->dtype, (int64_t[]){g.nodes, g.nodes});
    results[1] = table->has_names ? g.ids : wh_placed(g.ids);
    return results[0] && (results[1] || !g.ids) ? WH_OK : wh_failure();
}

wh_tensor *wh_read_edge_list(const char *path, wh_dtype dtype, const wh_edge_list_options *options,
                             wh_tensor **ids)
{
    wh_edge_table table = {.dtype = dtype == WH_AUTO ? WH_FLOAT64 : dtype};
    if (options)
        table.options = *options;
    wh_tensor *results[2] = {NULL, NULL};
    wh_scope scope = wh_enter("read_edge_list");
    wh_leave_with(scope, read_file(path, &table, results), ids ? 2 : 1, results);
    if (ids)
        *ids = results[1];
    return results[0];
}
