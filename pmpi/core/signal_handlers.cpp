// A handler runs below a frame in which the kernel has saved the registers, and marked them with a magic number. Most
// stacks have no such number. Where there is one, it may be left from an earlier signal, so the unwinder decides.
#include "pmpi/core/signal_handlers.hpp"

#include <sys/uio.h>
#include <unistd.h>
#include <unwind.h>

#include <array>
#include <cerrno>
#include <cstdint>

#include "pmpi/base/own_stack.hpp"

namespace pmpi {
namespace {

#if defined(__x86_64__)
constexpr std::uint32_t saved_registers_mark = 0x46505853;  // FP_XSTATE_MAGIC1
#else
constexpr std::uint32_t saved_registers_mark = 0x46508001;  // FPSIMD_MAGIC
#endif
constexpr std::size_t mark_alignment = 16;
/// A handler that uses more stack than this is not noticed.
constexpr std::size_t deepest_handler = 32 << 10;

/// The address of the highest mark within reach, or 0. The read stops where the stack's mapping ends.
std::uintptr_t find_mark(std::uintptr_t stack) {
    stack &= -mark_alignment;
    std::array<std::uint32_t, deepest_handler / sizeof(std::uint32_t)> words;  // NOLINT(*-member-init)
    const iovec to{words.data(), sizeof words}, from{reinterpret_cast<void*>(stack), sizeof words};
    const ssize_t size = process_vm_readv(getpid(), &to, 1, &from, 1, 0);
    if (size < 0) return stack + deepest_handler;
    for (std::size_t at = size / mark_alignment * mark_alignment; at > 0;) {
        at -= mark_alignment;
        if (words[at / sizeof(std::uint32_t)] == saved_registers_mark) return stack + at;
    }
    return 0;
}

struct SignalSearch {
    std::uintptr_t stack;
    std::uintptr_t mark;
    bool is_on_callers_stack = false;
    bool found = false;
};

_Unwind_Reason_Code look_for_signal(_Unwind_Context* context, void* data) {
    SignalSearch& search = *static_cast<SignalSearch*>(data);
    int interrupted = 0;
    _Unwind_GetIPInfo(context, &interrupted);
    search.found = interrupted != 0;
    const bool is_below_mark = _Unwind_GetCFA(context) - search.stack <= search.mark - search.stack;
    const bool is_past_mark = search.is_on_callers_stack && !is_below_mark;
    search.is_on_callers_stack |= is_below_mark;
    return search.found || is_past_mark ? _URC_END_OF_STACK : _URC_NO_REASON;
}

}  // namespace

[[gnu::tls_model("initial-exec")]] constinit thread_local bool may_be_in_handler = false;
[[gnu::tls_model("initial-exec")]] constinit thread_local bool is_guarded = false;

bool is_in_signal_handler() noexcept {
    const int saved = errno;
    SignalSearch search{reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)), 0};
    {
        const SignalsDeferred deferred;
        on_own_stack([&] {
            search.mark = find_mark(search.stack);
            if (search.mark != 0) _Unwind_Backtrace(look_for_signal, &search);
        });
    }
    errno = saved;
    return search.found;
}

}  // namespace pmpi
