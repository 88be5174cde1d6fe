/* What the fuzzers share. Each asserts its reader's promises, beside what the sanitizers check. */
#pragma once

#include "base/text.h"
#include "policy/host.h"

#undef NDEBUG
#include <assert.h>

int LLVMFuzzerTestOneInput(const char *bytes, size_t length);

/* What is checked is what is connected to: the text of a destination means the same again. */
static inline void assert_destination(struct ctx *cx, const struct host_entry *target)
{
    struct host_entry again;
    assert(host_parse(cx, target->text, &again));
    assert(streq(again.text, target->text) && again.port == target->port && target->port);
}
