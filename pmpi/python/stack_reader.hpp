#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "pmpi/python/interleave.hpp"
#include "pmpi/python/walk.hpp"

namespace pmpi {
class Stacks;
}

namespace pmpi::python {

/// Reads Python stacks, and defines their lines. One thread uses it at a time.
class StackReader {
public:
    explicit StackReader(Stacks& stacks) : stacks_(stacks) {}

    /// Takes the positions from a thread's frames, which need not last afterwards. False if they were being changed.
    template <class Memory>
    bool walk(const Runtime& runtime, Memory& memory, Address state);
    /// The stack of the last walk. Nothing if a code object that is new has gone meanwhile.
    template <class Memory>
    std::optional<PythonStack> name(const Runtime& runtime, Memory& memory);

private:
    static constexpr std::size_t most_kept = 1 << 14;

    std::string absolute(const std::string& file);

    Stacks& stacks_;
    std::vector<Position> positions_;
    PythonStack stack_;
    std::unordered_map<std::uint64_t, std::uint32_t> lines_;  // by fingerprint
    std::unordered_map<std::string, std::string> files_;
};

}  // namespace pmpi::python
