#include "core/replace_file.h"

#include "core/alloc.h"
#include "core/error.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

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

/* Creates a file in the folder of `path`, and leaves its name in `name`. */
static int create_beside(const char *path, size_t folder_length, char *name, size_t size)
{
    static atomic_uint made;
    int file = -1;
    do {
        (void)snprintf(name, size, "%.*s.wherry-%ld-%u.partial", (int)folder_length, path,
                       (long)getpid(), made++);
        file = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    } while (file < 0 && errno == EEXIST);
    return file;
}

/* Makes the new name last through a power cut, where the file system can. */
static void sync_folder(char *name, size_t folder_length)
{
    name[folder_length] = '\0';
    int folder = open(folder_length ? name : ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0) {
        fsync(folder);
        close(folder);
    }
}

static wh_status replace(const char *path, const char *shown, const void *data, int64_t size)
{
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (exists && !S_ISREG(old.st_mode)) {
        errno = S_ISDIR(old.st_mode) ? EISDIR : EINVAL;
        return wh_fail_errno("replace", shown);
    }
    const char *slash = strrchr(path, '/');
    size_t folder_length = slash ? (size_t)(slash - path) + 1 : 0;
    char *name = wh_alloc((int64_t)folder_length + 64, 1);
    if (!name)
        return WH_ERR_MEMORY;
    int file = create_beside(path, folder_length, name, folder_length + 64);
    if (file >= 0 && exists)
        fchmod(file, old.st_mode & 0777);
    wh_status status = file >= 0 && write_all(file, data, size) && fsync(file) == 0
                           ? WH_OK
                           : wh_fail_errno("write", shown);
    if (file >= 0 && close(file) != 0 && status == WH_OK)
        status = wh_fail_errno("write", shown);
    if (status == WH_OK && rename(name, path) != 0)
        status = wh_fail_errno("replace", shown);
    if (status == WH_OK)
        sync_folder(name, folder_length);
    else if (file >= 0)
        unlink(name);
    wh_free(name);
    return status;
}

/* A symbolic link stays, and its target is replaced. */
wh_status wh_replace_file(const char *path, const void *data, int64_t size)
{
    char *target = realpath(path, NULL);
    wh_status status = replace(target ? target : path, path, data, size);
    free(target);
    return status;
}
