#pragma once

#include <cstdint>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "otf2writer/definition_log.hpp"
#include "pmpi/core/code_map.hpp"
#include "pmpi/stacks/interpreter.hpp"
#include "pmpi/stacks/pair_map.hpp"

namespace pmpi {

/// The process's calling contexts, each defined once. Thread-safe.
///
/// A recursive search has more stacks than could be kept. Once an eighth of the room is used, a new stack loses what
/// lies between two visits of one place. Past three quarters it keeps only its innermost frames, and in the end none.
class ContextTree {
public:
    ContextTree(otf2writer::DefinitionLog& log, CodeMap& code, std::size_t room = 1 << 17)
        : log_(log), code_(code), room_(room) {}

    /// The context of the innermost frame; `no_id` for a complete stack without frames.
    std::uint32_t define(std::span<const Frame> frames, bool complete, std::uint64_t time);
    /// The context that stands for the recorder's own work.
    std::uint32_t of_recorder();
    /// For `Frame::interpreted`.
    std::uint32_t define(const InterpretedLine& line);

    /// Says how many stacks were shortened for lack of room; empty if none were.
    std::string warning();

private:
    /// A frame without its callers.
    struct Place {
        std::uint32_t region;
        std::uint32_t code_address;  // `no_id` in an interpreted frame
        std::uint32_t line;
    };

    std::uint32_t add(const Place& place);
    std::uint32_t artificial(std::string_view name, std::uint64_t number);
    std::uint32_t truncation();
    std::uint32_t place_of(const Frame& frame, std::uint64_t time);
    bool descend(std::span<const std::uint32_t> path, std::size_t limit, std::uint32_t& context);

    otf2writer::DefinitionLog& log_;
    CodeMap& code_;
    std::size_t room_;
    std::mutex mutex_;
    std::vector<Place> places_;
    // Each holds numbers plus 1.
    PairMap native_;       // places by file and offset
    PairMap interpreted_;  // places by checksum of their names, and lines
    PairMap contexts_;     // by caller and place
    std::uint64_t shortened_ = 0;
};

}  // namespace pmpi
