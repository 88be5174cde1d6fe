/* Finds an embedded preset by NAME or NAME@V. */
#include "base/text.h"
#include "policy/value.h"

static const char *full_name(struct ctx *cx, const struct preset *preset)
{
    return format(cx, "%s@%d", preset->name, preset->version);
}

static const struct preset *find(struct ctx *cx, const char *name)
{
    const struct preset *newest = NULL;
    for (const struct preset *preset = presets; preset->name; preset++) {
        if (!after(name, preset->name))
            continue;
        if (streq(name, full_name(cx, preset)))
            return preset;
        if (streq(name, preset->name) && (!newest || preset->version > newest->version))
            newest = preset;
    }
    return newest;
}

static bool add_once(struct ctx *cx, struct policy *policy, const struct preset *preset)
{
    const char *name = full_name(cx, preset);
    if (strings_have(&policy->added_presets, name))
        return true;
    PUSH(cx, policy->added_presets, name);
    const char *layer = concatenated(cx, "preset ", name);
    const cJSON *document = json_parse(cx, "bad-policy", layer, preset->text, strlen(preset->text));
    return document && read_layer(cx, policy, ORIGIN_PRESET, layer, document);
}

bool policy_add_preset(struct ctx *cx, struct policy *policy, const char *name)
{
    const struct preset *preset = find(cx, name);
    if (!preset) {
        strings all = {0};
        for (preset = presets; preset->name; preset++)
            PUSH(cx, all, full_name(cx, preset));
        return fail(cx, "bad-policy",
                    "unknown preset \"%.200s\"; use one of these, with or without its @version: %s",
                    name, joined(cx, &all, ", "));
    }
    if (!add_once(cx, policy, preset))
        return false;
    policy->preset = preset->name;
    policy->preset_version = preset->version;
    return true;
}
