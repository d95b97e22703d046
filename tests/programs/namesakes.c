/* A library with functions of its own under names of the C library. Its allocator uses files while it is locked. */
#include <stdatomic.h>
#include <stddef.h>

void* __libc_malloc(size_t size);
int access(const char* path, int mode);

long truncate64(long value) {
    return value / 10 * 10;
}

void* malloc(size_t size) {
    static atomic_flag lock = ATOMIC_FLAG_INIT;
    while (atomic_flag_test_and_set(&lock)) continue;
    if (size == 7777) access("setting", 0);
    atomic_flag_clear(&lock);
    return __libc_malloc(size);
}
