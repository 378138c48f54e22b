/* Reading /proc/meminfo and the cgroups, of version 1 or 2. */
#include "base/system_limits.h"

#include "base/util.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PATH_BYTES = 512, KILOBYTE = 1024 };

typedef struct {
    int64_t limit, room, cores;
    bool with_room;
} limits;

/* One controller of one version of the control groups, and how to read a group's folder. */
typedef struct hierarchy {
    const char *controller, *mount;
    void (*read)(const struct hierarchy *h, const char *folder, limits *least);
    const char *limit, *usage, *cached[2]; /* for a quota, `usage` is the file of the period */
} hierarchy;

/* The sum of the numbers that follow these labels at the start of a line, or `absent`. */
static int64_t read_sum(const char *folder, const char *name, int count, const char *const *labels,
                        int64_t absent)
{
    char text[PATH_BYTES + 32];
    (void)snprintf(text, sizeof text, "%s/%s", folder, name);
    FILE *file = fopen(text, "re");
    int64_t sum = 0;
    int found = 0;
    while (file && found < count && fgets(text, sizeof text, file))
        for (int i = 0; i < count; i++) {
            char *start = text + strlen(labels[i]);
            char *end = start;
            if (strncmp(text, labels[i], strlen(labels[i])) == 0)
                sum += wh_min64(strtoll(start, &end, 10), INT64_MAX / 4);
            found += end != start;
        }
    if (file)
        (void)fclose(file);
    return found == count ? sum : absent;
}

static int64_t read_number(const char *folder, const char *name, int64_t absent)
{
    return read_sum(folder, name, 1, (const char *[]){""}, absent);
}

/* Cached files count as usage, but can be dropped. */
static void read_memory(const hierarchy *h, const char *folder, limits *least)
{
    int64_t limit = read_number(folder, h->limit, INT64_MAX);
    if (limit >= INT64_MAX / 4)
        return;
    least->limit = wh_min64(least->limit, limit);
    if (least->with_room)
        least->room = wh_min64(least->room, limit - read_number(folder, h->usage, 0) +
                                                read_sum(folder, "memory.stat", 2, h->cached, 0));
}

/* A quota is so many microseconds in each period. Version 2 has both in one line. */
static void read_quota(const hierarchy *h, const char *folder, limits *least)
{
    int64_t quota = read_number(folder, h->limit, -1);
    if (quota <= 0)
        return;
    char label[24];
    (void)snprintf(label, sizeof label, "%" PRId64 " ", quota);
    int64_t period = h->usage ? read_number(folder, h->usage, 0)
                              : read_sum(folder, h->limit, 1, (const char *[]){label}, 0);
    if (period > 0)
        least->cores = wh_min64(least->cores, wh_ceil_div(quota, period));
}

enum { VERSIONS = 2 };

static const hierarchy memory[VERSIONS] = {{"",
                                            "/sys/fs/cgroup",
                                            read_memory,
                                            "memory.max",
                                            "memory.current",
                                            {"active_file ", "inactive_file "}},
                                           {"memory",
                                            "/sys/fs/cgroup/memory",
                                            read_memory,
                                            "memory.limit_in_bytes",
                                            "memory.usage_in_bytes",
                                            {"total_active_file ", "total_inactive_file "}}};

static const hierarchy processor[VERSIONS] = {
    {"", "/sys/fs/cgroup", read_quota, "cpu.max", NULL, {NULL}},
    {"cpu", "/sys/fs/cgroup/cpu", read_quota, "cpu.cfs_quota_us", "cpu.cfs_period_us", {NULL}}};

/* A container may show only the top of the path, so folders that are missing are passed over. */
static void read_up_from(const hierarchy *h, const char *group, limits *least)
{
    char folder[PATH_BYTES];
    (void)snprintf(folder, sizeof folder, "%s%.*s", h->mount, (int)strcspn(group, "\n"),
                   group[1] == '\n' ? "" : group);
    for (char *cut = folder; cut; cut = strrchr(folder + strlen(h->mount), '/')) {
        if (cut != folder)
            *cut = '\0';
        h->read(h, folder, least);
    }
}

/* The path in a line such as "4:cpu,cpuacct:/path", if the line is `controller`'s. */
static const char *group_in(const char *line, const char *controller)
{
    const char *name = strchr(line, ':');
    const char *end = name ? strchr(name + 1, ':') : NULL;
    for (size_t length = 0; end && name < end; name += length) {
        length = strcspn(++name, ",:");
        if (length == strlen(controller) && strncmp(name, controller, length) == 0)
            return end[1] == '/' ? end + 1 : NULL;
    }
    return NULL;
}

static limits read_cgroups(const hierarchy *versions, bool with_room)
{
    limits least = {INT64_MAX, INT64_MAX, INT64_MAX, with_room};
    char line[PATH_BYTES];
    FILE *file = fopen("/proc/self/cgroup", "re");
    while (file && fgets(line, sizeof line, file))
        for (const hierarchy *h = versions; h != versions + VERSIONS; h++) {
            const char *group = group_in(line, h->controller);
            if (group)
                read_up_from(h, group, &least);
        }
    if (file)
        (void)fclose(file);
    return least;
}

int64_t wh_available_memory(void)
{
    const char *unchecked = getenv("WHERRY_OVERCOMMIT");
    if (unchecked && strcmp(unchecked, "1") == 0)
        return INT64_MAX;
    int64_t kilobytes =
        read_sum("/proc", "meminfo", 2, (const char *[]){"MemAvailable:", "SwapFree:"}, -1);
    bool known = kilobytes >= 0 && kilobytes < INT64_MAX / KILOBYTE;
    return wh_min64(known ? kilobytes * KILOBYTE : INT64_MAX, read_cgroups(memory, true).room);
}

int64_t wh_cgroup_memory_limit(void)
{
    return read_cgroups(memory, false).limit;
}

int64_t wh_cgroup_cores(void)
{
    return read_cgroups(processor, false).cores;
}
