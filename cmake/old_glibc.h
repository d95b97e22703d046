/* The wrappers of system calls that glibc gained after 2.28. Every file includes this where they are missing. */
#pragma once

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#if !__GLIBC_PREREQ(2, 30)
static inline pid_t gettid(void) {
    return (pid_t)syscall(SYS_gettid);
}

static inline int tgkill(pid_t process, pid_t thread, int signal) {
    return (int)syscall(SYS_tgkill, process, thread, signal);
}

static inline ssize_t getdents64(int directory, void* entries, size_t size) {
    return syscall(SYS_getdents64, directory, entries, size);
}
#endif

#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif
#ifndef SYS_close_range
#define SYS_close_range 436
#endif

static inline int close_range(unsigned first, unsigned last, int flags) {
    return (int)syscall(SYS_close_range, first, last, flags);
}

static inline void closefrom(int first) {
    if (close_range(first, ~0U, 0) == 0) return;
    /* Before Linux 5.9. The limit on descriptors can be a billion, so only the open ones are closed. */
    struct {
        unsigned long inode, next;
        unsigned short size;
        char type, name[21];
    } entry;
    const long list = syscall(SYS_openat, AT_FDCWD, "/proc/self/fd", O_RDONLY);
    if (list < 0) {
        for (long descriptor = sysconf(_SC_OPEN_MAX); descriptor-- > first;) syscall(SYS_close, descriptor);
        return;
    }
    /* There is room for one entry at a time. */
    while (syscall(SYS_getdents64, list, &entry, sizeof entry) > 0) {
        int descriptor = 0;
        for (const char* digit = entry.name; *digit >= '0'; ++digit) descriptor = descriptor * 10 + *digit - '0';
        if (entry.name[0] != '.' && descriptor >= first && descriptor != list) syscall(SYS_close, descriptor);
    }
    syscall(SYS_close, list);
}
