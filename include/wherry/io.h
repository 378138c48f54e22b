/* Text files, which docs/formats.md describes. The readers take gzip too. Wrong or ambiguous
 * content fails with WH_ERR_VALUE, and the message names the file, the line and the cause. */
#ifndef WHERRY_IO_H
#define WHERRY_IO_H

#include "tensor.h"

/* Reads a Matrix Market file as a COO tensor. WH_AUTO gives float64 for a real or pattern file,
 * int64 for an integer one and complex128 for a complex one. */
WH_API wh_tensor *wh_read_matrix_market(const char *path, wh_dtype dtype);

/* Words of the banner. NULL means the default. */
typedef struct wh_matrix_market_options {
    const char *format;   /* "coordinate", or "array", the default for a dense tensor */
    const char *field;    /* "real", "integer", "complex" or "pattern"; by default, the dtype's */
    const char *symmetry; /* "general", the default, "symmetric", "skew-symmetric", "hermitian" */
    const char *comment;  /* any lines of text */
} wh_matrix_market_options;

/* Writes matrix `x`, of any layout, dtype and place, gzipped if `path` ends in ".gz". The file is
 * replaced atomically. `options` may be NULL. Fails with WH_ERR_VALUE if `x` lacks the symmetry, or
 * the field cannot hold a value. */
WH_API wh_status wh_write_matrix_market(const char *path, wh_tensor *x,
                                        const wh_matrix_market_options *options);

typedef enum wh_header {
    WH_HEADER_AUTO = 0,
    WH_HEADER_PRESENT = 1,
    WH_HEADER_ABSENT = 2
} wh_header;

/* A field left at zero is inferred from the file. */
typedef struct wh_edge_list_options {
    bool undirected;  /* each edge goes both ways */
    bool renumber;    /* the ids are any integers or names, and those that occur are the nodes */
    int64_t first_id; /* the id of node 0 */
    int64_t nodes;    /* by default, as many as the largest id needs */
    wh_header header; /* whether a line names the columns */
    char separator;   /* ',', ';', '\t', ':' for "::", or ' ' for any blanks */
    int column_count; /* 2 or 3, if `columns` lists the source's, the target's and the weight's */
    const int64_t *columns; /* from 0 */
} wh_edge_list_options;

/* Reads an edge list as a COO tensor, of float64 for WH_AUTO. `options` and `ids` may be
 * NULL. With `renumber`, `*ids` gets each node's id: an int64 tensor if all are integers, and else
 * a uint8 one that holds the names in turn, each ended by a zero. Otherwise it gets NULL.
 * A bipartite file has two lists of ids, so asking for them here fails with WH_ERR_VALUE. */
WH_API wh_tensor *wh_read_edge_list(const char *path, wh_dtype dtype,
                                    const wh_edge_list_options *options, wh_tensor **ids);

/* What kind of graph an edge list holds, whatever it declares. A field left at zero is inferred. */
typedef struct wh_graph_kind {
    bool bipartite;  /* the sources are the rows, and the targets are other nodes, the columns */
    bool square;     /* not bipartite */
    bool directed;   /* not undirected */
    bool from_zero;  /* a `first_id` of 0 is explicit, not the default */
    int64_t targets; /* the columns of a bipartite graph, if not `nodes` */
} wh_graph_kind;

/* The same as wh_read_edge_list, for a graph of that `kind`, which may be NULL. With `renumber`,
 * `ids[0]` gets the rows' ids, and `ids[1]` the columns' if the graph is bipartite, or else NULL.
 */
WH_API wh_tensor *wh_read_edge_list_as(const char *path, wh_dtype dtype,
                                       const wh_edge_list_options *options,
                                       const wh_graph_kind *kind, wh_tensor *ids[2]);

typedef enum wh_first_id {
    WH_FIRST_ID_AUTO = 0, /* 1, unless the file holds the id 0 or says that it counts from 0 */
    WH_FIRST_ID_ZERO = 1,
    WH_FIRST_ID_ONE = 2
} wh_first_id;

/* Zeros are the defaults. */
typedef struct wh_libsvm_options {
    int64_t features;     /* by default, as many as the largest id needs */
    wh_first_id first_id; /* the id of column 0 */
    bool multilabel;      /* a sample has any number of classes, between commas */
} wh_libsvm_options;

/* Reads a LIBSVM or SVMlight file as a CSR matrix, samples by features, of float64 for WH_AUTO.
 * `*labels` gets a float64 vector, or with `multilabel` a CSR matrix of ones, samples by classes.
 * `*queries` gets each sample's qid as int64, which all must then have. `options`, `labels` and
 * `queries` may be NULL. */
WH_API wh_tensor *wh_read_libsvm(const char *path, wh_dtype dtype, const wh_libsvm_options *options,
                                 wh_tensor **labels, wh_tensor **queries);

/* Reads a list of integers from 0 up to `limit`, such as classes or nodes, as int64. */
WH_API wh_tensor *wh_read_index_list(const char *path, int64_t limit);

#endif
