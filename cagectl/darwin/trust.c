#include "../cagectl.h"

enum answer cagectl_trust(struct ctx *cx, struct cagectl_options *options)
{
    (void)options;
    return bad_input(cx, "usage", "a run on macOS changes no protected file, trusted or not");
}
