/* Which calls belong to which group of lib/plan/calls.h. The build machine's headers give only
 * constants that are the same on x86-64 and arm64. */
#include "lists.h"

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/netlink.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/stat.h>

/* clang-format off */
#define ANY .tests = {{0}}
#define BITS(argument, mask, value) {argument, TEST_EQUAL, (uint32_t)(mask), (uint32_t)(value)}
#define IS(argument, value) BITS(argument, ~0U, value)
#define HAS(argument, bits) {argument, TEST_ANY_BIT, (uint32_t)(bits), 0}
#define PRESENT(argument) {argument, TEST_PRESENT, 0, 0}

#define IS_DRAFT BITS(0, ~(DRAFTS - 1), FIRST_DRAFT)
#define TMPFILE_BIT 020000000
#define OPEN(group, mask, value) \
    {group, "open", .tests = {BITS(1, mask, value)}}, {group, "openat", .tests = {BITS(2, mask, value)}}
#define SHM_READ(arch, flags) \
    {CALLS_SHM_READ, "open", .tests = {IS(1, O_RDONLY | O_CLOEXEC | (flags))}, arch}, \
    {CALLS_SHM_READ, "openat", .tests = {IS(2, O_RDONLY | O_CLOEXEC | (flags))}, arch}
#define IOCTL(group, request) {group, "ioctl", .tests = {IS(1, request)}}
#define IOCTL_TYPE(group, type) {group, "ioctl", .tests = {BITS(1, 0xff00, (type) << 8)}}
#define FCNTL(group, command) {group, "fcntl", .tests = {IS(1, command)}}
#define SOCKET(group, family, type, protocol) \
    {group, "socket", .tests = {IS(0, family), BITS(1, 0xf, type), IS(2, protocol)}}
#define UNIX(group, name, type) {group, name, .tests = {IS(0, AF_UNIX), BITS(1, 0xf, type)}}
#define OPTION(level, name) {CALLS_TCP_DETOUR, "setsockopt", .tests = {IS(1, level), IS(2, name)}}
#define SETID (S_ISUID | S_ISGID)
#define NAMESPACES (CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | \
                    CLONE_NEWUTS | CLONE_NEWCGROUP)

#define EMPTY_MOUNTS 0x00100000 /* UNSHARE_EMPTY_MNTNS; to clone, the bit means something else */

#define SIGNALLING "kill tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo"
#define TUNING "prlimit64 sched_setaffinity sched_setparam sched_setscheduler sched_setattr"
enum { IOPRIO_WHO_PROCESS = 1 };

