/* What is not named here, or allowed by a group, fails with ENOSYS. Left out on purpose: clone3,
 * whose flags a filter cannot read (libc falls back to clone), and the calls that only administer
 * the machine. */
#include "lists.h"

static const char command[] =
    /* memory */
    "brk mmap munmap mremap mprotect madvise mincore msync mlock mlock2 munlock mlockall "
    "munlockall membarrier remap_file_pages pkey_alloc pkey_free pkey_mprotect get_mempolicy "
    "set_mempolicy set_mempolicy_home_node mbind memfd_create map_shadow_stack mseal "
    /* descriptors */
    "read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek close "
    "close_range dup dup2 dup3 pipe pipe2 fcntl ioctl flock fsync fdatasync sync syncfs "
    "sync_file_range fadvise64 readahead fallocate ftruncate sendfile splice tee vmsplice "
    "cachestat copy_file_range io_setup io_destroy io_submit io_cancel io_getevents io_pgetevents "
    /* waiting */
    "poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait "
    "epoll_pwait2 eventfd eventfd2 signalfd signalfd4 inotify_init inotify_init1 "
    "inotify_add_watch inotify_rm_watch futex futex_waitv futex_wake futex_wait futex_requeue "
    /* files */
    "open openat creat stat lstat fstat newfstatat statx statfs fstatfs access faccessat "
    "faccessat2 readlink readlinkat getdents getdents64 getcwd chdir fchdir umask truncate mkdir "
    "mkdirat mknod mknodat symlink symlinkat link linkat rename renameat renameat2 unlink unlinkat "
    "rmdir chmod fchmod fchmodat fchmodat2 chown lchown fchown fchownat utime utimes futimesat "
    "utimensat "
    "getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr setxattr lsetxattr fsetxattr "
    "removexattr lremovexattr fremovexattr getxattrat listxattrat setxattrat removexattrat "
    "file_getattr "
    /* processes; Landlock keeps tracing inside the run */
    "clone fork vfork execve execveat exit exit_group wait4 waitid unshare getpid getppid gettid "
    "getpgid getpgrp setpgid getsid setsid set_tid_address set_robust_list get_robust_list rseq "
    "arch_prctl prctl personality seccomp landlock_create_ruleset landlock_add_rule "
    "landlock_restrict_self ptrace process_vm_readv process_vm_writev kcmp pidfd_open pidfd_getfd "
    "getrlimit setrlimit prlimit64 getrusage times getpriority setpriority ioprio_get ioprio_set "
    "getcpu sched_yield sched_getaffinity sched_setaffinity sched_getparam sched_setparam "
    "sched_getscheduler sched_setscheduler sched_getattr sched_setattr sched_get_priority_max "
    "sched_get_priority_min sched_rr_get_interval "
    /* identity; with no capability these change nothing */
    "getuid geteuid getgid getegid getresuid getresgid getgroups setuid setgid setreuid setregid "
    "setresuid setresgid setfsuid setfsgid setgroups capget capset "
    /* signals and time */
    "rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend rt_sigtimedwait "
    "sigaltstack restart_syscall pause kill tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo "
    "pidfd_send_signal alarm getitimer setitimer timer_create timer_delete timer_settime "
    "timer_gettime timer_getoverrun timerfd_create timerfd_settime timerfd_gettime nanosleep "
    "clock_nanosleep clock_gettime clock_getres gettimeofday time uname sysinfo getrandom "
    /* sockets, once they exist */
    "connect bind listen accept accept4 shutdown getsockname getpeername getsockopt setsockopt "
    "sendto recvfrom sendmsg recvmsg sendmmsg recvmmsg";

#define ANY_HELPER                                                                                 \
    "brk mmap munmap mremap mprotect madvise futex clone exit exit_group set_robust_list rseq "    \
    "rt_sigaction rt_sigprocmask rt_sigreturn restart_syscall getpid gettid getrandom "            \
    "clock_gettime clock_nanosleep gettimeofday sched_getaffinity read write close fcntl ioctl "   \
    "lseek openat newfstatat fstat poll ppoll epoll_create1 epoll_ctl epoll_wait epoll_pwait "     \
    "socket connect bind getsockname getsockopt setsockopt sendto sendmsg recvmsg shutdown "

static const char warden[] = ANY_HELPER
    "openat2 statx fstatfs readlink readlinkat getdents64 pread64 pwrite64 geteuid fchdir umask "
    "mkdir mkdirat mknodat symlinkat linkat renameat renameat2 unlinkat rmdir truncate ftruncate "
    "chmod fchmod fchmodat fchmodat2 fchownat utimensat setxattr removexattr faccessat access "
    "memfd_create socketpair listen process_vm_readv process_vm_writev pidfd_open pidfd_getfd "
    "pidfd_send_signal prlimit64 getpgid wait4 waitid getrusage signalfd4 tgkill eventfd2 pipe2 "
    "sched_setaffinity getcpu getsid "
    "ptrace sched_getattr sched_setattr getxattr getxattrat getpeername open_tree move_mount "
    "umount2 "
    /* for System V IPC */
    "shmget shmat shmdt shmctl semget semctl msgget msgctl getegid "
    /* for undo */
    "flock listxattr sendfile time";

static const char proxy[] =
    ANY_HELPER "accept4 getpeername recvfrom sendmmsg writev pipe2 splice eventfd2 uname pread64 "
               "access faccessat statx sysinfo time prlimit64 sched_yield socketpair";

static const char follower[] =
    "brk mmap munmap exit_group restart_syscall getrandom close fcntl poll ppoll rt_sigtimedwait "
    "openat2 statx fchdir setns open_tree mount_setattr move_mount umount2";

const char *const source_allowlists[] = {
    [FOR_COMMAND] = command, [FOR_WARDEN] = warden, [FOR_PROXY] = proxy, [FOR_FOLLOWER] = follower};
