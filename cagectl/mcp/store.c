#include "mcp.h"

#include "base/fd.h"
#include "base/path.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <unistd.h>

#define STORE "mcp-1" /* with the version of the format */
#define POLICY "policy.json"
#define RECORD "record.json"

enum { NAME_BYTES_IN_ID = 24 };

/* The digest keeps entries apart whose names look alike, and another program from the home. */
const char *server_id(const struct mcp *m, const struct server *server, const strings *program)
{
    strings parts = {0};
    PUSH(m->cx, parts, reversible(m->cx, server->config->real));
    PUSH(m->cx, parts, reversible(m->cx, server->scope));
    PUSH(m->cx, parts, reversible(m->cx, server->name));
    EACH (word, *program)
        PUSH(m->cx, parts, reversible(m->cx, *word));
    char *name = substring(m->cx, server->name, strnlen(server->name, NAME_BYTES_IN_ID));
    for (char *at = name; *at; at++)
        *at = isalnum((unsigned char)*at) ? (char)tolower((unsigned char)*at) : '-';
    const char *digest = digest_text(m->cx, joined(m->cx, &parts, "\n"));
    return format(m->cx, "mcp-%s-%.24s", name, after(digest, "sha256:"));
}

const char *server_file(const struct mcp *m, const char *id, const char *name)
{
    return format(m->cx, "%s/" STORE "/%s/%s", m->state, id, name);
}

const char *policy_file(const struct mcp *m, const char *id)
{
    return server_file(m, id, POLICY);
}

bool store_json(const struct mcp *m, const char *path, const cJSON *document)
{
    if (!make_private_folder(m->cx, path_parent(m->cx, path)))
        return fail_errno(m->cx, "cannot make the folder of %s", path);
    return replace_file(m->cx, path, format(m->cx, "%s\n", json_print(m->cx, document, true)));
}

cJSON *load_json(const struct mcp *m, const char *path)
{
    const char *text = file_read_all(m->cx, AT_FDCWD, path, POLICY_MAX_BYTES);
    if (text)
        return json_parse(m->cx, "bad-store", path, text, strlen(text));
    set_system_error(m->cx, "cannot read %s", path);
    return NULL;
}

bool save_record(const struct mcp *m, const struct record *record)
{
    cJSON *json = json_object(m->cx);
    json_add(json, "file", cJSON_CreateString(reversible(m->cx, record->file)));
    json_add(json, "scope", cJSON_CreateString(reversible(m->cx, record->scope)));
    json_add(json, "name", cJSON_CreateString(reversible(m->cx, record->name)));
    EACH (word, record->prefix)
        policy_append(json, "prefix", reversible(m->cx, *word));
    json_add(json, "had_args", cJSON_CreateBool(record->had_args));
    return store_json(m, server_file(m, record->id, RECORD), json);
}

static const char *decoded(struct ctx *cx, const cJSON *string)
{
    return cJSON_IsString(string) ? reversed(cx, string->valuestring) : NULL;
}

static bool load_record(const struct mcp *m, const char *id, struct record *record)
{
    const cJSON *json = is_home_name(id) ? load_json(m, server_file(m, id, RECORD)) : NULL, *word;
    *record = (struct record){.id = id,
                              .file = decoded(m->cx, cJSON_GetObjectItem(json, "file")),
                              .scope = decoded(m->cx, cJSON_GetObjectItem(json, "scope")),
                              .name = decoded(m->cx, cJSON_GetObjectItem(json, "name")),
                              .had_args = cJSON_IsTrue(cJSON_GetObjectItem(json, "had_args"))};
    const cJSON *prefix = cJSON_GetObjectItem(json, "prefix");
    cJSON_ArrayForEach (word, prefix) {
        const char *text = decoded(m->cx, word);
        if (!text)
            return false;
        PUSH(m->cx, record->prefix, text);
    }
    return record->file && record->scope && record->name;
}

records all_records(const struct mcp *m)
{
    records found = {0};
    DIR *folder = opendir(path_join(m->cx, m->state, STORE));
    if (!folder)
        return found;
    struct record record;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (load_record(m, format(m->cx, "%s", entry->d_name), &record))
            PUSH(m->cx, found, record);
    (void)closedir(folder);
    return found;
}

void remove_record(const struct mcp *m, const char *id)
{
    (void)unlink(server_file(m, id, RECORD));
    (void)unlink(server_file(m, id, POLICY));
    (void)rmdir(server_file(m, id, ""));
}

size_t prefix_length(const struct server *server)
{
    const strings *words = &server->words;
    for (size_t i = 2; !server->unusable && i + 1 < words->n; i++)
        if (streq(words->at[i], "--"))
            return fnmatch("/*/" STORE "/mcp-*/" POLICY, words->at[i - 1], 0) == 0 ? i + 1 : 0;
    return 0;
}

bool find_record(const struct mcp *m, const struct server *server, struct record *record)
{
    size_t length = prefix_length(server);
    if (!length)
        return false;
    const char *id = path_name(path_parent(m->cx, path_clean(m->cx, server->words.at[length - 2])));
    if (!load_record(m, id, record) || record->prefix.n != length)
        return false;
    for (size_t i = 0; i < length; i++)
        if (!streq(record->prefix.at[i], server->words.at[i]))
            return false;
    return streq(record->file, server->config->real) && streq(record->scope, server->scope) &&
           streq(record->name, server->name);
}

cJSON *policy_section(cJSON *parent, const char *key)
{
    if (!cJSON_GetObjectItemCaseSensitive(parent, key))
        json_add(parent, key, cJSON_CreateObject());
    return cJSON_GetObjectItemCaseSensitive(parent, key);
}

cJSON *policy_list(cJSON *parent, const char *key)
{
    if (!cJSON_GetObjectItemCaseSensitive(parent, key))
        json_add(parent, key, cJSON_CreateArray());
    return cJSON_GetObjectItemCaseSensitive(parent, key);
}

void policy_append(cJSON *parent, const char *key, const char *text)
{
    json_add(policy_list(parent, key), NULL, cJSON_CreateString(text));
}
