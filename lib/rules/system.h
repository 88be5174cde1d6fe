/* All that the rules need to know about an operating system. A program links the lists and the
 * functions of a system only if it names that system's description. */
#pragma once

#include "rules/rules.h"

struct base_list {
    enum base base;
    unsigned rights;
    const char *paths; /* the name of a list in bases.txt */
    bool system;       /* see struct offer */
};

struct system {
    const struct base_list *bases; /* the last has no paths */
    const char *places;            /* the name of its list; see lists.h */
    const char *folder_of_homes;
    bool grants_trees_whole;    /* its kernel can deny inside a tree, so none is split */
    bool allows_unlisted_paths; /* the command gets some paths that are in no allow rule */
    struct name_checks name_checks;
};

const struct system *system_of(const struct facts *facts);
