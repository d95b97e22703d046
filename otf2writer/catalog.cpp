#include "otf2writer/catalog.hpp"

#include "otf2writer/record.hpp"

namespace otf2writer {
namespace {

bool renumber_references(Definition& definition, const Renumbering& renumbering) {
    const std::vector<Kind> kinds = reference_kinds(definition.kind);
    for (std::size_t i = 0; i < kinds.size(); ++i) {
        std::uint32_t& id = definition.references[i];
        const bool optional = (definition.kind == Kind::communicator && i >= 2) ||
                              ((definition.kind == Kind::context || definition.kind == Kind::io_handle) && i >= 1);
        if (id == no_id && optional) continue;
        if (id >= renumbering[kinds[i]].size()) return false;
        id = renumbering[kinds[i]][id];
    }
    return true;
}

}  // namespace

Renumbering Renumbering::then(const Renumbering& next) const {
    Renumbering result = *this;
    for (std::size_t kind = 0; kind < kind_count; ++kind) {
        for (std::uint32_t& id : result.at(kind)) id = next.at(kind).at(id);
    }
    return result;
}

std::string Renumbering::serialized() const {
    std::string bytes;
    for (const auto& ids : *this) serialize({.numbers = {ids.begin(), ids.end()}}, bytes);
    return bytes;
}

Renumbering Renumbering::parse(std::string_view bytes) {
    Renumbering result;
    for (auto& ids : result) {
        const Definition list = deserialize(bytes).value();
        ids.assign(list.numbers.begin(), list.numbers.end());
    }
    return result;
}

std::uint32_t Catalog::add(const Definition& definition) {
    std::string bytes;
    serialize(definition, bytes);
    if (const auto known = ids_.find(bytes); known != ids_.end()) return known->second;
    const std::string_view entry = entries_.emplace_back(std::move(bytes));
    const std::uint32_t id = count(definition.kind);
    by_kind_[definition.kind].push_back(entry);
    ids_.emplace(entry, id);
    return id;
}

Renumbering Catalog::merge(std::string_view& bytes) {
    Renumbering renumbering;
    for (std::string_view rest = bytes;; bytes = rest) {
        auto definition = deserialize(rest);
        if (!definition || !renumber_references(*definition, renumbering)) return renumbering;
        renumbering[definition->kind].push_back(add(*definition));
    }
}

std::string Catalog::serialized() const {
    std::string bytes;
    for (const std::string& entry : entries_) bytes += entry;
    return bytes;
}

Definition Catalog::at(Kind kind, std::uint32_t id) const {
    std::string_view bytes = by_kind_[kind].at(id);
    return deserialize(bytes).value();
}

}  // namespace otf2writer
