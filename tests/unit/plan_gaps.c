#include "plan/table.h"
#include "plan_support.h"

Test(plan_gaps, each_has_a_reason_and_a_remedy)
{
    CTX(cx);
    struct plan plan = {.policy = &(struct policy){0}, .facts = &(struct facts){0}};
    for (enum linux_construct construct = 0; construct <= NEED_UNDO; construct++)
        need(&cx, &plan, &on_linux[construct], "");
    for (unsigned kind = 0; kind <= LATE_TOKEN; kind++)
        PUSH(&cx, plan.rules.doubts, {kind, ""});
    record_doubts(&cx, &plan);
    cr_assert_eq(plan.shortfalls.n, NEED_UNDO + 1 + LATE_TOKEN + 1);
    EACH (gap, plan.shortfalls)
        cr_expect(*gap->reason && *gap->remedy, "%s", gap->id);
}
