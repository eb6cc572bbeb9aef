#include "programs/guest/startup/seccomp.h"

#include <sched.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "programs/guest/process/foreign_abi.h"
#include "wire/setup.h"

#if defined(__x86_64__)
#define NATIVE_ARCH 0xc000003eU
#elif defined(__aarch64__)
#define NATIVE_ARCH 0xc00000b7U
#else
#error "the system call filter knows x86-64 and arm64 only"
#endif

/* These come from the kernel's headers, which a musl toolchain does not include. */
enum {
    LOAD_WORD = 0x20,
    JUMP_IF_EQUAL = 0x15,
    JUMP_IF_ABOVE = 0x25,
    JUMP_IF_ANY_BIT = 0x45,
    RETURN = 0x06,
    NUMBER_OFFSET = 0,
    ARCH_OFFSET = 4,
    FIRST_ARGUMENT_OFFSET = 16,
    VERDICT_ALLOW = 0x7fff0000,
    VERDICT_ERRNO = 0x00050000,
    VERDICT_NOTIFY = 0x7fc00000,
    SET_MODE_FILTER = 1,
    FLAG_NEW_LISTENER = 1 << 3,
    /* The calls of x32 programs have the native architecture, and numbers in this range. */
    X32_FIRST_CALL = 0x40000000,
    X32_LAST_CALL = 0x40000fff,
};
#define VERDICT_KILL_PROCESS 0x80000000U

/* These calls are newer than musl's headers. Their numbers are the same on every architecture. */
enum {
    CALL_QUOTACTL_FD = 443,
    CALL_SET_MEMPOLICY_HOME_NODE = 450,
    CALL_LSM_GET_SELF_ATTR = 459,
    CALL_LSM_SET_SELF_ATTR,
    CALL_LSM_LIST_MODULES,
    /* The table `denied` covers the calls up to this number, so any higher one is refused. */
    CALL_NEWEST_REVIEWED = 466,
};

enum {
    OTHER_NAMESPACES =
        CLONE_NEWNS | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWCGROUP,
};

struct instruction {
    uint16_t code;
    uint8_t skip_if_true;
    uint8_t skip_if_false;
    uint32_t operand;
};

struct filter {
    unsigned short length;
    struct instruction *code;
};

/* This stands for the option `nested` among the capabilities, of which Linux has only 41. */
#define NESTED (UINT64_C(1) << 63)

/* A call is denied unless the sandbox has one of the capabilities in `allowed_by`. Each list of
 * calls ends at its first zero. */
static const struct {
    uint64_t allowed_by;
    uint16_t calls[24];
} denied[] = {
    { 0,
      { SYS_add_key, SYS_keyctl, SYS_request_key, SYS_io_uring_setup, SYS_io_uring_enter,
        SYS_io_uring_register, SYS_kexec_load, SYS_kexec_file_load, SYS_migrate_pages,
        SYS_move_pages, SYS_nfsservctl, SYS_swapon, SYS_swapoff, SYS_userfaultfd } },
#if defined(__x86_64__)
    { 0, { SYS_uselib, SYS_ustat, SYS_sysfs, SYS__sysctl } },
    { HUTCH_CAP(SYS_RAWIO), { SYS_iopl, SYS_ioperm } },
#endif
    { NESTED, { SYS_pivot_root } },
    { HUTCH_CAP(SYS_ADMIN) | NESTED,
      { SYS_mount, SYS_umount2, SYS_move_mount, SYS_open_tree, SYS_fsopen, SYS_fsconfig,
        SYS_fsmount, SYS_fspick, SYS_mount_setattr, SYS_setns, SYS_unshare, SYS_sethostname,
        SYS_setdomainname } },
    { HUTCH_CAP(SYS_ADMIN),
      { SYS_fanotify_init, SYS_lookup_dcookie, SYS_quotactl, CALL_QUOTACTL_FD,
        CALL_LSM_GET_SELF_ATTR, CALL_LSM_SET_SELF_ATTR, CALL_LSM_LIST_MODULES } },
    { HUTCH_CAP(SYS_ADMIN) | HUTCH_CAP(BPF), { SYS_bpf } },
    { HUTCH_CAP(SYS_ADMIN) | HUTCH_CAP(PERFMON), { SYS_perf_event_open } },
    { HUTCH_CAP(SYS_ADMIN) | HUTCH_CAP(SYSLOG), { SYS_syslog } },
    { HUTCH_CAP(DAC_READ_SEARCH), { SYS_open_by_handle_at } },
    { HUTCH_CAP(SYS_BOOT), { SYS_reboot } },
    { HUTCH_CAP(SYS_MODULE), { SYS_init_module, SYS_finit_module, SYS_delete_module } },
    { HUTCH_CAP(SYS_NICE),
      { SYS_get_mempolicy, SYS_set_mempolicy, SYS_mbind, CALL_SET_MEMPOLICY_HOME_NODE } },
    { HUTCH_CAP(SYS_PACCT), { SYS_acct } },
    { HUTCH_CAP(SYS_PTRACE), { SYS_kcmp, SYS_pidfd_getfd, SYS_process_madvise } },
    { HUTCH_CAP(SYS_TIME), { SYS_settimeofday, SYS_clock_settime } },
    { HUTCH_CAP(SYS_TTY_CONFIG), { SYS_vhangup } },
};

static void emit(struct filter *filter, uint16_t code, uint32_t operand, size_t if_true,
                 size_t if_false)
{
    filter->code[filter->length++] =
        (struct instruction){ code, (uint8_t)if_true, (uint8_t)if_false, operand };
}

