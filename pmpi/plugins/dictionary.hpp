#pragma once

#include <cstdint>
#include <string>
#include <unordered_set>
#include <vector>

#include "otf2writer/definition_log.hpp"

namespace pmpi {

/// One plugin's own copy of the rank's definitions, so that looking a name up takes no lock. An unknown id gives "".
class Dictionary {
public:
    Dictionary(otf2writer::DefinitionLog& log, std::uint32_t rank) : log_(log), rank_(rank) {}

    /// Reads the definitions that were made since the last call.
    void update();

    const char* string(std::uint32_t id) const { return id < strings_.size() ? strings_[id] : nothing; }
    /// The string that a definition of `kind` has as its reference of that `index`. The first is mostly its name.
    const char* text(otf2writer::Kind kind, std::uint32_t id, std::size_t index = 0) const {
        return string(reference(kind, id, index));
    }
    std::uint32_t reference(otf2writer::Kind kind, std::uint32_t id, std::size_t index) const;
    /// An mpirecord_region_kind.
    std::uint16_t region_kind(std::uint32_t id) const { return id < region_kinds_.size() ? region_kinds_[id] : 0; }
    /// Of a rank that this one names as a peer or a root on the communicator; -1 if there is none.
    std::int32_t world_rank(std::uint32_t communicator, std::uint32_t peer) const;

    static constexpr char nothing[] = "";

private:
    using References = std::array<std::uint32_t, 4>;
    struct Group {
        std::vector<std::int32_t> members;
        bool has_this_rank;
    };

    void add(const otf2writer::Definition& definition);

    otf2writer::DefinitionLog& log_;
    std::uint32_t rank_;
    std::uint64_t bytes_read_ = 0;
    std::unordered_set<std::string> texts_;
    std::vector<const char*> strings_;
    otf2writer::PerKind<std::vector<References>> references_;
    std::vector<std::uint16_t> region_kinds_;
    std::vector<Group> groups_;
};

}  // namespace pmpi
