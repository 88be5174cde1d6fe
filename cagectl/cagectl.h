/* The subcommands, each in a file of its name, and how they speak. */
#pragma once

#include "base/text.h"
#include "launch/report.h"

enum answer { ANSWER_YES, ANSWER_NO, ANSWER_BAD_INPUT };

/* main.c has counted the operands. An error that is left in `cx` is printed, unless the answer is
 * ANSWER_YES or ANSWER_NO. */
typedef enum answer subcommand(struct ctx *cx, const struct options *options);
subcommand cagectl_presets;

/* output.c. Colour is used only on a terminal. */
enum tone { TONE_PLAIN, TONE_HEADING, TONE_GOOD, TONE_BAD };

/* One line on standard output, or on standard error after our name. Both pass through printable(),
 * so their arguments may be any bytes. */
PRINTF(2) void say(enum tone tone, const char *fmt, ...);
PRINTF(1) void remark(const char *fmt, ...);

void say_json(struct ctx *cx, const cJSON *document);
void json_add_strings(struct ctx *cx, cJSON *object, const char *key, const strings *list);
const char *joined(struct ctx *cx, const strings *list, const char *between);
