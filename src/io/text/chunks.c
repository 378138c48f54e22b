#include "io/text/chunks.h"

#include "base/error.h"
#include "base/parallel.h"
#include "tensor/scope.h"

enum { CHUNK_BYTES = 64 << 10 };

static void count_records(void *args, int64_t begin, int64_t end)
{
    wh_chunk *chunks = args;
    for (int64_t i = begin; i < end; i++)
        chunks[i].count = wh_count_records(chunks[i].lines);
}

wh_status wh_cut_into_chunks(wh_lines text, wh_chunks *chunks)
{
    wh_chunk *each = wh_scratch((text.end - text.begin) / CHUNK_BYTES + 1, sizeof *each);
    if (!each)
        return wh_failure();
    *chunks = (wh_chunks){.each = each};
    for (const char *p = text.begin; p < text.end; chunks->count++) {
        const char *end = wh_next_line(text, p + wh_min64(CHUNK_BYTES, text.end - p) - 1);
        each[chunks->count] = (wh_chunk){.lines = {p, end}};
        p = end;
    }
    wh_parallel_for(chunks->count, 1, count_records, each);
    for (int64_t i = 0; i < chunks->count; i++) {
        each[i].first = chunks->records;
        chunks->records += each[i].count;
    }
    return WH_OK;
}

const wh_fault *wh_first_fault(const wh_chunks *chunks)
{
    for (int64_t i = 0; i < chunks->count; i++)
        if (chunks->each[i].fault.at)
            return &chunks->each[i].fault;
    return NULL;
}
