/* The comments with which KONECT, Network Repository and SNAP say what a file holds. */
#include "io/formats/edge_list.h"

/* Whether `word` is in `list`, where each word is followed by a space. */
static bool is_among(wh_span word, const char *list)
{
    for (const char *end; (end = strchr(list, ' ')); list = end + 1) {
        char known[24] = {0};
        memcpy(known, list, (size_t)(end - list));
        if (wh_is_word(word, known))
            return true;
    }
    return false;
}

static const char *after_marks(const char *line)
{
    return line + strspn(line, "%#\" \t");
}

/* As in "% 3 2 3": the edges, the rows and the columns. */
static void read_shape(const char *line, int64_t *shape)
{
    wh_span word = wh_next_word(after_marks(line));
    wh_fault ignored;
    int64_t sizes[3];
    for (int i = 0; i < 3; i++, word = wh_next_word(word.end))
        if (!wh_read_count(word, "size", 0, INT64_MAX, &sizes[i], &ignored))
            return;
    if (word.begin == word.end)
        memcpy(shape, sizes + 1, 2 * sizeof *shape);
}

/* The end of the leading comments, which may have up to three lines of title among them. */
static const char *end_of_top(wh_lines text)
{
    const char *line = wh_next_record(text, text.begin);
    for (int i = 0; i < 3 && line < text.end && wh_is_heading(line); i++)
        line = wh_record_after(text, line);
    return line;
}

void wh_read_declaration(wh_edge_table *table)
{
    wh_lines text = table->source.block;
    wh_declaration *d = &table->declared;
    const char *end = end_of_top(text);
    bool is_directed = false;
    bool undirected = false;
    bool bipartite = false;
    for (const char *line = text.begin; line < end; line = wh_next_line(text, line)) {
        char mark = *wh_next_word(line).begin;
        if (mark != '%' && mark != '#')
            continue;
        wh_span kind = wh_next_word(after_marks(line));
        wh_span weights = wh_next_word(kind.end);
        bool unweighted = wh_is_word(weights, "unweighted");
        bool weighted = is_among(weights, "weighted posweighted multiweighted multiposweighted ");
        bool repeats =
            is_among(weights, "positive dynamic multisigned multiweighted multiposweighted ");
        if (d->is_konect) {
            read_shape(line, d->shape);
        } else if (mark == '%' && is_among(kind, "sym asym bip undirected directed bipartite ") &&
                   (unweighted || weighted || repeats || is_among(weights, " signed "))) {
            *d = (wh_declaration){true, unweighted, weighted, repeats, {0, 0}};
            undirected = is_among(kind, "sym undirected ");
            bipartite = is_among(kind, "bip bipartite ");
        } else if (!is_directed) {
            is_directed = wh_match_word(kind.begin, "directed graph") != NULL;
            undirected |= wh_match_word(kind.begin, "undirected graph") != NULL;
        }
    }
    wh_graph_kind *kind = &table->kind;
    kind->bipartite |= bipartite && !kind->square && !table->options.undirected;
    table->options.undirected |= undirected && !kind->directed && !kind->bipartite;
}
