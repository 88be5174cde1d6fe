/* Finds a built-in preset by NAME or NAME@V. */
#include "base/data.h"
#include "base/text.h"
#include "policy/value.h"

#include <stdlib.h>

/* Each is two items: its full name and its text. */
static const char *next_preset(const char *item)
{
    return data_next(data_next(item));
}

static struct preset preset_at(struct ctx *cx, const char *item)
{
    size_t length = strcspn(item, "@");
    int version = (int)strtoull(item + length + 1, NULL, 10);
    return (struct preset){substring(cx, item, length), version, item, data_next(item)};
}

preset_list all_presets(struct ctx *cx)
{
    preset_list all = {0};
    for (const char *item = data_list("presets"); *item; item = next_preset(item))
        PUSH(cx, all, preset_at(cx, item));
    return all;
}

/* All zeros if there is none. */
static struct preset find(struct ctx *cx, const char *name)
{
    struct preset newest = {0};
    for (const char *item = data_list("presets"); *item; item = next_preset(item)) {
        if (!after(item, name))
            continue;
        struct preset preset = preset_at(cx, item);
        if (streq(name, preset.full_name))
            return preset;
        if (streq(name, preset.name) && preset.version > newest.version)
            newest = preset;
    }
    return newest;
}

static bool add_once(struct ctx *cx, struct policy *policy, const struct preset *preset)
{
    if (strings_have(&policy->added_presets, preset->full_name))
        return true;
    PUSH(cx, policy->added_presets, preset->full_name);
    const char *layer = concatenated(cx, "preset ", preset->full_name);
    const cJSON *document = json_parse_built_in(cx, preset->text);
    if (!document)
        return fail(cx, "system", "%s is damaged; install this program whole", layer);
    return read_layer(cx, policy, ORIGIN_PRESET, layer, document, NULL);
}

bool policy_add_preset(struct ctx *cx, struct policy *policy, const char *name)
{
    const struct preset preset = find(cx, name);
    if (!preset.name) {
        preset_list all = all_presets(cx);
        strings names = {0};
        EACH (other, all)
            PUSH(cx, names, other->full_name);
        return fail(cx, "bad-policy",
                    "unknown preset \"%.200s\"; use one of these, with or without its @version: "
                    "%s; or name a file with a slash, as ./base.json",
                    name, joined(cx, &names, ", "));
    }
    if (!add_once(cx, policy, &preset))
        return false;
    policy->preset = preset.name;
    policy->preset_version = preset.version;
    return true;
}
