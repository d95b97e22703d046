#include "pmpi/base/own_stack.hpp"

#include <sys/mman.h>

#include <array>
#include <atomic>
#include <cstddef>

extern "C" {
/// In switch_stack.S. makecontext would hide the caller from unwinders, and keeps 1 to 4 KiB of registers.
[[gnu::visibility("hidden")]] void mpirecord_switch_stack(void* argument, void (*function)(void*), void* top);

// Null unless the process has AddressSanitizer, which must be told where the stack is.
[[gnu::weak]] void __sanitizer_start_switch_fiber(void** fake_stack, const void* bottom, std::size_t size);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void* fake_stack, const void** bottom, std::size_t* size);
// The same for ThreadSanitizer. This file is built without it, so it does not see a stack pass between threads.
[[gnu::weak]] void __tsan_acquire(void* address);
[[gnu::weak]] void __tsan_release(void* address);
}

namespace pmpi {
namespace {

/// Only the pages that are used take memory.
constexpr std::size_t stack_size = 1 << 20;
constexpr std::size_t guard_size = 64 << 10;

std::array<std::atomic<std::byte*>, 8> spare_stacks;

std::byte* take_stack() {
    for (auto& spare : spare_stacks) {
        if (std::byte* stack = spare.exchange(nullptr)) return stack;
    }
    void* stack = mmap(nullptr, stack_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED) return nullptr;
    mprotect(stack, guard_size, PROT_NONE);
    return static_cast<std::byte*>(stack);
}

void give_back(std::byte* stack) {
    for (auto& spare : spare_stacks) {
        if (std::byte* none = nullptr; spare.compare_exchange_strong(none, stack)) return;
    }
    munmap(stack, stack_size);
}

struct Task {
    void (*function)(void*);
    void* argument;
};

void run_sanitized(void* task) {
    const void* bottom = nullptr;
    std::size_t size = 0;
    __sanitizer_finish_switch_fiber(nullptr, &bottom, &size);
    static_cast<Task*>(task)->function(static_cast<Task*>(task)->argument);
    __sanitizer_start_switch_fiber(nullptr, bottom, size);
}

}  // namespace

void call_on_own_stack(void (*function)(void*), void* argument) noexcept {
    std::byte* stack = take_stack();
    if (stack == nullptr) return function(argument);
    if (__tsan_acquire != nullptr) __tsan_acquire(stack + guard_size);
    if (__sanitizer_start_switch_fiber == nullptr) {
        mpirecord_switch_stack(argument, function, stack + stack_size);
    } else {
        Task task{function, argument};
        void* fake_stack = nullptr;
        __sanitizer_start_switch_fiber(&fake_stack, stack, stack_size);
        mpirecord_switch_stack(&task, run_sanitized, stack + stack_size);
        __sanitizer_finish_switch_fiber(fake_stack, nullptr, nullptr);
    }
    if (__tsan_release != nullptr) __tsan_release(stack + guard_size);
    give_back(stack);
}

}  // namespace pmpi
