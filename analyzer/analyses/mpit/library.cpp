#include "analyzer/analyses/mpit/library.hpp"

#include <set>

#include "otf2writer/library_variables.hpp"
#include "otf2writer/names.hpp"

namespace analyzer {
namespace {

namespace property = otf2writer::names::mpit_property;

std::vector<otf2writer::NamedValue> list_of(const Definitions& definitions, RankId rank, std::string_view name) {
    return otf2writer::from_words(definitions.property(rank, name));
}

void read_settings(const Definitions& definitions, MpiLibrary& library) {
    constexpr RankId first{0};
    library.version = definitions.property(first, otf2writer::names::rank_property::mpi_library);
    for (auto& [name, value] : list_of(definitions, first, property::settings))
        library.settings[name] = std::move(value);
    if (!definitions.properties(first, property::offered).empty()) {
        library.offered.emplace();
        for (const otf2writer::NamedValue& variable : list_of(definitions, first, property::offered))
            library.offered->push_back(variable.name);
    }
    const std::string_view device = definitions.property(first, property::device);
    library.within_node = find_route(library.settings, device, true);
    library.between_nodes = find_route(library.settings, device, false);
}

std::vector<WrittenSetting> written_settings(const Definitions& definitions) {
    std::map<std::pair<std::string, std::string>, std::size_t> places;
    std::vector<WrittenSetting> written;
    for (std::uint32_t rank = 0; rank < definitions.ranks.size(); ++rank) {
        for (const auto& [name, value] : list_of(definitions, RankId{rank}, property::written)) {
            const auto [place, is_new] = places.try_emplace({name, value}, written.size());
            if (is_new) written.push_back({name, value, {}});
            std::vector<RankId>& ranks = written[place->second].ranks;
            if (ranks.empty() || ranks.back() != RankId{rank}) ranks.push_back(RankId{rank});
        }
    }
    return written;
}

std::set<CounterId> sampled_counters(const Definitions& definitions) {
    std::set<std::string_view> lists;
    for (std::uint32_t rank = 0; rank < definitions.ranks.size(); ++rank)
        lists.insert(definitions.property(RankId{rank}, property::sampled));
    std::set<std::string> names;
    for (const std::string_view list : lists) {
        for (const otf2writer::NamedValue& variable : otf2writer::from_words(list)) names.insert(variable.name);
    }
    std::set<CounterId> counters;
    for (std::uint32_t id = 0; id < definitions.counters.size(); ++id) {
        if (names.contains(definitions.counters[CounterId{id}].name)) counters.insert(CounterId{id});
    }
    return counters;
}

struct RangeRow {
    CounterId counter;
    VariableRange range;
};

/// Only changes are recorded, so the last value before the window holds at its begin.
void add_ranges(const Trace& trace, const Rank& rank, const std::set<CounterId>& sampled, std::vector<RangeRow>& rows) {
    std::map<CounterId, VariableRange> ranges;
    for (const auto& [time, value, counter] : rank.threads[0].counter_values) {
        if (time > trace.window.end) break;
        if (!sampled.contains(counter)) continue;
        const VariableRange alone{rank.id, value, value, value};
        VariableRange& range = ranges.try_emplace(counter, alone).first->second;
        range = time <= trace.window.begin
                    ? alone
                    : VariableRange{rank.id, std::min(range.min, value), std::max(range.max, value), value};
    }
    for (const auto& [counter, range] : ranges) rows.push_back({counter, range});
}

std::vector<SampledVariable> sum_up(const Definitions& definitions, const std::vector<RangeRow>& rows) {
    std::map<std::string, SampledVariable> by_name;
    for (const auto& [counter, range] : rows) {
        const std::string& name = definitions.counters[counter].name;
        SampledVariable& variable = by_name.try_emplace(name, SampledVariable{name, {}, range}).first->second;
        const VariableRange before = variable.overall;
        variable.overall = {range.max > before.max ? range.rank : before.rank, std::min(before.min, range.min),
                            std::max(before.max, range.max), std::max(before.last, range.last)};
        variable.per_rank.push_back(range);
    }
    std::vector<SampledVariable> variables;
    variables.reserve(by_name.size());
    for (auto& [name, variable] : by_name) variables.push_back(std::move(variable));
    return variables;
}

}  // namespace

const std::optional<Route>& MpiLibrary::route(const Trace& trace, RankId from, RankId to) const {
    return trace.definitions.ranks[from].node == trace.definitions.ranks[to].node ? within_node : between_nodes;
}

MpiLibrary examine_library(const Trace& trace, const CriticalPath& path) {
    const Definitions& definitions = trace.definitions;
    MpiLibrary library;
    read_settings(definitions, library);
    library.written = written_settings(definitions);
    if (library.within_node || library.between_nodes) {
        library.held_sends = gather_rows<HeldSends>(trace, [&](const Rank& rank, std::vector<HeldSends>& rows) {
            find_held_sends(trace, rank, library, rows);
        });
    }

    const std::set<CounterId> sampled = sampled_counters(definitions);
    if (sampled.empty()) return library;
    const auto ranges_of = [&](const Rank& rank, std::vector<RangeRow>& rows) {
        add_ranges(trace, rank, sampled, rows);
    };
    library.variables = sum_up(definitions, gather_rows<RangeRow>(trace, ranges_of));
    for (const CounterId counter : sampled) {
        const std::string& name = definitions.counters[counter].name;
        if (name != "pml_ob1_unexpected_msgq_length" && name != "unexpected_recvq_length") continue;
        library.growing_queues = gather_rows<QueueGrowth>(trace, [&](const Rank& rank, std::vector<QueueGrowth>& rows) {
            if (const auto growth = find_queue_growth(rank, counter, path.interval)) rows.push_back(*growth);
        });
    }
    return library;
}

}  // namespace analyzer
