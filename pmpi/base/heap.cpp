// The recorder's objects come from the C library's own heap, whatever `malloc` the program has. That one may not expect
// another thread, and a child that is forked while our thread holds its lock would hang.
//
// Over-aligned objects stay with the program's, since sanitizers replace __libc_memalign and not __libc_free.
#include <cstddef>
#include <new>

extern "C" void* __libc_malloc(std::size_t size);
extern "C" void __libc_free(void* memory);

void* operator new(std::size_t size) {
    void* const memory = __libc_malloc(size);
    if (memory == nullptr) throw std::bad_alloc();
    return memory;
}

void operator delete(void* memory) noexcept {
    __libc_free(memory);
}

void operator delete(void* memory, std::size_t /*size*/) noexcept {
    __libc_free(memory);
}
