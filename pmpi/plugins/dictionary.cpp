#include "pmpi/plugins/dictionary.hpp"

#include <otf2/OTF2_Events.h>

#include <algorithm>

#include "otf2writer/names.hpp"
#include "otf2writer/record.hpp"
#include "pmpi/include/mpirecord/plugin.h"

namespace pmpi {

using otf2writer::Kind;
using otf2writer::no_id;

void Dictionary::update() {
    const std::string bytes = log_.contents(bytes_read_);
    std::string_view rest = bytes;
    while (const auto definition = otf2writer::deserialize(rest)) add(*definition);
    bytes_read_ += bytes.size() - rest.size();
}

void Dictionary::add(const otf2writer::Definition& definition) {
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

std::uint32_t Dictionary::reference(Kind kind, std::uint32_t id, std::size_t index) const {
    return id < references_[kind].size() ? references_[kind][id][index] : no_id;
}

std::int32_t Dictionary::world_rank(std::uint32_t communicator, std::uint32_t peer) const {
    if (peer == OTF2_COLLECTIVE_ROOT_SELF) return rank_;
    std::uint32_t group = reference(Kind::communicator, communicator, 1);
    const std::uint32_t other = reference(Kind::communicator, communicator, 2);
    if (other < groups_.size() && !groups_[other].has_this_rank) group = other;
    return group < groups_.size() && peer < groups_[group].members.size() ? groups_[group].members[peer] : -1;
}

}  // namespace pmpi
