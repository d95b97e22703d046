/* A library with functions of its own under names of the C library. Its allocator uses files while it is locked. */
#include <stddef.h>

void* __libc_malloc(size_t size);
int access(const char* path, int mode);

long truncate64(long value) {
    return value / 10 * 10;
}

void* malloc(size_t size) {
    static char lock;
    while (__atomic_test_and_set(&lock, __ATOMIC_ACQUIRE)) continue;
    // NOLINTNEXTLINE(bugprone-unused-return-value)
    if (size == 7777) access("setting", 0);
    __atomic_clear(&lock, __ATOMIC_RELEASE);
    return __libc_malloc(size);
}
