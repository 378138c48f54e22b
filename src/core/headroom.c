#include "core/headroom.h"

#include "core/util.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PATH_BYTES = 512, KILOBYTE = 1024 };

/* One version of the control groups. Cached files count as usage, but can be dropped. */
typedef struct {
    const char *controller, *mount, *limit, *usage, *cached[2];
} hierarchy;

static const hierarchy hierarchies[] = {
    {"::", "/sys/fs/cgroup", "memory.max", "memory.current", {"active_file ", "inactive_file "}},
    {":memory:",
     "/sys/fs/cgroup/memory",
     "memory.limit_in_bytes",
     "memory.usage_in_bytes",
     {"total_active_file ", "total_inactive_file "}}};

typedef struct {
    int64_t limit, room;
} figures;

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

/* A container may show only the top of the path, so folders that are missing are passed over. */
static void climb(const hierarchy *h, const char *group, bool with_room, figures *least)
{
    char folder[PATH_BYTES];
    (void)snprintf(folder, sizeof folder, "%s%.*s", h->mount, (int)strcspn(group, "\n"),
                   group[1] == '\n' ? "" : group);
    for (char *cut = folder; cut; cut = strrchr(folder + strlen(h->mount), '/')) {
        if (cut != folder)
            *cut = '\0';
        int64_t limit = read_number(folder, h->limit, INT64_MAX);
        if (limit >= INT64_MAX / 4)
            continue;
        least->limit = wh_min64(least->limit, limit);
        if (with_room)
            least->room =
                wh_min64(least->room, limit - read_number(folder, h->usage, 0) +
                                          read_sum(folder, "memory.stat", 2, h->cached, 0));
    }
}

static figures survey_groups(bool with_room)
{
    figures least = {INT64_MAX, INT64_MAX};
    char line[PATH_BYTES];
    FILE *file = fopen("/proc/self/cgroup", "re");
    while (file && fgets(line, sizeof line, file))
        for (const hierarchy *h = hierarchies; h != hierarchies + WH_COUNT(hierarchies); h++) {
            const char *rest = line + strcspn(line, ":");
            size_t length = strlen(h->controller);
            if (strncmp(rest, h->controller, length) == 0 && rest[length] == '/')
                climb(h, rest + length, with_room, &least);
        }
    if (file)
        (void)fclose(file);
    return least;
}

int64_t wh_headroom(void)
{
    const char *unchecked = getenv("WHERRY_OVERCOMMIT");
    if (unchecked && strcmp(unchecked, "1") == 0)
        return INT64_MAX;
    int64_t kilobytes =
        read_sum("/proc", "meminfo", 2, (const char *[]){"MemAvailable:", "SwapFree:"}, -1);
    bool known = kilobytes >= 0 && kilobytes < INT64_MAX / KILOBYTE;
    return wh_min64(known ? kilobytes * KILOBYTE : INT64_MAX, survey_groups(true).room);
}

int64_t wh_group_limit(void)
{
    return survey_groups(false).limit;
}
