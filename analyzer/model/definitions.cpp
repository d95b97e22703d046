#include "analyzer/model/definitions.hpp"

#include <algorithm>
#include <numeric>

#include "otf2writer/names.hpp"

namespace analyzer {
namespace {

template <class Id>
Id id_of(const IdVector<Id, std::string>& names, std::string_view name) {
    const auto found = std::find(names.begin(), names.end(), name);
    return found == names.end() ? none<Id> : static_cast<Id>(found - names.begin());
}

}  // namespace

Group::Group(std::vector<RankId> members) : members_(std::move(members)) {
    if (std::is_sorted(members_.begin(), members_.end())) return;
    positions_by_rank_.resize(members_.size());
    std::iota(positions_by_rank_.begin(), positions_by_rank_.end(), 0);
    std::sort(positions_by_rank_.begin(), positions_by_rank_.end(),
              [this](std::uint32_t a, std::uint32_t b) { return members_[a] < members_[b]; });
}

std::optional<std::uint32_t> Group::position(RankId rank) const {
    if (number(rank) < members_.size() && members_[number(rank)] == rank) return number(rank);
    if (positions_by_rank_.empty()) {
        const auto found = std::ranges::lower_bound(members_, rank);
        if (found == members_.end() || *found != rank) return std::nullopt;
        return found - members_.begin();
    }
    const auto found = std::ranges::lower_bound(positions_by_rank_, rank, {}, [&](auto at) { return members_[at]; });
    if (found == positions_by_rank_.end() || members_[*found] != rank) return std::nullopt;
    return *found;
}

std::size_t Definitions::cpu_threads() const {
    return std::ranges::count_if(threads, [](const ThreadDefinition& one) { return one.runs_on_cpu; });
}

std::string Definitions::name_of(ThreadId thread) const {
    const ThreadDefinition& defined = threads[thread];
    if (!defined.runs_on_cpu && defined.name != none<StringId> && !strings[defined.name].empty())
        return strings[defined.name];
    return (defined.runs_on_cpu ? "thread " : "location ") + std::to_string(index_in_rank(thread));
}

std::vector<std::string_view> Definitions::properties(RankId rank, std::string_view name) const {
    std::vector<std::string_view> values;
    for (const auto& [key, value] : ranks[rank].properties) {
        if (strings[key] == name) values.emplace_back(strings[value]);
    }
    return values;
}

std::string_view Definitions::property(RankId rank, std::string_view name) const {
    const std::vector<std::string_view> values = properties(rank, name);
    return values.empty() ? std::string_view() : values.front();
}

ParameterId Definitions::parameter(std::string_view name) const {
    return id_of(parameters, name);
}

AttributeId Definitions::attribute(std::string_view name) const {
    return id_of(attributes, name);
}

bool Definitions::is_member(CommId communicator, RankId rank) const {
    const auto holds = [&](GroupId group) { return group != none<GroupId> && groups[group].position(rank); };
    return holds(communicators[communicator].group) || holds(communicators[communicator].other_group);
}

std::size_t Definitions::size_of(CommId communicator) const {
    const Communicator& defined = communicators[communicator];
    if (defined.group == none<GroupId>) return 1;
    return groups[defined.group].size() +
           (defined.other_group == none<GroupId> ? 0 : groups[defined.other_group].size());
}

Duration Definitions::sample_period_of(RankId rank) const {
    const std::string stated(property(rank, otf2writer::names::rank_property::sample_period));
    return stated.empty() ? sample_period : std::strtoll(stated.c_str(), nullptr, 10);
}

}  // namespace analyzer
