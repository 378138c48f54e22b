/* The saved program's format; docs/program-format.md describes it. Every field is a
 * little-endian 64-bit integer, or bytes padded to a multiple of eight. */
#ifndef WH_IO_FORMATS_PROGRAM_FORMAT_H
#define WH_IO_FORMATS_PROGRAM_FORMAT_H

#include "wherry/program.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "saved programs are copied as they lie in memory");

#define WH_PROGRAM_MAGIC "\x89WHERRY\n"

enum { WH_PROGRAM_VERSION = 1, WH_WORD = 8 };

/* The words of the header, after the magic. */
enum { WH_VERSION_AT = 1, WH_LENGTH_AT = 2, WH_HEADER_WORDS = 3 };

typedef enum {
    WH_RECORD_END = 0,
    WH_RECORD_TENSOR = 1,
    WH_RECORD_PATTERN = 2,
    WH_RECORD_OPERATION = 3
} wh_record_kind;
typedef enum { WH_ROLE_DATA = 0, WH_ROLE_PARAMETER = 1, WH_ROLE_NUMBER = 2 } wh_tensor_role;

/* The CRC-32 of zlib and PNG. */
uint32_t wh_crc32(const void *data, int64_t size);

/* wh_function_load on a file's content, which must be aligned to eight bytes. */
wh_function *wh_parse_function(const void *data, int64_t size, const char *name);

#endif
