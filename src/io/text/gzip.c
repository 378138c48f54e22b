/* gzip, through the system's zlib. The library is opened on first use, and the little that is
 * needed of its binary interface is declared here, so building takes no zlib headers. */
#include "io/text/gzip.h"

#include "base/alloc.h"
#include "base/error.h"
#include "base/lock.h"
#include "base/util.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

enum { ZLIB_OK = 0, ZLIB_END = 1, ZLIB_NO_MEMORY = -4, ZLIB_BUF_ERROR = -5, GZIP_WINDOW = 16 + 15 };
enum { ZLIB_FINISH = 4, ZLIB_DEFLATED = 8, ZLIB_MEMORY_LEVEL = 8 };
enum { LONGEST_STEP = 1 << 30, LIKELY_RATIO = 32, DEFLATING_ROOM = 64 << 10 };

/* On digits, the higher levels take several times as long and save about a tenth. */
enum { FASTEST_LEVEL = 1 };

/* zlib's z_stream, whose size it checks when a stream starts. */
typedef struct {
    const char *next_in;
    unsigned avail_in;
    unsigned long total_in;
    char *next_out;
    unsigned avail_out;
    unsigned long total_out;
    const char *message;
    void *state;
    void *(*zalloc)(void *opaque, unsigned count, unsigned size);
    void (*zfree)(void *opaque, void *memory);
    void *opaque;
    int data_type;
    unsigned long checksum, reserved;
} zlib_stream;

struct wh_zlib {
    zlib_stream stream;
    const char *name;
    bool deflates, between_members;
};

static struct {
    int (*start)(zlib_stream *, int window, const char *version, int stream_size);
    int (*inflate)(zlib_stream *, int flush);
    int (*reset)(zlib_stream *);
    int (*end)(zlib_stream *);
    int (*start_deflating)(zlib_stream *, int level, int method, int window, int memory_level,
                           int strategy, const char *version, int stream_size);
    int (*deflate)(zlib_stream *, int flush);
    int (*end_deflating)(zlib_stream *);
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
                  find(library, "inflateEnd", (void *)&zlib.end) &&
                  find(library, "deflateInit2_", (void *)&zlib.start_deflating) &&
                  find(library, "deflate", (void *)&zlib.deflate) &&
                  find(library, "deflateEnd", (void *)&zlib.end_deflating);
}

static void *zalloc(void *opaque, unsigned count, unsigned size)
{
    (void)opaque;
    return wh_alloc(count, size);
}

static void zfree(void *opaque, void *memory)
{
    (void)opaque;
    wh_free(memory);
}

wh_status wh_zlib_open(wh_zlib **z, bool deflates, const char *name)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_zlib);
    if (!(*z = wh_alloc(1, sizeof **z)))
        return WH_ERR_MEMORY;
    **z =
        (wh_zlib){.stream = {.zalloc = zalloc, .zfree = zfree}, .name = name, .deflates = deflates};
    zlib_stream *stream = &(*z)->stream;
    int code = ZLIB_END;
    if (zlib.loaded)
        code = deflates ? zlib.start_deflating(stream, FASTEST_LEVEL, ZLIB_DEFLATED, GZIP_WINDOW,
                                               ZLIB_MEMORY_LEVEL, 0, "1", (int)sizeof *stream)
                        : zlib.start(stream, GZIP_WINDOW, "1", (int)sizeof *stream);
    if (code == ZLIB_OK)
        return WH_OK;
    wh_free(*z);
    *z = NULL;
    if (code == ZLIB_NO_MEMORY)
        return WH_ERR_MEMORY;
    return wh_fail(WH_ERR_UNSUPPORTED,
                   "'%s' needs zlib (libz.so.1), which cannot be loaded; install it, or %s", name,
                   deflates ? "leave out the .gz" : "unpack the file");
}

void wh_zlib_close(wh_zlib *z)
{
    if (z)
        (z->deflates ? zlib.end_deflating : zlib.end)(&z->stream);
    wh_free(z);
}

/* One call of zlib, which takes from `in` and fills `out` up to `size`. */
static int step(wh_zlib *z, int flush, wh_span *in, wh_bytes *out, int64_t size)
{
    zlib_stream *stream = &z->stream;
    stream->next_in = in->begin;
    stream->avail_in = (unsigned)wh_min64(in->end - in->begin, LONGEST_STEP);
    stream->next_out = out->data + out->size;
    stream->avail_out = (unsigned)wh_min64(size - out->size, LONGEST_STEP);
    int code = (z->deflates ? zlib.deflate : zlib.inflate)(stream, flush);
    in->begin = stream->next_in;
    out->size = stream->next_out - out->data;
    return code;
}

