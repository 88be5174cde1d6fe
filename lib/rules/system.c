/* Linux, and the lists that other systems share with it. */
#include "rules/system.h"

/* clang-format off */

static const char *const system_programs[] = {
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store",
    "/run/current-system/sw", NULL};

/* No /etc/ssh/ssh_config: in a user namespace its includes seem to be nobody's, and ssh stops. */
static const char *const system_files[] = {
    "/etc/ld.so.cache", "/etc/ld.so.preload", "/etc/passwd", "/etc/group", "/etc/nsswitch.conf",
    "/etc/hosts", "/etc/host.conf", "/etc/resolv.conf", "/etc/gai.conf", "/etc/services",
    "/etc/protocols", "/etc/localtime", "/etc/timezone", "/etc/locale.alias", "/etc/locale.conf",
    "/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/openssl.cnf", "/etc/ca-certificates/extracted",
    "/etc/pki/tls/certs", "/etc/pki/tls/openssl.cnf", "/etc/pki/ca-trust", "/etc/crypto-policies",
    "/etc/gnutls/config", "/etc/ssh/ssh_known_hosts", "/etc/alternatives", "/etc/gitconfig",
    "/etc/gitattributes", "/etc/inputrc", "/etc/terminfo", "/etc/os-release", "/etc/debian_version",
    "/etc/mime.types", "/etc/magic", "/etc/fonts", "/etc/perl", "/etc/php", "/etc/R",
    "/etc/python3*", "/etc/java*",
    "/proc/cpuinfo", "/proc/meminfo", "/proc/stat", "/proc/loadavg", "/proc/uptime",
    "/proc/version", "/proc/filesystems", "/proc/sys", "/sys/devices/system/cpu",
    "/sys/kernel/mm/transparent_hugepage", NULL};

static const char *const system_devices[] = {
    "/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", NULL};

const char *const toolchains[] = {
    "~/.local/bin", "~/.local/lib", "~/.nvm", "~/.config/nvm", "~/.volta", "~/.local/share/fnm",
    "~/.bun/bin", "~/.bun/install/global", "~/.deno/bin", "~/.pyenv", "~/.local/share/uv/python",
    "~/.local/share/uv/tools", "~/.local/share/pipx/venvs", "~/.local/pipx/venvs", "~/.rustup",
    "~/.cargo/bin", "~/go/bin", "~/.rbenv", "~/.sdkman/candidates", "~/.local/share/mise",
    "~/.asdf", "~/miniconda3", "~/anaconda3", "~/miniforge3", "~/mambaforge", "~/micromamba",
    "~/.local/share/mamba", "~/.conda/envs", "/opt/conda", "~/.linuxbrew",
    "/home/linuxbrew/.linuxbrew", "/opt/homebrew", "~/.nix-profile", "~/.local/state/nix/profile",
    "/nix/var/nix/profiles", "/etc/profiles/per-user", NULL};

const char *const developer_files[] = {
    "~/.gitconfig", "~/.config/git/config", "~/.config/git/ignore", "~/.config/git/attributes",
    "~/.tool-versions", "~/.config/mise/config.toml", "~/.cargo/env", NULL};

/* clang-format on */

static const struct base_list bases[] = {
    {BASE_SYSTEM, MAY_READ | MAY_EXEC, system_programs},
    {BASE_SYSTEM, MAY_READ, system_files},
    {BASE_SYSTEM, MAY_READ | MAY_WRITE, system_devices},
    {BASE_DEVELOPER, MAY_READ | MAY_EXEC, toolchains},
    {BASE_DEVELOPER, MAY_READ, developer_files},
    {0},
};

const struct system *system_of(const struct facts *facts)
{
    static const struct system on_linux = {
        .bases = bases, .places = "places.linux", .folder_of_homes = "/home"};
    return facts->system ? facts->system : &on_linux;
}
