/* Under LD_AUDIT, keeps the loader from finding the libraries named in HIDDEN, such as
 * "libcuda libOpenCL", wherever they are installed, except in the folder SHOWN. */
#include <link.h>
#include <stdlib.h>
#include <string.h>

unsigned la_version(unsigned version)
{
    return version;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
char *la_objsearch(const char *path, uintptr_t *cookie, unsigned flag)
{
    (void)cookie, (void)flag;
    const char *name = basename(path);
    const char *shown = getenv("SHOWN");
    if (shown && (name == path || strncmp(path, shown, strlen(shown)) == 0))
        return (char *)path;
    size_t length = strcspn(name, ".");
    for (const char *word = getenv("HIDDEN"); word && *word; word += strspn(word, " ")) {
        if (strcspn(word, " ") == length && strncmp(word, name, length) == 0)
            return NULL;
        word += strcspn(word, " ");
    }
    return (char *)path;
}
