/* cagectl presets: the list, or one preset as a policy that extends nothing. */
#include "cagectl.h"

#include "launch/helper.h"

static enum answer show(struct ctx *cx, const char *name)
{
    struct policy policy = {0};
    if (!policy_add_preset(cx, &policy, name))
        return ANSWER_BAD_INPUT;
    say_json(cx, policy_canonical(cx, &policy));
    return ANSWER_YES;
}

enum answer cagectl_presets(struct ctx *cx, struct cagectl_options *options)
{
    if (!load_data(cx))
        return ANSWER_BAD_INPUT;
    if (options->operands.n)
        return show(cx, options->operands.at[0]);
    cJSON *answer = json_object(cx), *list = cJSON_AddArrayToObject(answer, "presets");
    preset_list presets = all_presets(cx);
    EACH (preset, presets) {
        const char *name = preset->full_name;
        const cJSON *text = json_parse(cx, "bad-policy", name, preset->text, strlen(preset->text));
        struct policy policy = {0};
        if (!text || !policy_add_preset(cx, &policy, name))
            return ANSWER_BAD_INPUT;
        const char *description = cJSON_GetStringValue(cJSON_GetObjectItem(text, "description"));
        cJSON *item = json_append_object(list);
        json_add_text(cx, item, "name", preset->name);
        cJSON_AddNumberToObject(item, "version", preset->version);
        json_add_text(cx, item, "description", description);
        json_add_text(cx, item, "policy_digest", policy_digest(cx, &policy));
        if (!options->json)
            say(TONE_PLAIN, "%-18s %s", name, description);
    }
    if (options->json)
        say_json(cx, answer);
    return ANSWER_YES;
}
