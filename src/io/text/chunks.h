/* Lines in chunks, for two parallel passes. The first counts each chunk's records, so memory is
 * taken only for what a file holds, and the second parses them straight into place. Each chunk
 * keeps its first fault and the earliest is raised, so the thread count changes nothing. */
#ifndef WH_IO_TEXT_CHUNKS_H
#define WH_IO_TEXT_CHUNKS_H

#include "io/text/text.h"

typedef struct {
    wh_lines lines;
    int64_t first, count; /* of its records */
    wh_fault fault;
} wh_chunk;

typedef struct {
    wh_chunk *each; /* owned by the open scope */
    int64_t count, records;
} wh_chunks;

wh_status wh_cut_into_chunks(wh_lines text, wh_chunks *chunks);

/* NULL if there is none. */
const wh_fault *wh_first_fault(const wh_chunks *chunks);

#endif
