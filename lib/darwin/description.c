#include "darwin/description.h"

#include "rules/globs.h"
#include "rules/handoff.h"

/* clang-format off */

/* Not all of /System, which holds the data volume. The tools in /usr/bin start Xcode's. */
static const char *const mac_programs[] = {
    "/usr", "/bin", "/sbin", "/System/Library", "/System/Cryptexes",
    "/System/Volumes/Preboot/Cryptexes", "/Library/Apple", "/Library/Developer/CommandLineTools",
    "/Applications/Xcode.app", NULL};

static const char *const mac_files[] = {
    "/private/etc/passwd", "/private/etc/group", "/private/etc/hosts", "/private/etc/resolv.conf",
    "/private/etc/services", "/private/etc/protocols", "/private/etc/localtime",
    "/private/etc/ssl/cert.pem", "/private/etc/ssl/certs", "/private/etc/ssl/openssl.cnf",
    "/private/etc/ssh/ssh_config", "/private/etc/ssh/ssh_config.d",
    "/private/etc/ssh/ssh_known_hosts", "/private/etc/gitconfig", "/private/etc/paths",
    "/private/etc/paths.d", "/private/var/db/timezone", "/private/var/db/dyld",
    "/private/var/select", "/Library/Preferences/com.apple.dt.Xcode.plist", NULL};

static const char *const mac_devices[] = {
    "/dev/null", "/dev/zero", "/dev/random", "/dev/urandom", NULL};

static const char *const mac_toolchains[] = {
    "/opt/homebrew", "/opt/local", "/Library/Frameworks", "/Library/Java/JavaVirtualMachines",
    "~/Library/Python", "~/Library/pnpm", "~/Library/Application Support/fnm", NULL};

/* clang-format on */

static const struct base_list bases[] = {
    {BASE_DEVELOPER, MAY_READ | MAY_EXEC, toolchains},
    {BASE_DEVELOPER, MAY_READ, developer_files},
    {BASE_SYSTEM, MAY_READ | MAY_EXEC, mac_programs},
    {BASE_SYSTEM, MAY_READ, mac_files},
    {BASE_SYSTEM, MAY_READ | MAY_WRITE, mac_devices},
    {BASE_DEVELOPER, MAY_READ | MAY_EXEC, mac_toolchains},
    {0},
};

const struct system macos_system = {
    .bases = bases,
    .places = "places.macos",
    .folder_of_homes = "/Users",
    .grants_trees_whole = true,
    .allows_unlisted_paths = true,
    .split_glob = glob_split,
    /* A profile cannot see where a repository is. */
    .name_checks = {.glob_over = glob_over, .handoff_at_any_depth = handoff_at_any_depth},
};
