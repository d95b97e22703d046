// The table of the program's descriptors, and the hooks by which sources hear of their use.
#pragma once

#include <sys/types.h>
#include <sys/uio.h>

#include <span>

#include "pmpi/libc/call.hpp"

namespace pmpi::libc {

/// Null for a number that is out of range. Only while `is_watching`. All of these are safe in a signal handler.
inline OpenDescriptor* descriptor(int number) {
    return static_cast<unsigned>(number) < Process::max_descriptors ? &process->descriptors[number] : nullptr;
}

OpenDescriptor::Kind find_kind(int number) noexcept;

/// Asks the kernel at a descriptor's first use. It stays `unknown` if it is not open.
inline OpenDescriptor::Kind kind_of(int number) {
    const OpenDescriptor* const known = descriptor(number);
    if (known == nullptr) return OpenDescriptor::Kind::other;
    const OpenDescriptor::Kind kind = known->kind.load(std::memory_order_acquire);
    return kind != OpenDescriptor::Kind::unknown ? kind : find_kind(number);
}

void remember(int number, OpenDescriptor::Kind kind, void* state) noexcept;
/// It is about to be closed, or its number has been given out again.
void forget(int number) noexcept;

/// A call of the read or write families, or one that stdio makes for its buffer.
struct Transfer {
    const WrappedFunction& function;
    Caller caller;
    int descriptor;
    bool writes;
    /// The program's own list, which is only sure to be readable after the call has succeeded.
    std::span<const iovec> data;
};

/// The call into the C library.
class Forward {
public:
    template <class Function>
    Forward(const Function& function)
        : function_(&function),
          invoke_([](const void* held) -> ssize_t { return (*static_cast<const Function*>(held))(); }) {}

    ssize_t operator()() const { return invoke_(function_); }

private:
    const void* function_;
    ssize_t (*invoke_)(const void*);
};

/// A source sets these when it attaches. They may be called in a signal handler, and must leave errno as it is.
struct Hooks {
    /// Makes a transfer on a pipe or a socket, and returns its result. Never called from inside MPI or the recorder.
    std::atomic<ssize_t (*)(const Transfer& transfer, Forward forward)> channel;
    /// A pipe or a socket is about to be closed, or replaced by dup2.
    std::atomic<void (*)(int number, OpenDescriptor& closing) noexcept> channel_closing;
    /// That many bytes have been written to descriptor 1 or 2, whatever it is and whoever wrote them.
    std::atomic<void (*)(const Transfer& transfer, std::size_t bytes) noexcept> printed;
};
extern Hooks hooks;

}  // namespace pmpi::libc
