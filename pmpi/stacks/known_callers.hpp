#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>
#include <utility>

#include "pmpi/stacks/unwinder.hpp"

namespace pmpi {

/// Who called each function when it was at a place on one thread's stack. Use it under the unwinder's mutex.
class KnownCallers {
public:
    /// `function` is that of `caller`.
    void learn(const Frame& frame, Cursor caller, std::uint64_t function, Memory& memory) {
        if (links_.size() == most_links) links_.clear();
        for (Cursor::Register* saved : {&caller.frame_pointer, &caller.base_register}) {
            if (saved->is != Cursor::Register::Is::slot) continue;
            const std::optional<std::uint64_t> value = memory.load(saved->number);
            if (value) *saved = {Cursor::Register::Is::value, *value};
        }
        const auto [entry, is_new] = links_.try_emplace({frame.stack_begin, frame.function});
        Link& link = entry->second;
        link = {caller, function, !is_new && (link.has_others || link.function != function)};
    }

    /// Nothing if none has been seen, or different functions have.
    std::optional<Cursor> caller_of(const Frame& frame) const {
        const auto entry = links_.find({frame.stack_begin, frame.function});
        return entry != links_.end() && !entry->second.has_others ? std::optional(entry->second.caller) : std::nullopt;
    }

private:
    using Key = std::pair<std::uint64_t, std::uint64_t>;  // stack pointer and function
    struct Hash {
        std::size_t operator()(const Key& key) const noexcept { return key.first * 31 + key.second; }
    };
    struct Link {
        Cursor caller;
        std::uint64_t function = 0;
        bool has_others = false;
    };
    static constexpr std::size_t most_links = 2048;

    std::unordered_map<Key, Link, Hash> links_;
};

}  // namespace pmpi
