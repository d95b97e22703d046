#pragma once

#include <otf2/OTF2_Events.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <unordered_set>
#include <vector>

#include "otf2writer/definition_log.hpp"
#include "otf2writer/names.hpp"
#include "otf2writer/record.hpp"
#include "pmpi/include/mpirecord/plugin.h"

namespace pmpi {

/// One plugin's own copy of the rank's definitions, so that looking a name up takes no lock. An unknown id gives "".
class Dictionary {
public:
    Dictionary(otf2writer::DefinitionLog& log, std::uint32_t rank) : log_(log), rank_(rank) {}

    /// Reads the definitions that were made since the last call.
    void update() {
        const std::string bytes = log_.contents(bytes_read_);
        std::string_view rest = bytes;
        while (const auto definition = otf2writer::deserialize(rest)) add(*definition);
        bytes_read_ += bytes.size() - rest.size();
    }

    const char* string(std::uint32_t id) const { return id < strings_.size() ? strings_[id] : nothing; }
    /// The string that a definition of `kind` has as its reference of that `index`. The first is mostly its name.
    const char* text(otf2writer::Kind kind, std::uint32_t id, std::size_t index = 0) const {
        return string(reference(kind, id, index));
    }

    std::uint32_t reference(otf2writer::Kind kind, std::uint32_t id, std::size_t index) const {
        return id < references_[kind].size() ? references_[kind][id][index] : no_id;
    }

    /// An mpirecord_region_kind.
    std::uint16_t region_kind(std::uint32_t id) const { return id < region_kinds_.size() ? region_kinds_[id] : 0; }

    /// Of a rank that this one names as a peer or a root on the communicator; -1 if there is none.
    std::int32_t world_rank(std::uint32_t communicator, std::uint32_t peer) const {
        if (peer == OTF2_COLLECTIVE_ROOT_SELF) return rank_;
        std::uint32_t group = reference(Kind::communicator, communicator, 1);
        const std::uint32_t other = reference(Kind::communicator, communicator, 2);
        if (other < groups_.size() && !groups_[other].has_this_rank) group = other;
        return group < groups_.size() && peer < groups_[group].members.size() ? groups_[group].members[peer] : -1;
    }

    static constexpr char nothing[] = "";

private:
    using Kind = otf2writer::Kind;
    static constexpr std::uint32_t no_id = otf2writer::no_id;
    using References = std::array<std::uint32_t, 4>;
    struct Group {
        std::vector<std::int32_t> members;
        bool has_this_rank;
    };

    void add(const otf2writer::Definition& definition) {
        namespace source_file = otf2writer::names::source_file;
        if (definition.kind == Kind::string) {
            strings_.push_back(definition.text.empty() ? nothing : texts_.insert(definition.text).first->c_str());
            return;
        }
        References& references = references_[definition.kind].emplace_back();
        references.fill(no_id);
        std::copy_n(definition.references.begin(), std::min(definition.references.size(), references.size()),
                    references.begin());
        if (definition.kind == Kind::region) {
            const std::string_view file = string(references[2]);
            region_kinds_.push_back(file == source_file::mpi       ? MPIRECORD_REGION_MPI
                                    : file == source_file::section ? MPIRECORD_REGION_SECTION
                                    : file == source_file::kernel  ? MPIRECORD_REGION_KERNEL
                                                                   : MPIRECORD_REGION_OTHER);
        } else if (definition.kind == Kind::group) {
            std::vector<std::int32_t> members(definition.numbers.begin(), definition.numbers.end());
            if (!definition.text.empty()) members.assign(1, rank_);  // of MPI_COMM_SELF
            const bool has_this_rank = std::find(members.begin(), members.end(), rank_) != members.end();
            groups_.push_back({std::move(members), has_this_rank});
        }
    }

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