/* A file may hold several members, and zeros after any of them. */
wh_status wh_inflate(wh_zlib *z, wh_span *compressed, bool is_last, wh_bytes *plain, int64_t size,
                     bool *ended)
{
    if (z->between_members) {
        while (compressed->begin < compressed->end && *compressed->begin == 0)
            compressed->begin++;
        if (compressed->begin == compressed->end) {
            *ended = is_last;
            return WH_OK;
        }
        zlib.reset(&z->stream);
    }
    int code = step(z, 0, compressed, plain, size);
    z->between_members = code == ZLIB_END;
    if (code == ZLIB_NO_MEMORY)
        return WH_ERR_MEMORY;
    if (code == ZLIB_BUF_ERROR)
        return wh_fail(WH_ERR_VALUE, "'%s': the gzip data is truncated", z->name);
    if (code != ZLIB_OK && code != ZLIB_END)
        return wh_fail(WH_ERR_VALUE, "'%s': the gzip data is corrupt (%s)", z->name,
                       z->stream.message ? z->stream.message : "no cause given");
    return WH_OK;
}

wh_status wh_deflate(wh_zlib *z, wh_span plain, bool is_last, wh_bytes *compressed)
{
    int code = ZLIB_OK;
    while (code == ZLIB_OK && (is_last || plain.begin < plain.end)) {
        WH_TRY(wh_reserve(&compressed->data, &compressed->capacity,
                          compressed->size + DEFLATING_ROOM, 1));
        code = step(z, is_last ? ZLIB_FINISH : 0, &plain, compressed, compressed->capacity);
    }
    if (code != ZLIB_OK && code != ZLIB_END)
        return wh_fail(WH_ERR_IO, "cannot compress '%s': zlib gives the code %d", z->name, code);
    return WH_OK;
}

/* The last four bytes state the inflated size, but a damaged file may state anything. */
static int64_t likely_size(const wh_bytes *compressed)
{
    int64_t stated = 0;
    for (int64_t i = 1; i <= wh_min64(4, compressed->size); i++)
        stated = stated << 8 | (unsigned char)compressed->data[compressed->size - i];
    return wh_min64(stated, compressed->size * LIKELY_RATIO);
}

wh_status wh_inflate_rest(wh_zlib *z, const wh_bytes *compressed, wh_span unread, wh_bytes *plain)
{
    int64_t expected = likely_size(compressed);
    for (bool ended = false; !ended;) {
        int64_t needed = wh_max64(expected, plain->size) + WH_SPARE_BYTES;
        WH_TRY(wh_reserve(&plain->data, &plain->capacity, needed, 1));
        WH_TRY(wh_inflate(z, &unread, true, plain, plain->capacity, &ended));
    }
    return WH_OK;
}

static bool has_magic(const wh_bytes *bytes, int64_t offset, const char *magic)
{
    size_t length = strlen(magic);
    return bytes->size - offset >= (int64_t)length &&
           memcmp(bytes->data + offset, magic, length) == 0;
}

bool wh_is_gzip(const wh_bytes *start)
{
    return has_magic(start, 0, "\x1f\x8b");
}

wh_status wh_refuse_archive(const wh_bytes *start, const char *name)
{
    static const struct {
        int64_t offset;
        const char *magic, *kind;
    } archives[] = {
        {4, "1AY&SY", "a bzip2"},         {0, "\xfd\x37zXZ", "an xz"},
        {0, "PK\x03\x04", "a zip"},       {0, "\x28\xb5\x2f\xfd", "a zstd"},
        {0, "\x1f\x8b", "a nested gzip"},
    };
    const char *kind = has_magic(start, 257, "ustar") && !start->data[256] ? "a tar" : NULL;
    for (int i = 0; i < WH_COUNT(archives); i++)
        if (has_magic(start, archives[i].offset, archives[i].magic))
            kind = archives[i].kind;
    return kind ? wh_fail(WH_ERR_VALUE, "'%s' is %s archive; unpack it first", name, kind) : WH_OK;
}
