/* gzip, through the system's zlib. The library is opened on first use, and the little that is
 * needed of its binary interface is declared here, so building takes no zlib headers. */
#include "io/bytes.h"

#include "core/alloc.h"
#include "core/error.h"
#include "core/lock.h"
#include "core/util.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

enum { ZLIB_OK = 0, ZLIB_END = 1, ZLIB_NO_MEMORY = -4, ZLIB_STARVED = -5, GZIP_WINDOW = 16 + 15 };
enum { LONGEST_STEP = 1 << 30, LIKELY_RATIO = 32 };

/* zlib checks the size of this record when a stream starts. */
typedef struct {
    const char *in;
    unsigned in_left;
    unsigned long in_total;
    char *out;
    unsigned out_left;
    unsigned long out_total;
    const char *message;
    void *state;
    void *(*take)(void *context, unsigned count, unsigned size);
    void (*give)(void *context, void *memory);
    void *context;
    int data_type;
    unsigned long checksum, reserved;
} zlib_stream;

static struct {
    int (*start)(zlib_stream *, int window, const char *version, int stream_size);
    int (*inflate)(zlib_stream *, int flush);
    int (*reset)(zlib_stream *);
    int (*end)(zlib_stream *);
    bool loaded;
} zlib;

static bool find(void *library, const char *name, void *function_address)
{
    void *symbol = dlsym(library, name);
    memcpy(function_address, (const void *)&symbol, sizeof symbol);
    return symbol != NULL;
}

static void load_zlib(void)
{
    static const char *const names[] = {"libz.so.1", "libz.so", "libz.1.dylib"};
    void *library = NULL;
    for (int i = 0; i < WH_COUNT(names) && !library; i++)
        library = wh_open_library(names[i], RTLD_NOW | RTLD_LOCAL);
    zlib.loaded = library && find(library, "inflateInit2_", (void *)&zlib.start) &&
                  find(library, "inflate", (void *)&zlib.inflate) &&
                  find(library, "inflateReset", (void *)&zlib.reset) &&
                  find(library, "inflateEnd", (void *)&zlib.end);
}

static void *take(void *context, unsigned count, unsigned size)
{
    (void)context;
    return wh_alloc(count, size);
}

static void give(void *context, void *memory)
{
    (void)context;
    wh_free(memory);
}

static bool has_magic(const wh_bytes *bytes, int64_t offset, const char *magic)
{
    size_t length = strlen(magic);
    return bytes->size - offset >= (int64_t)length &&
           memcmp(bytes->data + offset, magic, length) == 0;
}

/* The last four bytes state the inflated size, but a damaged file may state anything. */
static int64_t likely_size(const wh_bytes *packed)
{
    int64_t stated = 0;
    for (int64_t i = 1; i <= wh_min64(4, packed->size); i++)
        stated = stated << 8 | (unsigned char)packed->data[packed->size - i];
    return wh_min64(stated, packed->size * LIKELY_RATIO);
}

/* A file may hold several members, and zeros after any of them. */
static wh_status inflate_all(zlib_stream *z, const wh_bytes *packed, wh_bytes *plain,
                             const char *name)
{
    const char *end = packed->data + packed->size;
    int64_t expected = likely_size(packed);
    z->in = packed->data;
    for (;;) {
        int64_t needed = wh_max64(expected, plain->size) + WH_SPARE_BYTES;
        WH_TRY(wh_reserve(&plain->data, &plain->capacity, needed, 1));
        z->in_left = (unsigned)wh_min64(end - z->in, LONGEST_STEP);
        z->out = plain->data + plain->size;
        z->out_left = (unsigned)wh_min64(plain->capacity - plain->size, LONGEST_STEP);
        int code = zlib.inflate(z, 0);
        plain->size = z->out - plain->data;
        if (code == ZLIB_END) {
            while (z->in < end && *z->in == 0)
                z->in++;
            if (z->in == end)
                return WH_OK;
            code = zlib.reset(z);
        }
        if (code == ZLIB_NO_MEMORY)
            return WH_ERR_MEMORY;
        if (code == ZLIB_STARVED)
            return wh_fail(WH_ERR_VALUE, "'%s': the gzip data is truncated", name);
        if (code != ZLIB_OK)
            return wh_fail(WH_ERR_VALUE, "'%s': the gzip data is corrupt (%s)", name,
                           z->message ? z->message : "no cause given");
    }
}

static wh_status gunzip(wh_bytes *bytes, const char *name)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_zlib);
    zlib_stream z = {.take = take, .give = give};
    int code = zlib.loaded ? zlib.start(&z, GZIP_WINDOW, "1", (int)sizeof z) : ZLIB_OK;
    if (code == ZLIB_NO_MEMORY)
        return WH_ERR_MEMORY;
    if (!zlib.loaded || code != ZLIB_OK)
        return wh_fail(WH_ERR_UNSUPPORTED,
                       "'%s' is gzipped, and zlib (libz.so.1) cannot be loaded; install it, or "
                       "unpack the file",
                       name);
    wh_bytes plain = {0};
    wh_status status = inflate_all(&z, bytes, &plain, name);
    zlib.end(&z);
    wh_free(bytes->data);
    *bytes = plain;
    return status;
}

wh_status wh_decompress(wh_bytes *bytes, const char *name)
{
    static const struct {
        int64_t offset;
        const char *magic, *kind;
    } archives[] = {
        {4, "1AY&SY", "a bzip2"},         {0, "\xfd\x37zXZ", "an xz"},
        {0, "PK\x03\x04", "a zip"},       {0, "\x28\xb5\x2f\xfd", "a zstd"},
        {0, "\x1f\x8b", "a nested gzip"},
    };
    if (has_magic(bytes, 0, "\x1f\x8b"))
        WH_TRY(gunzip(bytes, name));
    const char *kind = has_magic(bytes, 257, "ustar") && !bytes->data[256] ? "a tar" : NULL;
    for (int i = 0; i < WH_COUNT(archives); i++)
        if (has_magic(bytes, archives[i].offset, archives[i].magic))
            kind = archives[i].kind;
    return kind ? wh_fail(WH_ERR_VALUE, "'%s' is %s archive; unpack it first", name, kind) : WH_OK;
}