const struct source_pattern source_patterns[] = {
    {CALLS_RETAG, "setrlimit", .tests = {IS(0, RLIMIT_LOCKS)}},
    {CALLS_RETAG, "prlimit64", .tests = {IS(1, RLIMIT_LOCKS), PRESENT(2)}},
    {CALLS_NEW_LISTENER, "seccomp",
     .tests = {IS(0, SECCOMP_SET_MODE_FILTER), HAS(1, SECCOMP_FILTER_FLAG_NEW_LISTENER)}},
    {CALLS_LANDLOCK, "landlock_create_ruleset", ANY},
    {CALLS_UNDUMPABLE, "prctl", .tests = {IS(0, PR_SET_DUMPABLE), IS(1, 0)}},
    {CALLS_DEATH_SIGNAL, "prctl", .tests = {IS(0, PR_SET_PDEATHSIG)}},

    {CALLS_IO_URING, "io_uring_setup io_uring_enter io_uring_register", ANY},
    {CALLS_KERNEL_SURFACE, "bpf perf_event_open userfaultfd add_key request_key keyctl modify_ldt", ANY},
    IOCTL(CALLS_KERNEL_SURFACE, TIOCSETD), /* loads a line discipline's module */

    {CALLS_FORK, "fork vfork", ANY},
    {CALLS_FORK, "clone", .tests = {BITS(0, CLONE_THREAD, 0)}},

    {CALLS_MOUNTING, "setns chroot pivot_root mount umount2 open_tree move_mount fsopen fsconfig "
                     "fsmount fspick mount_setattr open_tree_attr", ANY},
    {CALLS_NEW_NAMESPACE, "clone", .tests = {HAS(0, NAMESPACES)}},
    {CALLS_NEW_NAMESPACE, "unshare", .tests = {HAS(0, NAMESPACES | CLONE_NEWTIME | EMPTY_MOUNTS)}},

    IOCTL(CALLS_TERMINAL_INJECTION, TIOCSTI),
    IOCTL(CALLS_TERMINAL_INJECTION, TIOCLINUX),
    IOCTL_TYPE(CALLS_TERMINAL_INJECTION, 'K'), /* a console's key bindings outlast the run */

    {CALLS_AFFINITY, "clone fork vfork sched_getaffinity", ANY},
    {CALLS_AFFINITY, "sched_setaffinity", .tests = {IS(0, 0)}},
    {CALLS_AFFINITY, "sched_setaffinity", .tests = {IS(0, OWN_PID)}},
    {CALLS_EXEC, "execve execveat", ANY},
    {CALLS_NEW_PROCESS, "set_robust_list", ANY}, /* glibc's first call in a forked child */
    {CALLS_CHILD_HANDLER, "rt_sigaction", .tests = {IS(0, SIGCHLD), PRESENT(1)}},
    {CALLS_SYSV_EXEC, "shmat", .tests = {HAS(2, SHM_EXEC)}},
    {CALLS_SYSV_EXEC, "personality", .tests = {BITS(0, 0x80400000, 0x00400000)}}, /* READ_IMPLIES_EXEC */
    {CALLS_SYSV, "shmget shmat shmdt shmctl semget semop semtimedop semctl msgget msgsnd msgrcv "
                 "msgctl", ANY},
    {CALLS_MEMFD, "memfd_create", ANY},

    /* File systems change files and even make folders through a read-only descriptor. So all
     * their requests are refused, but for those that only read or need a writable descriptor. */
    IOCTL(CALLS_FILE_QUERY, 0x80086601), /* FS_IOC_GETFLAGS */
    IOCTL(CALLS_FILE_QUERY, 0x80087601), /* FS_IOC_GETVERSION */
    IOCTL(CALLS_FILE_QUERY, 0xc020660b), /* FS_IOC_FIEMAP */
    IOCTL(CALLS_FILE_QUERY, 0x801c581f), /* FS_IOC_FSGETXATTR */
    IOCTL(CALLS_FILE_QUERY, 0x40049409), /* FICLONE */
    IOCTL(CALLS_FILE_QUERY, 0x4020940d), /* FICLONERANGE */
    IOCTL(CALLS_FILE_QUERY, 0xc0606610), /* PAGEMAP_SCAN */
    IOCTL(CALLS_FILE_QUERY, 0xc0686611), /* PROCMAP_QUERY */
    IOCTL_TYPE(CALLS_FILE_CONTROL, 'f'),  /* generic, ext4 */
    IOCTL_TYPE(CALLS_FILE_CONTROL, 'v'),
    IOCTL_TYPE(CALLS_FILE_CONTROL, 'X'),  /* XFS */
    IOCTL_TYPE(CALLS_FILE_CONTROL, 'r'),  /* FAT */
    IOCTL_TYPE(CALLS_FILE_CONTROL, 0x83), /* ZFS */
    IOCTL_TYPE(CALLS_FILE_CONTROL, 0x94), /* Btrfs */
    IOCTL_TYPE(CALLS_FILE_CONTROL, 0x97), /* Ceph */
    IOCTL_TYPE(CALLS_FILE_CONTROL, 0xbc), /* bcachefs */
    IOCTL_TYPE(CALLS_FILE_CONTROL, 0xcf), /* SMB */
    IOCTL_TYPE(CALLS_FILE_CONTROL, 0xf5), /* F2FS */
    /* OCFS2_IOC_REFLINK copies any file by its path. Devices share the rest of its type. */
    IOCTL(CALLS_FILE_CONTROL, 0x40186f04),
    FCNTL(CALLS_FILE_CONTROL, F_SETLEASE),
    FCNTL(CALLS_FILE_CONTROL, 1040), /* F_SETDELEG: a lease, also on a folder */
    FCNTL(CALLS_FILE_CONTROL, F_SET_RW_HINT),
    {CALLS_FILE_CONTROL, "file_setattr", ANY},

    {CALLS_DRAFT, "close dup dup2 dup3 fstat", .tests = {IS_DRAFT}},
    {CALLS_DRAFT, "newfstatat", .tests = {IS_DRAFT, HAS(3, AT_EMPTY_PATH)}},
    {CALLS_DRAFT, "fcntl", .tests = {IS_DRAFT, IS(1, F_DUPFD)}},
    {CALLS_DRAFT, "fcntl", .tests = {IS_DRAFT, IS(1, F_DUPFD_CLOEXEC)}},

    IOCTL(CALLS_PTY_PEER, TIOCGPTPEER),
    {CALLS_SETID_CREATE, "open", .tests = {HAS(1, O_CREAT | TMPFILE_BIT), HAS(2, SETID)}},
    {CALLS_SETID_CREATE, "openat", .tests = {HAS(2, O_CREAT | TMPFILE_BIT), HAS(3, SETID)}},
    {CALLS_SETID_CREATE, "creat mknod", .tests = {HAS(1, SETID)}},
    {CALLS_SETID_CREATE, "mknodat", .tests = {HAS(2, SETID)}},
    {CALLS_SETID_CHMOD, "chmod fchmod", .tests = {HAS(1, SETID)}},
    {CALLS_SETID_CHMOD, "fchmodat fchmodat2", .tests = {HAS(2, SETID)}},
    {CALLS_METADATA, "chmod fchmod fchmodat chown lchown fchown fchownat utime utimes futimesat "
                     "utimensat setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr "
                     "fchmodat2 setxattrat removexattrat", ANY},
    {CALLS_OPENAT2, "openat2", ANY},

    /* Access mode 3 asks for neither reading nor writing, so Landlock checks nothing. */
    OPEN(CALLS_OPEN_UNCHECKED, O_PATH | O_ACCMODE, O_ACCMODE),
    {CALLS_TRUNCATE, "truncate", ANY},
    OPEN(CALLS_TRUNCATE, O_PATH | O_ACCMODE | O_TRUNC, O_RDONLY | O_TRUNC),
    {CALLS_WRITE, "creat mkdir mkdirat mknod mknodat symlink symlinkat link linkat rename renameat "
                  "renameat2 unlink unlinkat rmdir", ANY},
    OPEN(CALLS_WRITE, O_PATH | O_WRONLY, O_WRONLY),
    OPEN(CALLS_WRITE, O_PATH | O_RDWR, O_RDWR),
    OPEN(CALLS_WRITE, O_PATH | O_CREAT, O_CREAT),
    /* How shm_open(3) opens for reading: glibc's, and musl's. */
    SHM_READ(AUDIT_ARCH_X86_64, X86_64_O_NOFOLLOW),
    SHM_READ(AUDIT_ARCH_X86_64, X86_64_O_NOFOLLOW | X86_64_O_LARGEFILE | O_NONBLOCK),
    SHM_READ(AUDIT_ARCH_AARCH64, ARM64_O_NOFOLLOW),
    SHM_READ(AUDIT_ARCH_AARCH64, ARM64_O_NOFOLLOW | ARM64_O_LARGEFILE | O_NONBLOCK),
    OPEN(CALLS_READ, O_PATH, 0),
    {CALLS_LOOK, "stat lstat access faccessat faccessat2 readlink readlinkat chdir", ANY},
    {CALLS_LOOK, "newfstatat", .tests = {BITS(3, AT_EMPTY_PATH, 0)}},
    {CALLS_LOOK, "statx", .tests = {BITS(2, AT_EMPTY_PATH, 0)}},
    {CALLS_LOCK, "flock", ANY},
    FCNTL(CALLS_LOCK, F_OFD_SETLK), FCNTL(CALLS_LOCK, F_OFD_SETLKW),
    {CALLS_LOOK_BY_PATH, "stat lstat access readlink statfs chdir inotify_add_watch getxattr "
                         "lgetxattr listxattr llistxattr", ANY},
    {CALLS_LOOK_BY_PATH, "newfstatat statx faccessat faccessat2 readlinkat getxattrat listxattrat",
     .tests = {IS(0, AT_FDCWD)}},
    {CALLS_LOOK_BY_PATH, "open", .tests = {HAS(1, O_PATH)}},
    {CALLS_LOOK_BY_PATH, "openat", .tests = {IS(0, AT_FDCWD), HAS(2, O_PATH)}},
    {CALLS_GETCWD, "getcwd", ANY},

    {CALLS_SELF, TUNING, .tests = {IS(0, 0)}},
    {CALLS_SELF, "setpriority", .tests = {IS(0, PRIO_PROCESS), IS(1, 0)}},
    {CALLS_SELF, "ioprio_set", .tests = {IS(0, IOPRIO_WHO_PROCESS), IS(1, 0)}},
    {CALLS_COMMAND, TUNING " kill tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo", .tests = {IS(0, OWN_PID)}},
    {CALLS_COMMAND, "setpriority", .tests = {IS(0, PRIO_PROCESS), IS(1, OWN_PID)}},
    {CALLS_COMMAND, "ioprio_set", .tests = {IS(0, IOPRIO_WHO_PROCESS), IS(1, OWN_PID)}},
    {CALLS_SIGNAL, SIGNALLING, ANY},
    FCNTL(CALLS_SIGNAL, F_SETOWN),
    {CALLS_SIGNAL_PIDFD, "pidfd_send_signal", ANY},
    FCNTL(CALLS_SIGNAL_UNSEEN, F_SETOWN_EX),
    IOCTL(CALLS_SIGNAL_UNSEEN, 0x8901), /* FIOSETOWN */
    IOCTL(CALLS_SIGNAL_UNSEEN, SIOCSPGRP),
    /* On a terminal, O_ASYNC makes the foreground group the descriptor's owner. */
    {CALLS_SIGNAL_BY_TERMINAL, "fcntl", .tests = {IS(1, F_SETFL), HAS(2, O_ASYNC)}},
    IOCTL(CALLS_SIGNAL_BY_TERMINAL, FIOASYNC),
    {CALLS_PROCESS, TUNING, ANY},
    {CALLS_PROCESS, "setpriority", .tests = {IS(0, PRIO_PROCESS)}},
    {CALLS_PROCESS, "ioprio_set", .tests = {IS(0, IOPRIO_WHO_PROCESS)}},
    {CALLS_PROCESSES, "setpriority ioprio_set", ANY},
    /* The terminal stops a whole group when one member reads from the background. */
    {CALLS_OWN_GROUP, "setpgid", .tests = {IS(1, 0)}},
    {CALLS_JOIN_GROUP, "setpgid", ANY},

    /* For Unix sockets SOCK_RAW means SOCK_DGRAM. */
    UNIX(CALLS_PAIR_DATAGRAM, "socketpair", SOCK_DGRAM),
    UNIX(CALLS_PAIR_DATAGRAM, "socketpair", SOCK_RAW),
    UNIX(CALLS_PAIR, "socketpair", SOCK_STREAM),
    UNIX(CALLS_PAIR, "socketpair", SOCK_SEQPACKET),
    UNIX(CALLS_SOCKET_UNIX, "socket", SOCK_STREAM),
    UNIX(CALLS_SOCKET_UNIX, "socket", SOCK_SEQPACKET),
    {CALLS_SOCKET_UNIX_DATAGRAM, "socket socketpair", .tests = {IS(0, AF_UNIX)}},
    SOCKET(CALLS_SOCKET_TCP, AF_INET, SOCK_STREAM, 0),
    SOCKET(CALLS_SOCKET_TCP, AF_INET, SOCK_STREAM, IPPROTO_TCP),
    SOCKET(CALLS_SOCKET_TCP, AF_INET6, SOCK_STREAM, 0),
    SOCKET(CALLS_SOCKET_TCP, AF_INET6, SOCK_STREAM, IPPROTO_TCP),
    SOCKET(CALLS_SOCKET_UDP, AF_INET, SOCK_DGRAM, 0),
    SOCKET(CALLS_SOCKET_UDP, AF_INET, SOCK_DGRAM, IPPROTO_UDP),
    SOCKET(CALLS_SOCKET_UDP, AF_INET6, SOCK_DGRAM, 0),
    SOCKET(CALLS_SOCKET_UDP, AF_INET6, SOCK_DGRAM, IPPROTO_UDP),
    {CALLS_SOCKET_IP, "socket", .tests = {IS(0, AF_INET)}},
    {CALLS_SOCKET_IP, "socket", .tests = {IS(0, AF_INET6)}},
    {CALLS_SOCKET_ROUTE, "socket", .tests = {IS(0, AF_NETLINK), IS(2, NETLINK_ROUTE)}},
    {CALLS_SOCKET_OTHER, "socket socketpair", ANY},
    {CALLS_ADDRESS, "connect bind", ANY},
    {CALLS_LISTEN, "listen", ANY},
    {CALLS_PEER_NAME, "getpeername", ANY},

    /* Ways to reach something that the warden has not approved. */
    {CALLS_TCP_DETOUR, "sendto sendmmsg", .tests = {HAS(3, MSG_FASTOPEN)}},
    {CALLS_TCP_DETOUR, "sendmsg", .tests = {HAS(2, MSG_FASTOPEN)}},
    OPTION(IPPROTO_TCP, TCP_FASTOPEN_CONNECT),
    OPTION(IPPROTO_TCP, TCP_ULP),
    OPTION(IPPROTO_TCP, TCP_MD5SIG),
    OPTION(IPPROTO_TCP, TCP_MD5SIG_EXT),
    OPTION(IPPROTO_TCP, 38), /* TCP_AO_ADD_KEY, which would take the place of our MD5 key */
    OPTION(IPPROTO_IPV6, IPV6_ADDRFORM),
    OPTION(SOL_SOCKET, SO_BINDTODEVICE),
    OPTION(SOL_SOCKET, SO_BINDTOIFINDEX),
    OPTION(IPPROTO_IP, IP_OPTIONS),
    OPTION(IPPROTO_IPV6, IPV6_RTHDR),
    OPTION(IPPROTO_IPV6, IPV6_2292PKTOPTIONS),
    /* The kernel announces a membership to the network. */
    OPTION(IPPROTO_IP, IP_ADD_MEMBERSHIP),
    OPTION(IPPROTO_IP, IP_ADD_SOURCE_MEMBERSHIP),
    OPTION(IPPROTO_IP, MCAST_JOIN_GROUP),
    OPTION(IPPROTO_IP, MCAST_JOIN_SOURCE_GROUP),
    OPTION(IPPROTO_IPV6, IPV6_ADD_MEMBERSHIP),
    OPTION(IPPROTO_IPV6, IPV6_JOIN_ANYCAST),
    OPTION(IPPROTO_IPV6, MCAST_JOIN_GROUP),
    OPTION(IPPROTO_IPV6, MCAST_JOIN_SOURCE_GROUP),
    {CALLS_SHARE_PORT, "setsockopt", .tests = {IS(1, SOL_SOCKET), IS(2, SO_REUSEPORT)}},
    {CALLS_ROUTE_REQUEST, "sendto getsockname",
     .tests = {BITS(0, ~(ROUTE_SOCKETS - 1), FIRST_ROUTE_SOCKET)}},
    {0}};
/* clang-format on */