static void refuse_if(struct filter *filter, uint16_t test, uint32_t operand, uint32_t error)
{
    emit(filter, test, operand, 0, 1);
    emit(filter, RETURN, VERDICT_ERRNO | error, 0, 0);
}

enum on_match { DENY_MATCH, ALLOW_ONLY_MATCH };

/* Adds a rule for `call`, which matches if its first argument passes `test` for any of `values`. */
static void filter_by_argument(struct filter *filter, uint32_t call, uint16_t test,
                               const uint32_t *values, size_t count, enum on_match on_match)
{
    /* Any other call skips the whole rule: one load, `count` tests and two returns. */
    emit(filter, JUMP_IF_EQUAL, call, 0, count + 3);
    emit(filter, LOAD_WORD, FIRST_ARGUMENT_OFFSET, 0, 0);
    for (size_t i = 0; i < count; i++)
        emit(filter, test, values[i], count - i, 0);
    emit(filter, RETURN, on_match == ALLOW_ONLY_MATCH ? VERDICT_ERRNO | EPERM : VERDICT_ALLOW, 0,
         0);
    emit(filter, RETURN, on_match == ALLOW_ONLY_MATCH ? VERDICT_ALLOW : VERDICT_ERRNO | EPERM, 0,
         0);
}

/* The table `denied` has only the native numbers of the calls, so no other ABI may get past this.
 * It leaves the call's number loaded. */
static void filter_other_abis(struct filter *filter, uint32_t verdict)
{
    emit(filter, LOAD_WORD, ARCH_OFFSET, 0, 0);
    emit(filter, JUMP_IF_EQUAL, NATIVE_ARCH, 0, 3);
    emit(filter, LOAD_WORD, NUMBER_OFFSET, 0, 0);
    emit(filter, JUMP_IF_ABOVE, X32_LAST_CALL, 2, 0);
    emit(filter, JUMP_IF_ABOVE, X32_FIRST_CALL - 1, 0, 1);
    emit(filter, RETURN, verdict, 0, 0);
}

static void filter_namespaces(struct filter *filter, uint64_t granted)
{
    if (granted & NESTED)
        return;
    uint32_t namespaces = CLONE_NEWUSER | (granted & HUTCH_CAP(SYS_ADMIN) ? 0 : OTHER_NAMESPACES);
    filter_by_argument(filter, SYS_clone, JUMP_IF_ANY_BIT, &namespaces, 1, DENY_MATCH);
    filter_by_argument(filter, SYS_unshare, JUMP_IF_ANY_BIT, &namespaces, 1, DENY_MATCH);
}

static void filter_personality(struct filter *filter)
{
    /* Debuggers and ThreadSanitizer add ADDR_NO_RANDOMIZE to the current persona. The last value
     * only asks what that is. */
    static const uint32_t personas[] = {
        PER_LINUX,
        PER_LINUX | UNAME26,
        PER_LINUX | ADDR_NO_RANDOMIZE,
        PER_LINUX | UNAME26 | ADDR_NO_RANDOMIZE,
        PER_LINUX32,
        PER_LINUX32 | UNAME26,
        PER_LINUX32 | ADDR_NO_RANDOMIZE,
        PER_LINUX32 | UNAME26 | ADDR_NO_RANDOMIZE,
        0xffffffff,
    };
    filter_by_argument(filter, SYS_personality, JUMP_IF_EQUAL, personas, HUTCH_COUNT(personas),
                       ALLOW_ONLY_MATCH);
}

/* Returns what seccomp(2) does, which is a descriptor with FLAG_NEW_LISTENER. */
static int load_filter(uint64_t granted, uint32_t other_abi_verdict, unsigned flags)
{
    struct instruction code[256];
    struct filter filter = { .code = code };
    filter_other_abis(&filter, other_abi_verdict);
    refuse_if(&filter, JUMP_IF_ABOVE, CALL_NEWEST_REVIEWED, ENOSYS);
    /* A filter cannot see the flags of clone3. ENOSYS makes libc use clone instead. */
    refuse_if(&filter, JUMP_IF_EQUAL, SYS_clone3, ENOSYS);

    for (size_t i = 0; i < HUTCH_COUNT(denied); i++) {
        if (granted & denied[i].allowed_by)
            continue;
        for (size_t k = 0; denied[i].calls[k]; k++)
            refuse_if(&filter, JUMP_IF_EQUAL, denied[i].calls[k], EPERM);
    }

    filter_namespaces(&filter, granted);
    static const uint32_t families[] = { AF_VSOCK, AF_ALG };
    filter_by_argument(&filter, SYS_socket, JUMP_IF_EQUAL, families, HUTCH_COUNT(families),
                       DENY_MATCH);
    filter_personality(&filter);
    emit(&filter, RETURN, VERDICT_ALLOW, 0, 0);
    return (int)syscall(SYS_seccomp, SET_MODE_FILTER, flags, &filter);
}

bool seccomp_install(uint64_t capabilities, uint32_t setup_flags)
{
    if (!(setup_flags & HUTCH_SETUP_SUDO) && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return false;
    /* Only one of a process's filters can have a listener. A nested sandbox may need that for its
     * own, and a filter that hutch itself runs under may have it already. The kernel then kills a
     * 32-bit program, with no explanation. */
    if (setup_flags & HUTCH_SETUP_NESTED)
        return load_filter(capabilities | NESTED, VERDICT_KILL_PROCESS, 0) == 0;
    int listener = load_filter(capabilities & ~NESTED, VERDICT_NOTIFY, FLAG_NEW_LISTENER);
    if (listener < 0)
        return load_filter(capabilities & ~NESTED, VERDICT_KILL_PROCESS, 0) == 0;
    foreign_abi_watch(listener);
    return true;
}
