/* Kernels are compiled on first use, and cached in memory and on disk. A file's name is a hash of
 * the compiler and the source, and it ends with a checksum of those and its content. It is written
 * atomically, so processes may share the folder. Whatever cannot be read, checked or loaded is
 * compiled again, and a folder that cannot be written costs only time. */
#include "accel/driver.h"
#include "accel/hash.h"
#include "base/alloc.h"
#include "base/replace_file.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

typedef struct wh_loaded {
    struct wh_loaded *next;
    wh_variant variant;
    wh_map_form form;
    void *kernel;
} wh_loaded;

static bool find_path(wh_bits key, char path[PATH_MAX])
{
    static const char *const places[][2] = {
        {"WHERRY_CACHE_DIR", ""}, {"XDG_CACHE_HOME", "/wherry"}, {"HOME", "/.cache/wherry"}};
    for (int i = 0; i < WH_COUNT(places); i++) {
        const char *folder = secure_getenv(places[i][0]);
        if (folder && *folder)
            return snprintf(path, PATH_MAX, "%s%s/%016" PRIx64 "%016" PRIx64 ".kernel", folder,
                            places[i][1], key.high, key.low) < PATH_MAX;
    }
    return false;
}

static bool read_cached(const char *path, wh_bits key, wh_binary *binary)
{
    struct stat info;
    if (stat(path, &info) != 0 || !S_ISREG(info.st_mode) || info.st_size <= (off_t)sizeof key)
        return false;
    FILE *file = fopen(path, "rbe");
    binary->data = file ? wh_alloc(info.st_size, 1) : NULL;
    binary->size = (size_t)info.st_size - sizeof key;
    bool whole = binary->data && fread(binary->data, (size_t)info.st_size, 1, file) == 1;
    if (file)
        (void)fclose(file);
    wh_bits check = whole ? wh_hashed(key, binary->data, binary->size) : key;
    return whole && memcmp(&check, binary->data + binary->size, sizeof check) == 0;
}

static void write_cached(char *path, wh_bits key, const wh_binary *binary)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    wh_bits check = wh_hashed(key, binary->data, binary->size);
    char *content = wh_alloc((int64_t)(binary->size + sizeof check), 1);
    if (content) {
        memcpy(content, binary->data, binary->size);
        memcpy(content + binary->size, &check, sizeof check);
    }
    if (!content || wh_replace_file(path, content, (int64_t)(binary->size + sizeof check)))
        wh_error_clear();
    wh_free(content);
}

static wh_status build(wh_accelerator *a, const char *source, const char *name, void **kernel)
{
    wh_bits key = wh_hashed(wh_hashed((wh_bits){1, 2}, a->compiler, strlen(a->compiler)), source,
                            strlen(source));
    char path[PATH_MAX];
    bool cached = find_path(key, path);
    wh_binary binary = {NULL, 0};
    bool loaded = cached && read_cached(path, key, &binary) &&
                  a->driver->load(a, &binary, name, kernel) == WH_OK;
    wh_free(binary.data);
    if (loaded)
        return WH_OK;
    wh_error_clear();
    binary.data = NULL;
    wh_status status = a->driver->compile(a, source, &binary);
    status = status ? status : a->driver->load(a, &binary, name, kernel);
    if (status == WH_OK && cached)
        write_cached(path, key, &binary);
    wh_free(binary.data);
    return status;
}

static bool is_variant(const wh_loaded *entry, const wh_variant *v)
{
    return entry->variant.source == v->source && entry->variant.dtype == v->dtype &&
           entry->variant.vector == v->vector && !entry->variant.form == !v->form &&
           (!v->form || memcmp(&entry->form, v->form, sizeof *v->form) == 0);
}

void *wh_kernel_of(wh_accelerator *a, const wh_variant *variant)
{
    wh_bits hash = {(uint64_t)variant->source * 16 + (uint64_t)(variant->dtype + 1), 0};
    hash = variant->form ? wh_hashed(hash, variant->form, sizeof *variant->form) : hash;
    wh_loaded **bucket = &a->loaded[hash.low % WH_KERNEL_BUCKETS];
    for (const wh_loaded *entry = *bucket; entry; entry = entry->next)
        if (is_variant(entry, variant))
            return entry->kernel;

    if (variant->dtype != WH_AUTO && wh_need_dtype_on(&a->device, variant->dtype))
        return NULL;
    wh_release_interpreter();
    wh_loaded *entry = wh_alloc_zero(1, sizeof *entry);
    char *source =
        entry ? wh_kernel_text(variant, a->device.place.kind, a->device.has_float64) : NULL;
    wh_status status =
        source ? build(a, source, wh_kernel_name(variant->source), &entry->kernel) : WH_ERR_MEMORY;
    wh_free(source);
    if (status != WH_OK) {
        wh_free(entry);
        return NULL;
    }
    entry->variant = *variant;
    if (variant->form) {
        entry->form = *variant->form;
        entry->variant.form = &entry->form;
    }
    entry->next = *bucket;
    *bucket = entry;
    return entry->kernel;
}
