#include "analyzer/analyses/kernel/stall.hpp"

#include <fmt/core.h>

#include <map>

namespace analyzer {

KernelStall::KernelStall(const PatternSearch& search, const KernelResult& kernel,
                         const std::function<double(const KernelLoss&)>& part, const std::vector<LostTime>& knock_on)
    : path_length(search.summary.critical_path.interval.length()) {
    std::vector<LostTime> losses;
    std::map<RankId, Duration> by_rank;
    std::map<std::string, Duration> by_detail;
    for (const KernelLoss& loss : kernel.losses) {
        const double share = part(loss);
        const auto of = [share](Duration whole) { return static_cast<Duration>(share * static_cast<double>(whole)); };
        if (of(loss.time) <= 0) continue;
        losses.push_back({loss.rank, loss.path, of(loss.time)});
        by_rank[loss.rank] += of(loss.time);
        by_detail[name_of_detail(search.trace, loss.detail)] += of(loss.on_path);
        on_path += of(loss.on_path);
        if (of(loss.longest.length()) > worst.lost) worst = {loss.rank, loss.longest, of(loss.longest.length())};
    }
    if (on_path <= 0) return;
    for (LostTime& loss : losses) {
        if (by_rank[loss.rank] > on_path) loss.time = scaled(loss.time, on_path, by_rank[loss.rank]);
    }
    blame = search.behind(losses);
    if (!knock_on.empty()) {
        losses.insert(losses.end(), knock_on.begin(), knock_on.end());
        Blame wider = search.behind(losses);
        wider.ranks = std::move(blame.ranks);
        blame = std::move(wider);
    }
    if (knock_on.empty()) blame.on_path = seconds(on_path);
    for (const RankId rank : blame.ranks) time += by_rank[rank];
    details = largest_first(by_detail);
}

bool KernelStall::stands_out() const {
    constexpr int least_one_in = 20;
    constexpr Duration least = 10'000'000;
    return on_path >= least && on_path >= path_length / least_one_in && !blame.ranks.empty();
}

std::string KernelStall::sentence(std::string_view how) const {
    constexpr int negligible_one_in = 20;

    const bool all = on_path >= time - time / negligible_one_in;
    return fmt::format("R{} lost {} {}, {} of it on the critical path.", name_ranks(blame.ranks).substr(1),
                       time_text(seconds(time)), how, all ? "all" : time_text(seconds(on_path)));
}

void KernelStall::report(PatternSearch& search, Finding finding) const {
    finding.worst = worst;
    search.report(std::move(finding), blame);
}

std::string leaders_text(const Shares& shares) {
    constexpr double least_named = 0.1;
    constexpr double nearly_all = 0.9;
    double whole = 0;
    for (const Share& share : shares) whole += static_cast<double>(share.time);
    std::string text;
    for (const Share& share : first_few(shares, 3)) {
        const auto part = static_cast<double>(share.time);
        if (part >= nearly_all * whole) return share.name;
        if (!text.empty() && part < least_named * whole) break;
        text += fmt::format("{}{} at {}", text.empty() ? "" : ", ", share.name, percent_text(part, whole));
    }
    return text;
}

}  // namespace analyzer
