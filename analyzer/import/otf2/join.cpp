#include "analyzer/import/otf2/join.hpp"

#include <filesystem>

#include "analyzer/model/processes.hpp"
#include "otf2writer/names.hpp"
#include "otf2writer/process_names.hpp"
#include "support/text.hpp"

namespace analyzer {
namespace {

/// Rewrites the numbers in a property that are ranks: the first `ranks` of each `period`.
template <class Renumber>
std::string renumber_text(std::string_view text, std::size_t ranks, std::size_t period, Renumber renumber) {
    std::string result;
    std::size_t at = 0;
    for (const std::string& word : support::split_list(text)) {
        if (at > 0) result += at % period == 0 ? ' ' : ',';
        const auto rank = at++ % period < ranks ? support::parse_number<std::uint32_t>(word) : std::nullopt;
        result += rank ? std::to_string(renumber(*rank)) : word;
    }
    return result;
}

/// `renumber` takes a rank as the rank's own recording counts them.
template <class Renumber>
void renumber_properties(Definitions& definitions, RankDefinition& rank, Renumber renumber) {
    for (auto& [name, value] : rank.properties) {
        const bool is_parent = definitions.strings[name] == otf2writer::names::process_property::parent;
        if (!is_parent && definitions.strings[name] != otf2writer::names::rank_property::clock_pairs) continue;
        value = definitions.strings.add(
            renumber_text(definitions.strings[value], is_parent ? 1 : 2, is_parent ? 1 : 4, renumber));
    }
}

/// The ranks as they were read, in their final order.
std::vector<RankId> order_ranks(const Definitions& definitions) {
    std::vector<std::pair<std::optional<std::uint64_t>, RankId>> starts;
    for (std::uint32_t at = 0; at < definitions.ranks.size(); ++at) {
        const std::string_view text = definitions.property(RankId{at}, otf2writer::names::process_property::started);
        starts.emplace_back(std::nullopt, RankId{at});
        if (!is_mpi_rank(definitions, RankId{at}))
            starts.back().first = support::parse_number<std::uint64_t>(text).value_or(0);
    }
    std::sort(starts.begin(), starts.end());
    std::vector<RankId> order;
    order.reserve(starts.size());
    for (const auto& [start, rank] : starts) order.push_back(rank);
    return order;
}

void move_ranks(Definitions& definitions, const std::vector<RankId>& order, const IdVector<RankId, RankId>& moved_to) {
    auto ranks = std::exchange(definitions.ranks, {});
    const auto threads = std::exchange(definitions.threads, {});
    for (const RankId old : order) {
        RankDefinition& rank = definitions.ranks[definitions.ranks.add(std::move(ranks[old]))];
        const std::uint32_t first = number(std::exchange(rank.first_thread, definitions.threads.next_id()));
        for (std::uint32_t index = 0; index < rank.threads; ++index)
            definitions.threads[definitions.threads.add(threads[ThreadId{first + index}])].rank = moved_to[old];
    }
    for (Group& group : definitions.groups) {
        std::vector<RankId> members = group.members();
        for (RankId& member : members) member = moved_to[member];
        group = Group(std::move(members));
    }
}

void refuse_repeated(const std::vector<std::string>& anchors) {
    for (auto one = anchors.begin(); one != anchors.end(); ++one) {
        for (auto other = anchors.begin(); other != one; ++other) {
            std::error_code ignored;
            if (std::filesystem::equivalent(*one, *other, ignored))
                throw std::runtime_error("cannot join " + *one + " with itself");
        }
    }
}

}  // namespace

JoinedArchives::JoinedArchives(const std::vector<std::string>& anchors, Definitions& definitions,
                               Anomalies& anomalies) {
    refuse_repeated(anchors);
    std::vector<std::uint32_t> first_ranks;
    std::vector<std::optional<Duration>> dates;
    for (const std::string& anchor : anchors) {
        first_ranks.push_back(definitions.ranks.size());
        definitions.from_mpirecord = false;
        archives_.push_back(open_archive(anchor, definitions, anomalies));
        archive_of_.resize(definitions.ranks.size(), archives_.size() - 1);
        if (anchors.size() == 1) return;
        if (!definitions.from_mpirecord)
            throw std::runtime_error("cannot join " + anchor + ": only recordings from mpirecord can be joined");
        dates.push_back(std::exchange(definitions.utc_offset, {}));
    }
    first_ranks.push_back(definitions.ranks.size());

    const std::vector<RankId> order = order_ranks(definitions);
    IdVector<RankId, RankId> moved_to(order.size());
    for (std::uint32_t at = 0; at < order.size(); ++at) moved_to[order[at]] = RankId{at};
    const IdVector<RankId, std::uint32_t> read_from = archive_of_;
    for (const RankId old : order) {
        const std::uint32_t archive = archive_of_[moved_to[old]] = read_from[old];
        renumber_properties(definitions, definitions.ranks[old], [&](std::uint32_t rank) {
            const bool exists = rank < first_ranks[archive + 1] - first_ranks[archive];
            return exists ? number(moved_to[RankId{first_ranks[archive] + rank}]) : UINT32_MAX;
        });
    }
    move_ranks(definitions, order, moved_to);

    definitions.anchor = anchors[archive_of(RankId{0})];
    definitions.utc_offset = dates[archive_of(RankId{0})];
    for (const std::optional<Duration>& date : dates)
        date_shifts_.push_back(date && definitions.utc_offset ? *date - *definitions.utc_offset : 0);
}

void JoinedArchives::align_by_date(Rank& rank) const {
    const Duration shift = date_shifts_.empty() ? 0 : date_shifts_[archive_of(rank.id)];
    if (shift == 0) return;
    for (Thread& thread : rank.threads) {
        const Time start = thread.extent().begin;
        if (thread.clock_offsets.empty()) thread.clock_offsets = {{start, 0}, {start + 1, 0}};
        for (ClockOffset& point : thread.clock_offsets) point.offset += shift;
    }
}

}  // namespace analyzer
