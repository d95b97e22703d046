#include "pmpi/libc/descriptors.hpp"

#include <sys/stat.h>

namespace pmpi::libc {

Hooks hooks;

OpenDescriptor::Kind find_kind(int number) noexcept {
    using Kind = OpenDescriptor::Kind;
    const int saved = errno;
    struct stat status {};
    const bool is_open = fstat(number, &status) == 0;
    errno = saved;
    if (!is_open) return Kind::unknown;
    const Kind kind = S_ISREG(status.st_mode) || S_ISDIR(status.st_mode) || S_ISBLK(status.st_mode) ? Kind::file
                      : S_ISFIFO(status.st_mode)                                                    ? Kind::pipe
                      : S_ISSOCK(status.st_mode)                                                    ? Kind::socket
                                                                                                    : Kind::other;
    remember(number, kind, nullptr);
    return kind;
}

void remember(int number, OpenDescriptor::Kind kind, void* state) noexcept {
    OpenDescriptor* const entry = descriptor(number);
    if (entry == nullptr) return;
    entry->state.store(state, std::memory_order_release);
    entry->kind.store(kind, std::memory_order_release);
    unsigned used = process->descriptors_used.load(std::memory_order_relaxed);
    while (used <= static_cast<unsigned>(number) &&
           !process->descriptors_used.compare_exchange_weak(used, number + 1)) {
    }
}

void forget(int number) noexcept {
    using Kind = OpenDescriptor::Kind;
    OpenDescriptor* const entry = descriptor(number);
    const Kind kind = entry != nullptr ? entry->kind.load(std::memory_order_relaxed) : Kind::unknown;
    if (kind == Kind::unknown) return;
    if (const auto closing = hooks.channel_closing.load(); closing && (kind == Kind::pipe || kind == Kind::socket))
        closing(number, *entry);
    remember(number, Kind::unknown, nullptr);
}

}  // namespace pmpi::libc
