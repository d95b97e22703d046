// Collects the pairs between clocks, in memory that does not grow with the square of their number.
#include "analyzer/core/clocks/evidence.hpp"

#include <array>
#include <bit>
#include <tuple>

#include "sync/graph.hpp"

namespace analyzer {
namespace {

using clocksync::PairSet;

/// Fitting takes about 100 bytes for each corner of a hull, and as much for a link as for ten corners.
constexpr std::uint64_t most_corners = 1 << 19;
constexpr std::uint64_t corners_per_link = 10;
constexpr std::uint32_t links_per_clock = 8;

/// The same for both directions, so that they tend to be chosen together.
std::uint64_t scrambled(ClockId one, ClockId other) {
    std::uint64_t bits = joined(std::min(one, other), std::max(one, other));
    for (int round = 0; round < 3; ++round) bits = (bits ^ bits >> 31) * 0x9e3779b97f4a7c15;
    return bits;
}

}  // namespace

PairSet no_pairs(const Domains& domains) {
    const std::size_t windows = std::bit_floor(std::size_t{32768} / std::max<std::size_t>(1, domains.size()));
    return PairSet(static_cast<int>(std::clamp<std::size_t>(windows, 16, clocksync::Traffic::default_windows)));
}

PairCollector::PairCollector(const Team& team, const Domains& domains)
    : team_(team), clocks_(domains.size()), pairs_(no_pairs(domains)) {}

void PairCollector::add(const PairSet& pairs) {
    if (pass_ == Pass::done) return;
    for (const auto& [from, to, traffic] : pairs.entries()) {
        if (pass_ != Pass::chosen_links) count({from, to, traffic->count(), traffic->count()});
        if (pass_ == Pass::too_many_links) continue;
        if (links_.find(joined(from, to))) {
            pairs_.between(from, to).merge(*traffic);
        } else {
            pairs_.leave_out(traffic->count());
        }
    }
}

bool PairCollector::needs_another_pass() {
    if (pass_ == Pass::done) return false;
    if (pass_ != Pass::chosen_links && team_.processes() > 1) {
        const bool too_many = !team_.all_gather(std::vector<char>(pass_ == Pass::too_many_links ? 1 : 0)).empty();
        if (too_many) pass_ = Pass::too_many_links;
        if (too_many) keep_best_links();
        const std::vector<LinkUse> everywhere = team_.all_gather(uses());
        links_ = {};
        size_ = 0;
        for (const LinkUse& use : everywhere) count(use);
    }
    if (pass_ == Pass::too_many_links) {
        keep_best_links();
        pairs_ = PairSet(pairs_.windows());
        pass_ = Pass::chosen_links;
        return true;
    }
    if (team_.processes() > 1) {
        const Bytes mine = std::exchange(pairs_, PairSet(pairs_.windows())).serialize();
        for (const Bytes& bytes : team_.transport().all_gather(mine)) pairs_.merge(PairSet::deserialize(bytes));
    }
    links_ = {};
    pass_ = Pass::done;
    return false;
}

void PairCollector::count(const LinkUse& use) {
    const auto size_of = [&](const LinkUse& link) {
        return link.pairs == 0 ? 0 : corners_per_link + std::min(link.pairs, std::uint64_t{2} * pairs_.windows());
    };
    LinkUse& link = links_.find_or_add(joined(use.from, use.to), {use.from, use.to, 0, 0});
    size_ -= size_of(link);
    link.pairs += use.pairs;
    link.most_of_a_rank = std::max(link.most_of_a_rank, use.most_of_a_rank);
    size_ += size_of(link);
    if (size_ > most_corners) pass_ = Pass::too_many_links;
    if (pass_ == Pass::too_many_links && links_.size() > 2 * links_chosen_ + 16'384) keep_best_links();
}

std::vector<PairCollector::LinkUse> PairCollector::uses() const {
    std::vector<LinkUse> uses;
    links_.each([&](std::uint64_t, const LinkUse& use) { uses.push_back(use); });
    return uses;
}

// A link is dropped only in favour of better ones, and a link never gets worse. So dropping some early, while ranks are
// still being counted, does not change the final choice.
void PairCollector::keep_best_links() {
    std::vector<LinkUse> all = uses();
    const auto priority = [](const LinkUse& use) {
        return std::tuple(std::bit_width(use.most_of_a_rank), scrambled(use.from, use.to), use.from, use.to);
    };
    std::ranges::sort(all, std::greater(), [&](const LinkUse& one) { return priority(one); });
    std::vector<std::uint32_t> outgoing(clocks_);
    std::vector<std::uint32_t> incoming(clocks_);
    // A bound needs a way there and a way back, so links to higher and to lower clocks have a spanning forest each.
    std::array forests{clocksync::Partition(clocks_), clocksync::Partition(clocks_)};
    links_ = {};
    for (const LinkUse& use : all) {
        const bool connects = forests[use.from < use.to ? 1 : 0].join(use.from, use.to);
        const std::uint32_t better_links = std::min(outgoing[use.from]++, incoming[use.to]++);
        if (connects || better_links < links_per_clock || use.from == 0 || use.to == 0)
            links_[joined(use.from, use.to)] = use;
    }
    links_chosen_ = links_.size();
}

}  // namespace analyzer
