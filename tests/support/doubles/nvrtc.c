/* A double of NVRTC, which compiles a kernel's CUDA text for the host. A misaligned access, which
 * the host would forgive and a GPU would not, traps; so does an index outside a local array. */
#include "gpu.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef COMPILER
#define COMPILER "g++"
#define DIALECT "dialect.hpp"
#endif

#ifndef MAJOR
#define MAJOR 13
#define MINOR 0
#define ARCHITECTURES 75, 80, 90
#endif

WH_NVRTC_FUNCTIONS(PROTOTYPE)

static const int known[] = {ARCHITECTURES};

enum { COMPILATION_FAILED = 6 };

typedef struct {
    int source, log, code; /* files */
    int architecture;
    bool is_virtual;
} program;

static size_t size_of(int file)
{
    off_t size = lseek(file, 0, SEEK_END);
    return size > 0 ? (size_t)size : 0;
}

static int read_all(int file, char *to)
{
    return pread(file, to, size_of(file), 0) < 0;
}

int nvrtcVersion(int *major, int *minor)
{
    const char *given = getenv("DOUBLE_NVRTC_MINOR");
    *major = MAJOR;
    *minor = given ? (int)strtol(given, NULL, 10) : MINOR;
    return 0;
}

int nvrtcGetNumSupportedArchs(int *count)
{
    *count = sizeof known / sizeof *known;
    return 0;
}

int nvrtcGetSupportedArchs(int *architectures)
{
    memcpy(architectures, known, sizeof known);
    return 0;
}

int nvrtcCreateProgram(void **handle, const char *source, const char *name, int header_count,
                       const char *const *headers, const char *const *header_names)
{
    program *p = *handle = malloc(sizeof *p);
    REQUIRE(p && !header_count && !headers && !header_names, "the double takes no headers");
    *p = (program){memfd_create(name, MFD_CLOEXEC), memfd_create("log", MFD_CLOEXEC), -1, 0, false};
    dprintf(p->source, "namespace text {\n%s\n} EXPORT_ENTRY\n", source);
    return lseek(p->source, 0, SEEK_SET) != 0;
}

static bool compile(const program *p, char *output)
{
    /* clang-format off */
    char *command[] = {COMPILER, "-std=c++17", "-w", "-pipe", "-shared", "-fPIC", "-nostdlib",
                       "-ffp-contract=off", "-fsanitize=alignment,bounds",
                       "-fsanitize-undefined-trap-on-error", "-include", DIALECT, "-xc++", "-",
                       "-o", output, "-lm", "-lc", NULL};
    /* clang-format on */
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, p->source, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, p->log, STDERR_FILENO);
    pid_t child = 0;
    int status = 1;
    if (posix_spawnp(&child, COMPILER, &actions, NULL, command, environ) == 0)
        waitpid(child, &status, 0);
    posix_spawn_file_actions_destroy(&actions);
    return status == 0;
}

int nvrtcCompileProgram(void *handle, int count, const char *const *options)
{
    program *p = handle;
    for (int i = 0; i < count; i++) {
        p->is_virtual |= strstr(options[i], "-arch=compute_") == options[i];
        if (strstr(options[i], "-arch=") == options[i])
            p->architecture = (int)strtol(strchr(options[i], '_') + 1, NULL, 10);
    }
    bool is_known = false;
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        is_known |= known[i] == p->architecture;
    REQUIRE(is_known, "the architecture must be a supported one");
    char builtins[64];
    snprintf(builtins, sizeof builtins, "libnvrtc-builtins.so.%d.%d", MAJOR, MINOR);
    REQUIRE(dlopen(builtins, RTLD_NOW), "the loader must know libnvrtc-builtins by its bare name");
    if (called(__func__)) {
        dprintf(p->log, "the double was told to fail");
        return COMPILATION_FAILED;
    }
    const char *folder = getenv("TMPDIR");
    char output[PATH_MAX];
    snprintf(output, sizeof output, "%s/%d.so", folder ? folder : "/tmp", (int)gettid());
    p->code = compile(p, output) ? open(output, O_RDONLY | O_CLOEXEC) : -1;
    unlink(output);
    return p->code < 0 ? COMPILATION_FAILED : 0;
}

int nvrtcGetProgramLogSize(void *handle, size_t *size)
{
    *size = size_of(((program *)handle)->log) + 1;
    return 0;
}

int nvrtcGetProgramLog(void *handle, char *log)
{
    const program *p = handle;
    log[size_of(p->log)] = '\0';
    return read_all(p->log, log);
}

int nvrtcGetPTXSize(void *handle, size_t *size)
{
    const program *p = handle;
    REQUIRE(p->code >= 0, "the program must have been compiled");
    *size = sizeof(image_header) + size_of(p->code);
    return 0;
}

int nvrtcGetCUBINSize(void *handle, size_t *size)
{
    REQUIRE(!((program *)handle)->is_virtual, "a cubin needs a real architecture");
    return nvrtcGetPTXSize(handle, size);
}

static int write_image(const program *p, int ptx_version, char *image)
{
    image_header header = {IMAGE_MAGIC, p->architecture, ptx_version, size_of(p->code)};
    memcpy(image, &header, sizeof header);
    return read_all(p->code, image + sizeof header);
}

int nvrtcGetPTX(void *handle, char *image)
{
    return write_image(handle, 1000 * MAJOR + 10 * MINOR, image);
}

int nvrtcGetCUBIN(void *handle, char *image)
{
    REQUIRE(!((program *)handle)->is_virtual, "a cubin needs a real architecture");
    return write_image(handle, 0, image);
}

int nvrtcDestroyProgram(void **handle)
{
    program *p = *handle;
    close(p->source);
    close(p->log);
    if (p->code >= 0)
        close(p->code);
    free(p);
    *handle = NULL;
    return 0;
}
