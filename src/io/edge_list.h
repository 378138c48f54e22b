/* The stages of the edge list reader: the table's layout, its lines, and the nodes' numbers. */
#ifndef WH_IO_EDGE_LIST_H
#define WH_IO_EDGE_LIST_H

#include "io/entries.h"
#include "io/field.h"
#include "io/source.h"
#include "wherry/io.h"

enum { WH_SOURCE_ID, WH_TARGET_ID, WH_WEIGHT, WH_ROLES };

typedef struct {
    wh_source source; /* whole; `at` is the first edge */
    wh_edge_list_options options;
    wh_dtype dtype;

    bool has_names;     /* the ids are text */
    const char *header; /* or NULL */
    wh_spelling spelling;
    int64_t fewest, most;  /* fields on a line */
    bool has_unused;       /* columns, so that an empty field cannot be taken for padding */
    int columns[WH_ROLES]; /* the weight's is -1 if there is none */
} wh_edge_table;

/* Fills in the table from its first lines. If `has_names` is set, it stays so. */
bool wh_find_edge_layout(wh_edge_table *table, wh_fault *fault);

/* Cuts a line of the table into at most WH_MAX_FIELDS `fields`, and returns how many it has. */
int64_t wh_split_edge(const wh_edge_table *table, const char *line, wh_span *fields);

/* Replaces the entries' integers by their ranks, and returns the distinct ones. */
wh_tensor *wh_renumber_integers(const wh_entries *entries);

/* Numbers names in the order in which they first come. It starts as zeros. */
typedef struct {
    wh_bytes text;   /* the names, each ended by a zero */
    int64_t *starts; /* of each in `text` */
    int64_t count, capacity;
    int64_t *slots; /* a hash table of their numbers, each plus one */
    int bits;
} wh_names;

/* In `field`, two quotes stand for one. */
wh_status wh_number_name(wh_names *names, wh_span field, int64_t *number);
void wh_free_names(wh_names *names);

#endif
