/* Goes through the folders of a tree, and follows no link. */
#pragma once

#include "cage-warden/files/place.h"

struct searched_folder {
    int fd;           /* O_PATH */
    const char *path; /* from the root */
    const char *rest; /* from the tree's top: "", or names that each have a slash before them */
    folder_entries entries;
};

struct search {
    struct call *call;
    void *state;
    bool (*enters)(const struct search *s, const struct searched_folder *unlisted); /* or NULL */
    bool (*visit)(const struct search *s, const struct searched_folder *folder);
};

/* The top is `name` in `dir`, and has `path`. False if a visit was, or a folder cannot be listed.
 */
bool search_tree(const struct search *s, int dir, const char *name, const char *path);
