/* Numbers of the kernel's that the build machine's headers and libseccomp may not know yet. */
#pragma once

/* From Linux 5.1 on, a new system call has the same number on every architecture. */
/* clang-format off */
#define NEWER_CALLS(X) \
    X(pidfd_send_signal, 424) X(io_uring_setup, 425) X(io_uring_enter, 426) \
    X(io_uring_register, 427) X(open_tree, 428) X(move_mount, 429) \
    X(fsopen, 430) X(fsconfig, 431) X(fsmount, 432) \
    X(fspick, 433) X(pidfd_open, 434) X(close_range, 436) \
    X(openat2, 437) X(pidfd_getfd, 438) X(faccessat2, 439) \
    X(epoll_pwait2, 441) X(mount_setattr, 442) X(landlock_create_ruleset, 444) \
    X(landlock_add_rule, 445) X(landlock_restrict_self, 446) X(futex_waitv, 449) \
    X(set_mempolicy_home_node, 450) X(cachestat, 451) X(fchmodat2, 452) \
    X(map_shadow_stack, 453) X(futex_wake, 454) X(futex_wait, 455) \
    X(futex_requeue, 456) X(mseal, 462) X(setxattrat, 463) \
    X(getxattrat, 464) X(listxattrat, 465) X(removexattrat, 466) \
    X(open_tree_attr, 467) X(file_getattr, 468) X(file_setattr, 469)
/* clang-format on */

#define AS_CONSTANT(name, number) CALL_##name = (number),
enum { NEWER_CALLS(AS_CONSTANT) };
#undef AS_CONSTANT

enum { KERNEL_O_EMPTYPATH = 1 << 26 };

/* Flags of open(2) that differ between the architectures. glibc gives O_LARGEFILE as 0. */
enum {
    X86_64_O_LARGEFILE = 0100000,
    X86_64_O_NOFOLLOW = 0400000,
    ARM64_O_LARGEFILE = 0400000,
    ARM64_O_NOFOLLOW = 0100000,
#ifdef __aarch64__
    KERNEL_O_LARGEFILE = ARM64_O_LARGEFILE,
#else
    KERNEL_O_LARGEFILE = X86_64_O_LARGEFILE,
#endif
};
