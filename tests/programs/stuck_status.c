/* Preloaded, it makes every write of a rank's status but the first hang for ever, as a dead file server would. */
#define _GNU_SOURCE
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t pwrite(int fd, const void* data, size_t size, off_t offset) {
    static const char heading[] = "mpirecord status";
    static int written;
    if (size >= strlen(heading) && memcmp(data, heading, strlen(heading)) == 0 && written++ > 0) {
        for (;;) pause();
    }
    return syscall(SYS_pwrite64, fd, data, size, offset);
}
