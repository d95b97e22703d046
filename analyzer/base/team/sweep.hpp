// One pass over records of all ranks, from the latest to the earliest.
#pragma once

#include <numeric>
#include <vector>

#include "analyzer/base/team/mail.hpp"
#include "analyzer/base/time.hpp"

namespace analyzer {

/// The records, which have a member `time`, are shared out by slices of time and sorted in parallel. Then the processes
/// take turns, and each hands the walker's state to the one with the times before its own.
template <class Item>
class BackwardSweep {
public:
    /// Collective. `mine` is about how many records this process will post.
    BackwardSweep(const Team& team, Interval span, std::uint64_t mine)
        : team_(team), span_(span), slices_(count_slices(team, mine)), mail_(team, slices_) {}

    /// Post each record to the address `slice_of(record.time)`.
    Mail<Item>& mail() { return mail_; }

    std::uint32_t slice_of(Time time) const {
        const double place = static_cast<double>(time - span_.begin) / (static_cast<double>(span_.length()) + 1);
        return static_cast<std::uint32_t>(
            std::clamp(place * static_cast<double>(slices_), 0.0, static_cast<double>(slices_ - 1)));
    }

    /// Collective. `walker.visit(std::span<const Item>)` gets all records of one time at once, in the order of their
    /// senders. Its `Bytes save()` and `restore(const Bytes&)` carry its state, and all processes end with the last.
    template <class Walker>
    void run(Walker& walker) {
        mail_.deliver();
        const Team::Share share = team_.share(slices_);
        std::vector<Column<Item>> sorted(share.end - share.first);
        team_.parallel(sorted.size(), [&](std::size_t at) {
            const auto later = [](const Item& a, const Item& b) { return a.time > b.time; };
            Sorter<Item, decltype(later)> sorter(later);
            mail_.each(share.end - 1 - at, [&](const Item& item) { sorter.add(item); });
            sorter.drain([&](const Item& item) { sorted[at].push_back(item); });
            sorted[at].seal();
        });
        for (std::size_t turn = team_.processes(); turn-- > 0;) {
            const bool mine = turn == team_.process();
            if (mine) walk(sorted, walker);
            if (team_.processes() > 1) walker.restore(team_.broadcast(mine ? walker.save() : Bytes(), turn));
        }
    }

private:
    static std::size_t count_slices(const Team& team, std::uint64_t mine) {
        constexpr std::uint64_t records_per_slice = 16'384;
        constexpr std::uint64_t most_slices_per_process = 16;
        const std::vector<std::uint64_t> counts = team.all_gather(std::vector{mine});
        const std::uint64_t wanted =
            std::accumulate(counts.begin(), counts.end(), std::uint64_t{0}) / records_per_slice;
        return std::clamp<std::uint64_t>(wanted, team.processes(), most_slices_per_process * team.processes());
    }

    template <class Walker>
    static void walk(std::vector<Column<Item>>& slices, Walker& walker) {
        std::vector<Item> simultaneous;
        for (Column<Item>& slice : slices) {
            for (const Item& item : slice) {
                if (!simultaneous.empty() && simultaneous[0].time != item.time) {
                    walker.visit(simultaneous);
                    simultaneous.clear();
                }
                simultaneous.push_back(item);
            }
            slice = Column<Item>();
        }
        if (!simultaneous.empty()) walker.visit(simultaneous);
    }

    const Team& team_;
    Interval span_;
    std::size_t slices_;
    Mail<Item> mail_;
};

}  // namespace analyzer
