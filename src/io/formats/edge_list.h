/* The stages of the edge list reader: what the file declares, its separator and header, its
 * columns, its lines, and the nodes' numbers. */
#ifndef WH_IO_FORMATS_EDGE_LIST_H
#define WH_IO_FORMATS_EDGE_LIST_H

#include "base/hash_table.h"
#include "io/formats/entries.h"
#include "io/text/field.h"
#include "io/text/source.h"
#include "wherry/io.h"

enum { WH_SOURCE_ID, WH_TARGET_ID, WH_WEIGHT, WH_ROLES };

/* The role of a column whose name says that it holds neither ids nor weights. */
enum { WH_ATTRIBUTE = WH_ROLES };

/* What the comments at the top of a file say. */
typedef struct {
    bool is_konect; /* ids count from 1, and the columns are source, target, weight and time */
    bool unweighted, weighted;
    bool repeats;     /* each line is another edge, whichever way it is written */
    int64_t shape[2]; /* or zeros */
} wh_declaration;

typedef struct {
    wh_source source; /* the whole file; `at` is the first edge */
    wh_edge_list_options options;
    wh_graph_kind kind;
    wh_declaration declared;
    wh_dtype dtype;

    bool has_names;     /* the ids are text */
    const char *header; /* or NULL */
    const char *count;  /* a line above the edges that holds one number, or NULL */
    wh_spelling spelling;
    int64_t width;         /* the number of fields on most lines */
    int64_t fewest, most;  /* fields on a line */
    bool has_unused;       /* some columns are unused, so an empty field is not padding */
    int columns[WH_ROLES]; /* the weight's is -1 if there is none */
} wh_edge_table;

/* Fills in `declared`, and the options that the caller left for the file to decide. */
void wh_read_declaration(wh_edge_table *table);

/* The column whose name gives it `role`, or -1. */
int wh_find_column(const wh_edge_table *table, const wh_span *names, int64_t count, int role);

/* Sets `columns`, and how many fields a line may have, once the header is known. */
bool wh_choose_columns(wh_edge_table *table, wh_fault *fault);

/* Fills in the table from its first lines. If `has_names` is set, it stays so. */
bool wh_find_edge_layout(wh_edge_table *table, wh_fault *fault);

/* Cuts a line of the table into at most WH_MAX_FIELDS `fields`, and returns how many it has. */
int64_t wh_split_edge(const wh_edge_table *table, const char *line, wh_span *fields);

/* Replaces the integers by their ranks, and returns the distinct ones. */
wh_tensor *wh_renumber_integers(int64_t *ids, int64_t count);

/* Numbers names in order of first appearance. Zero-initialise it. */
typedef struct {
    wh_bytes text;   /* the names, each ended by a zero */
    int64_t *starts; /* of each in `text` */
    int64_t count, capacity;
    wh_hash_table table; /* of their numbers, with room for `capacity` */
} wh_names;

/* In `field`, two quotes stand for one. */
wh_status wh_number_name(wh_names *names, wh_span field, int64_t *number);
void wh_free_names(wh_names *names);

#endif
