/* Which changes leave something that will run later. It goes by names, so it is a hint. */
#include "base/json.h"
#include "base/path.h"
#include "base/text.h"
#include "cagectl/undo/show.h"
#include "rules/handoff.h"

#include <fnmatch.h>

/* clang-format off */
static const char *const names[] = {
    /* Builds and tasks */
    "[Mm]akefile", "GNUmakefile", "Makefile.am", "Makefile.in", "*.mk", "configure", "configure.ac",
    "CMakeLists.txt", "*.cmake", "meson.build", "build.ninja", "SConstruct", "SConscript",
    "BUILD", "*.bazel", "*.bzl", ".bazelrc", "[Jj]ustfile", "Taskfile.y*ml", "build.zig",
    "Dockerfile", "Dockerfile.*", "Containerfile", "compose.y*ml", "docker-compose*.y*ml",
    "Vagrantfile", "flake.nix", "shell.nix", "default.nix",
    /* Python */
    "setup.py", "pyproject.toml", "conftest.py", "tox.ini", "noxfile.py", "*.pth",
    "sitecustomize.py", "usercustomize.py",
    /* JavaScript */
    ".npmrc", ".yarnrc", ".yarnrc.yml", ".pnpmfile.cjs", "binding.gyp", "[Gg]ulpfile.*",
    "Gruntfile.*", "*.config.[jt]s", "*.config.[cm][jt]s", ".eslintrc.js", ".eslintrc.cjs",
    /* Other languages */
    "Cargo.toml", "build.rs", "pom.xml", "*.gradle", "*.gradle.kts", "gradlew", "mvnw", "build.sbt",
    "Rakefile", "Gemfile", "*.gemspec", "composer.json", "mix.exs", "Package.swift", "*.csproj",
    /* CI */
    ".gitlab-ci.yml", ".travis.yml", ".drone.yml", ".cirrus.yml", ".woodpecker.yml", "Jenkinsfile",
    "azure-pipelines.yml", "bitbucket-pipelines.yml", "appveyor.yml", "action.y*ml",
    /* Shells, hooks and agents */
    ".envrc", "mise.toml", ".mise.toml", ".bashrc", ".bash_profile", ".profile", ".zshrc",
    ".zshenv", ".pre-commit-config.yaml", "lefthook.yml", ".mcp.json",
};

/* Each with all that is in it. */
static const char *const places[] = {
    "/.github/workflows/", "/.github/actions/", "/.gitea/workflows/", "/.forgejo/workflows/",
    "/.circleci/", "/.buildkite/", "/.woodpecker/", "/.git/hooks/", "/.githooks/", "/.husky/",
    "/.devcontainer/", "/.vscode/tasks.json/", "/.vscode/launch.json/", "/.cargo/config.toml/",
    "/.cargo/config/", "/node_modules/.bin/", "/bin/activate/",
};
/* clang-format on */

static bool has_listed_name(const char *name)
{
    EACH_OF (pattern, names)
        if (fnmatch(*pattern, name, 0) == 0)
            return true;
    return false;
}

/* Folders above the workspace say nothing about its files. */
static bool is_in_listed_place(const struct showing *s, const char *path)
{
    CTX(cx);
    const char *workspace = s->run.info.workspace;
    if (*workspace == '/' && !streq(workspace, "/") && path_below(path, workspace))
        path += strlen(workspace);
    path = concatenated(&cx, path, "/");
    EACH_OF (place, places)
        if (strstr(path, *place))
            return true;
    return false;
}

static bool starts_listed_place(const char *name)
{
    CTX(cx);
    const char *start = format(&cx, "/%s/", name);
    EACH_OF (place, places)
        if (after(*place, start))
            return true;
    return false;
}

/* Empty if it has none, and NULL if that cannot be told. */
static const char *scripts_in(struct ctx *cx, struct contents contents)
{
    if (!contents.bytes || contents.is_outdated)
        return NULL;
    const cJSON *package = json_parse(cx, "bad-json", "package", contents.bytes, contents.size);
    if (!package)
        return NULL;
    const cJSON *scripts = cJSON_GetObjectItemCaseSensitive(package, "scripts");
    return scripts && scripts->child ? json_print(cx, scripts, false) : "";
}

static bool has_new_scripts(struct showing *s, const struct shown_change *change)
{
    CTX(cx);
    const char *new = scripts_in(&cx, new_contents(&cx, s, change)), *old = "";
    if (change->kind == CHANGED && S_ISREG(old_state(change)->mode))
        old = scripts_in(&cx, old_contents(&cx, s, change));
    return !old || !new || !streq(old, new);
}

static bool is_executable(const struct file_state *state)
{
    return S_ISREG(state->mode) && state->mode & (S_IXUSR | S_IXGRP | S_IXOTH);
}

bool runs_later(struct showing *s, const struct shown_change *change)
{
    const struct file_state *new = new_state(change);
    const char *name = change->item->name;
    bool is_hook = fnmatch("*/.git/hooks/*", change->path, 0) == 0;
    if (change->kind == REMOVED || (is_hook && is_sample_hook(path_name(change->path))))
        return false;
    if (is_executable(new) && (changes_contents(change) || !is_executable(old_state(change))))
        return true;
    if (!changes_contents(change) && change->kind != RENAMED)
        return false;
    if (S_ISDIR(new->mode) && change->kind != RENAMED)
        return false; /* what is new in it is listed too */
    if (is_in_listed_place(s, change->path))
        return true;
    if (!S_ISREG(new->mode) && starts_listed_place(name))
        return true;
    if (S_ISDIR(new->mode))
        return false;
    if (streq(name, "package.json"))
        return has_new_scripts(s, change);
    return has_listed_name(name);
}
