/* The lowering table for Linux: what each construct of a policy needs from the host. */
#pragma once

#include "plan/need.h"

enum linux_construct {
    NEED_LANDLOCK,
    NEED_PROTECT,
    NEED_HIDE_IN_WRITABLE,
    NEED_SECRETS_IN_WRITABLE,
    NEED_PROTECT_GLOB,
    NEED_HIDE_GLOB,
    NEED_GLOB_SYNTAX,
    NEED_GLOB_DEVICE,
    NEED_LITERAL_FOLDER,
    NEED_DESCRIPTOR_METADATA,
    NEED_INHERITED_FOLDER,
    NEED_SIDECAR,
    NEED_SIGNALS,
    NEED_EXEC_NEVER,
    NEED_MAP_EXEC,
    NEED_SYSV,
    NEED_NPROC,
    NEED_LOOPBACK,
    NEED_NET_LISTED,
    NEED_UNIX_SOCKETS,
    NEED_UNDO,
};

extern const struct construct on_linux[];
