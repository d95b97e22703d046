/* Preloaded. Closing the file whose name ends in FAILING_FILE fails with EDQUOT, as it does on a full NFS server. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int is_failing(int descriptor) {
    const char* ending = getenv("FAILING_FILE");
    char link[64], path[PATH_MAX];
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    const ssize_t length = readlink(link, path, sizeof path);
    const ssize_t wanted = ending != NULL ? (ssize_t)strlen(ending) : SSIZE_MAX;
    return length >= wanted && memcmp(path + length - wanted, ending, wanted) == 0;
}

static int result_of(int failing, int result) {
    if (failing) errno = EDQUOT;
    return failing ? -1 : result;
}

int close(int descriptor) {
    const int failing = is_failing(descriptor);
    return result_of(failing, ((int (*)(int))dlsym(RTLD_NEXT, "close"))(descriptor));
}

int fclose(FILE* file) {
    const int failing = is_failing(fileno(file));
    return result_of(failing, ((int (*)(FILE*))dlsym(RTLD_NEXT, "fclose"))(file));
}
