/* The description of Linux. */
#include "rules/system.h"

static const struct base_list bases[] = {
    {BASE_SYSTEM, MAY_READ | MAY_EXEC, "linux.programs", .system = true},
    {BASE_SYSTEM, MAY_READ, "linux.files", .system = true},
    {BASE_SYSTEM, MAY_READ | MAY_WRITE, "linux.devices", .system = true},
    {BASE_DEVELOPER, MAY_READ | MAY_EXEC, .paths = "developer.toolchains"},
    {BASE_DEVELOPER, MAY_READ, "linux.tools", .system = true},
    {BASE_DEVELOPER, MAY_READ, .paths = "developer.files"},
    {0},
};

const struct system *system_of(const struct facts *facts)
{
    static const struct system on_linux = {
        .bases = bases, .places = "places.linux", .folder_of_homes = "/home"};
    return facts->system ? facts->system : &on_linux;
}
