#include "analyzer/model/processes.hpp"

#include <algorithm>

#include "analyzer/model/anomalies.hpp"
#include "otf2writer/names.hpp"
#include "otf2writer/process_names.hpp"
#include "support/text.hpp"

namespace analyzer {

namespace process_property = otf2writer::names::process_property;

bool is_mpi_rank(const Definitions& definitions, RankId rank) {
    return definitions.property(rank, process_property::no_mpi).empty();
}

std::size_t mpi_rank_count(const Definitions& definitions) {
    const RankDefinition* first = definitions.ranks.data();
    const auto is_mpi = [&](const RankDefinition& rank) {
        return is_mpi_rank(definitions, static_cast<RankId>(&rank - first));
    };
    return std::partition_point(first, first + definitions.ranks.size(), is_mpi) - first;
}

std::optional<std::uint32_t> pid_of(const Definitions& definitions, RankId rank) {
    return support::parse_number<std::uint32_t>(definitions.property(rank, process_property::pid));
}

RankId parent_of(const Definitions& definitions, RankId rank) {
    const auto parent = support::parse_number<std::uint32_t>(definitions.property(rank, process_property::parent));
    return parent && *parent < definitions.ranks.size() && *parent != number(rank) ? RankId{*parent} : none<RankId>;
}

std::vector<ThreadId> main_threads(const Definitions& definitions, RankId rank) {
    const RankDefinition& defined = definitions.ranks[rank];
    std::vector<ThreadId> threads;
    for (const std::string& word : support::split_list(definitions.property(rank, process_property::main_threads))) {
        const std::uint32_t index = support::parse_number<std::uint32_t>(word).value_or(0);
        const ThreadId thread{number(defined.first_thread) + index};
        if (index > 0 && index < defined.threads && std::ranges::count(threads, thread) == 0) threads.push_back(thread);
    }
    threads.push_back(defined.first_thread);
    return threads;
}

std::string program_of(const Definitions& definitions, RankId rank) {
    const std::string_view program = definitions.property(rank, process_property::program);
    return program.empty() ? definitions.regions[program_region].name : std::string(program);
}

RegionId root_region_of(const Definitions& definitions, ThreadId thread) {
    if (definitions.index_in_rank(thread) > 0) return thread_region;
    const std::string_view program = definitions.property(definitions.rank_of(thread), process_property::program);
    for (std::uint32_t id = 1; !program.empty() && id < definitions.regions.size(); ++id) {
        if (definitions.regions[RegionId{id}].name == program && is_program(definitions, RegionId{id}))
            return RegionId{id};
    }
    return program_region;
}

bool is_program(const Definitions& definitions, RegionId region) {
    const Region& defined = definitions.regions[region];
    return region == program_region ||
           (defined.kind == RegionKind::artificial && defined.file == otf2writer::names::source_file::program);
}

std::string rank_name(const Definitions& definitions, RankId rank) {
    return name_ranks(definitions, {rank});
}

std::string name_ranks(const Definitions& definitions, const std::vector<RankId>& ranks) {
    constexpr std::size_t most_programs = 3;
    if (ranks.empty() || is_mpi_rank(definitions, ranks.back())) return name_ranks(ranks);
    std::vector<std::string> programs;
    for (auto rank = ranks.begin(); rank != ranks.end() && programs.size() <= most_programs; ++rank) {
        std::string program = program_of(definitions, *rank);
        if (std::ranges::count(programs, program) == 0) programs.push_back(std::move(program));
    }
    if (programs.size() > most_programs) programs.back() = "others";
    std::string text = programs[0];
    for (std::size_t at = 1; at < programs.size(); ++at)
        text.append(at + 1 == programs.size() ? " and " : ", ").append(programs[at]);
    return text + " (" + name_ranks(ranks) + ")";
}

}  // namespace analyzer
