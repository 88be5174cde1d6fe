#include "darwin/description.h"

#include "rules/handoff.h"

static const struct base_list bases[] = {
    {BASE_DEVELOPER, MAY_READ | MAY_EXEC, .paths = "developer.toolchains"},
    {BASE_DEVELOPER, MAY_READ, .paths = "developer.files"},
    {BASE_SYSTEM, MAY_READ | MAY_EXEC, "macos.programs", .system = true},
    {BASE_SYSTEM, MAY_READ, "macos.files", .system = true},
    {BASE_SYSTEM, MAY_READ | MAY_WRITE, "macos.devices", .system = true},
    {BASE_DEVELOPER, MAY_READ | MAY_EXEC, .paths = "macos.toolchains"},
    {0},
};

const struct system macos_system = {
    .bases = bases,
    .places = "places.macos",
    .folder_of_homes = "/Users",
    .grants_trees_whole = true,
    .allows_unlisted_paths = true,
    /* A profile cannot see where a repository is. */
    .name_checks = {.handoff_at_any_depth = handoff_at_any_depth},
};
