/* Where the file system allows, the new file has no name until it is complete, so a process that
 * is killed leaves nothing behind. */
#include "base/replace_file.h"

#include "base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    char text[32];
} link_path;

static link_path link_to(int file)
{
    link_path path;
    (void)snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", file);
    return path;
}

static int create_unnamed(int folder)
{
    int file = openat(folder, ".", O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
    link_path path = link_to(file);
    if (file < 0 || access(path.text, F_OK) == 0)
        return file;
    close(file);
    return -1;
}

/* Gives the new file a name that is free, and creates it if it is not yet open. */
static bool name_partial(wh_replacement *r)
{
    static atomic_uint made;
    link_path path = link_to(r->file);
    int result = -1;
    do {
        (void)snprintf(r->partial, sizeof r->partial, ".wherry-%ld-%u.partial", (long)getpid(),
                       made++);
        if (r->file >= 0)
            result = linkat(AT_FDCWD, path.text, r->folder, r->partial, AT_SYMLINK_FOLLOW);
        else
            result = r->file =
                openat(r->folder, r->partial, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    } while (result < 0 && errno == EEXIST);
    if (result < 0)
        r->partial[0] = '\0';
    return result >= 0;
}

static int open_folder(const char *path, size_t length)
{
    char folder[PATH_MAX] = ".";
    if (length >= sizeof folder) {
        errno = ENAMETOOLONG;
        return -1;
    }
    memcpy(folder, path, length);
    return open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

/* Makes the new name last through a power cut, where the file system can. */
static void sync_folder(int folder)
{
    int readable = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (readable >= 0) {
        fsync(readable);
        close(readable);
    }
}

void wh_replacement_abandon(wh_replacement *r)
{
    if (r->file >= 0)
        close(r->file);
    if (r->partial[0])
        unlinkat(r->folder, r->partial, 0);
    if (r->folder >= 0)
        close(r->folder);
    free(r->resolved);
}

static wh_status fail(wh_replacement *r, const char *action)
{
    wh_fail_errno(action, r->path);
    wh_replacement_abandon(r);
    return WH_ERR_IO;
}

/* Whether `path` links to the file that standard output or error goes to, as /dev/stdout may.
 * Replacing that file would lose the rest of the output. */
static bool links_to_output(const char *path, const struct stat *target)
{
    struct stat facts;
    if (lstat(path, &facts) != 0 || !S_ISLNK(facts.st_mode))
        return false;
    for (int file = STDOUT_FILENO; file <= STDERR_FILENO; file++)
        if (fstat(file, &facts) == 0 && facts.st_dev == target->st_dev &&
            facts.st_ino == target->st_ino)
            return true;
    return false;
}

wh_status wh_replacement_begin(wh_replacement *r, const char *path)
{
    *r = (wh_replacement){.file = -1, .folder = -1, .path = path, .resolved = realpath(path, NULL)};
    if (!r->resolved && errno == ENOMEM)
        return fail(r, "replace");
    const char *target = r->resolved ? r->resolved : path;
    struct stat old;
    bool exists = stat(target, &old) == 0;
    if (exists && S_ISDIR(old.st_mode)) {
        errno = EISDIR;
        return fail(r, "replace");
    }
    if (exists && (!S_ISREG(old.st_mode) || links_to_output(path, &old))) {
        errno = EINVAL;
        return fail(r, "replace the stream or device");
    }
    const char *slash = strrchr(target, '/');
    r->name = slash ? slash + 1 : target;
    r->folder = open_folder(target, (size_t)(r->name - target));
    if (r->folder < 0 || ((r->file = create_unnamed(r->folder)) < 0 && !name_partial(r)))
        return fail(r, "write");
    if (exists)
        fchmod(r->file, old.st_mode & 0777);
    return WH_OK;
}

wh_status wh_replacement_commit(wh_replacement *r)
{
    if (fsync(r->file) != 0 || (!r->partial[0] && !name_partial(r)))
        return fail(r, "write");
    int closed = close(r->file);
    r->file = -1;
    if (closed != 0)
        return fail(r, "write");
    if (renameat(r->folder, r->partial, r->folder, r->name) != 0)
        return fail(r, "replace");
    r->partial[0] = '\0';
    sync_folder(r->folder);
    wh_replacement_abandon(r);
    return WH_OK;
}

static bool write_all(int file, const char *data, int64_t size)
{
    while (size > 0) {
        ssize_t written = write(file, data, (size_t)size);
        if (written < 0 && errno != EINTR)
            return false;
        data += written > 0 ? written : 0;
        size -= written > 0 ? written : 0;
    }
    return true;
}

wh_status wh_replacement_write(wh_replacement *r, const void *data, int64_t size)
{
    return write_all(r->file, data, size) ? WH_OK : wh_fail_errno("write", r->path);
}

wh_status wh_replace_file(const char *path, const void *data, int64_t size)
{
    wh_replacement r;
    WH_TRY(wh_replacement_begin(&r, path));
    return write_all(r.file, data, size) ? wh_replacement_commit(&r) : fail(&r, "write");
}
