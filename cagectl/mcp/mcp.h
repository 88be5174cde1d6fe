/* What the files of cagectl mcp share. cagectl-mcp(1) is the specification. */
#pragma once

#include "cagectl/cagectl.h"
#include "cagectl/linux/replace.h"
#include "document.h"

#include <stdio.h>

/* For one of the user's entries that serves whichever project is open. */
#define BIND_WORKSPACE "--grant=workspace=${workspaceFolder}"

struct mcp {
    struct ctx *cx;
    const struct cagectl_options *options;
    const char *home;    /* after links */
    const char *state;   /* our state folder */
    bool state_is_moved; /* by XDG_STATE_HOME */
    const char *launcher;
    strings host_options;    /* --tier and its like, as they were given */
    int timeout;             /* of a check, in seconds */
    const struct plan *base; /* for wrap: what every server may do */
    FILE *terminal;          /* NULL where nothing is asked */
};

/* clients.c: the configuration files, and the entries in them. */
struct config {
    const char *path; /* as it was found or given */
    const char *real;
    bool trusted;        /* it is one of the user's own */
    const char *project; /* that an untrusted one came with, or NULL */
    bool toml;
};
typedef VEC(struct config) configs;

struct server {
    const struct config *config;
    const char *bytes; /* of the whole file */
    const struct item *entry;
    const char *name;
    const char *scope;     /* the project under which Claude Code keeps it, or "" */
    const char *workspace; /* the project in which the client starts it, or NULL */
    strings words;         /* the command and its arguments, as they are written */
    variables env;         /* likewise */
    const char *unusable;  /* why it has no words, or NULL */
};
typedef VEC(struct server) servers;

const char *existing_path(struct ctx *cx, const char *path); /* after links, or NULL */
const char *user_setting_path(const struct mcp *m, const char *variable, const char *otherwise,
                              const char *name);
configs find_configs(const struct mcp *m);
struct config config_at(const struct mcp *m, const char *path);
bool read_servers(const struct mcp *m, const struct config *config, servers *found);

/* The same entry in the file as it is now, which a client may have written meanwhile. */
bool read_again(const struct mcp *m, struct server *server);

/* variables.c: the clients' variables, such as ${env:NAME}. */
bool is_variable_name(const char *name);
bool reads_environment(const char *text);

/* NULL if only the client knows a value. The user's environment is not for a project's entry. */
const char *expand(const struct mcp *m, const struct server *server, const char *text);

/* obstacles.c: why an entry cannot be caged, or NULL. */
const char *command_obstacle(struct ctx *cx, const struct server *server);
const char *environment_obstacle(struct ctx *cx, const struct server *server);

/* store.c: a folder for each server, with its policy and its record. */
struct record {
    const char *id; /* also the name of its home */
    const char *file, *scope, *name;
    strings prefix; /* the words in front of the server's command */
    bool had_args;
};
typedef VEC(struct record) records;

const char *server_id(const struct mcp *m, const struct server *server, const strings *program);
const char *server_file(const struct mcp *m, const char *id, const char *name);
const char *policy_file(const struct mcp *m, const char *id);
bool store_json(const struct mcp *m, const char *path, const cJSON *document);
cJSON *load_json(const struct mcp *m, const char *path);
bool save_record(const struct mcp *m, const struct record *record);
records all_records(const struct mcp *m);
void remove_record(const struct mcp *m, const char *id);

/* The record that wrap made for this very entry. */
bool find_record(const struct mcp *m, const struct server *server, struct record *record);

/* How many words an entry has in front of its command if it looks wrapped, or 0. */
size_t prefix_length(const struct server *server);

/* The object or the list under a key of a policy, which is added if need be. */
cJSON *policy_section(cJSON *parent, const char *key);
cJSON *policy_list(cJSON *parent, const char *key);
void policy_append(cJSON *parent, const char *key, const char *text);

/* packages.c: npx and uvx. */
enum runner { RUNNER_NONE, RUNNER_NPX, RUNNER_UVX };

struct package {
    enum runner runner;
    const char *spec;
    strings fetch;      /* the command that installs it, and starts nothing of it */
    size_t own_words;   /* how many of the entry's words are the runner's */
    strings registries; /* registries.c: the user's own, as URLs */
    variables settings; /* likewise: what points the runner to them */
    const char *npmrc;  /* likewise: the registries of scopes */
};

bool find_package(const struct mcp *m, const struct server *server, struct package *package);
void find_registries(const struct mcp *m, const struct server *server, struct package *package);
void allow_registries(const struct mcp *m, const struct package *package, cJSON *net);
void set_package_variables(const struct mcp *m, const struct package *package, bool offline,
                           cJSON *policy);
bool fetch_package(const struct mcp *m, const struct server *server, const struct package *package,
                   const char *id);

/* grants.c: the policy of one server. */
struct proposed {
    cJSON *policy;
    bool binds_workspace; /* the client has to fill in ${workspace} */
};

const char *find_program(const struct mcp *m, const struct server *server); /* or NULL */
const char *start_folder(const struct mcp *m, const struct server *server); /* or NULL */
void grant_runner(const struct mcp *m, const struct server *server, cJSON *policy);
bool propose_policy(const struct mcp *m, const struct server *server, const struct package *package,
                    const char *id, struct proposed *proposed);

/* child.c: the caged commands that wrap runs. Both show what went wrong. */
struct child {
    strings arguments; /* of the launcher */
    variables env;     /* beside a few harmless ones of ours */
    const char *folder;
    const char *violations; /* a file for them, or NULL */
    int seconds;
};
bool child_succeeds(const struct mcp *m, const struct child *child);
bool child_answers_initialize(const struct mcp *m, const struct child *child);

/* The actions. */
enum answer mcp_wrap(struct mcp *m, struct server *server);
enum answer mcp_unwrap(struct mcp *m, struct server *server);
enum answer mcp_allow(struct mcp *m, const char *name, const char *file);

/* mcp.c. `fallback` is the answer under --yes and --dry-run. */
bool ask(const struct mcp *m, bool fallback, const char *question);
bool open_terminal(struct mcp *m);
void say_policy(struct ctx *cx, const cJSON *policy);
void say_words(struct ctx *cx, const char *label, const strings *words);

/* Changes the entry, or for TOML prints it. `words` are all that it then has. */
bool write_entry(const struct mcp *m, const struct server *server, const strings *words,
                 bool had_args);
