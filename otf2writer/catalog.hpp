#pragma once

#include <deque>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "otf2writer/definitions.hpp"

namespace otf2writer {

/// For each kind, the new id of each old id.
struct Renumbering : PerKind<std::vector<std::uint32_t>> {
    /// This renumbering followed by `next`.
    Renumbering then(const Renumbering& next) const;

    std::string serialized() const;
    static Renumbering parse(std::string_view bytes);
};

/// The definitions of any number of ranks, each once. Catalogs merge into each other just as ranks merge into
/// a catalog, so a running job can unify up a tree and recovery in a row.
class Catalog {
public:
    std::uint32_t add(const Definition& definition);
    std::uint32_t string(std::string_view text) { return add({.text = std::string(text)}); }

    /// Adds the serialized definitions at the front of `bytes`, and leaves in it what is not valid.
    Renumbering merge(std::string_view& bytes);

    std::string serialized() const;

    std::uint32_t count(Kind kind) const { return by_kind_[kind].size(); }
    Definition at(Kind kind, std::uint32_t id) const;

private:
    std::deque<std::string> entries_;  // serialized, each after those that it refers to
    std::unordered_map<std::string_view, std::uint32_t> ids_;
    PerKind<std::vector<std::string_view>> by_kind_;
};

}  // namespace otf2writer
