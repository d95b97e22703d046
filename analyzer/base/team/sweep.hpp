// One pass over records of all ranks, from the latest to the earliest.
#pragma once

#include <numeric>
#include <optional>
#include <vector>

#include "analyzer/base/team/mail.hpp"
#include "analyzer/base/time.hpp"

namespace analyzer {

/// The records, which have a member `time`, are shared out by slices of time and sorted in parallel. A *walker* gets
/// all records of one time at once, in the order of their senders. Its `Bytes save()` and `restore(const Bytes&)` carry
/// its state from slice to slice.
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

    /// Collective. The processes take turns with `walker.visit(std::span<const Item>)`, and all end with its last
    /// state.
    template <class Walker>
    void run(Walker& walker) {
        std::vector<Column<Item>> sorted = sort();
        for (std::size_t turn = team_.processes(); turn-- > 0;) {
            const bool mine = turn == team_.process();
            for (std::size_t at = 0; mine && at < sorted.size(); ++at) {
                walk(std::exchange(sorted[at], {}), 0, [&](std::span<const Item> items) { walker.visit(items); });
            }
            if (team_.processes() > 1) walker.restore(team_.broadcast(mine ? walker.save() : Bytes(), turn));
        }
    }

    /// Collective. The same for a walker that soon forgets where it came from, with all slices side by side.
    ///
    /// Each slice starts from a guess: the state that a copy of `first` reaches over the end of the slice before. A
    /// slice whose guess turns out wrong is walked again, so the results are exactly those of one walk, and at worst
    /// take as long. Equal states must be saved as equal bytes.
    ///
    /// `visit(std::span<const Item>, Column<Result>&)` adds the results, and `post(const Result&, Outbox<T>&)` sends
    /// each on. Returns the last state.
    template <class Result, class Walker, class T, class Post>
    Bytes run_side_by_side(const Walker& first, Mail<T>& mail, Post post) {
        std::vector<Walked<Result>> slices = walk_slices<Result>(first);
        const std::size_t end = team_.share(slices_).end;
        team_.parallel(slices.size(), [&](std::size_t at) {
            Outbox outbox(mail, end - 1 - at);
            for (const Result& result : std::exchange(slices[at].results, {})) post(result, outbox);
            outbox.close();
        });
        mail.deliver();
        return team_.broadcast(slices.back().exit.bytes());
    }

private:
    /// Each slice keeps two, and one that forgets nothing grows with the run. So they spill.
    class State {
    public:
        explicit State(const Bytes& bytes) {
            kept_.append(bytes);
            kept_.seal();
        }

        Bytes bytes() const {
            Bytes all;
            all.reserve(kept_.size());
            for (Cursor<char> cursor(kept_); all.size() < kept_.size();) {
                const std::span<const char> part = cursor.run(all.size(), kept_.size());
                all.append(part.data(), part.size());
            }
            return all;
        }

    private:
        Column<char> kept_;
    };

    template <class Result>
    struct Walked {
        std::optional<State> entry;
        State exit{Bytes()};
        Column<Result> results;
    };

    static std::size_t count_slices(const Team& team, std::uint64_t mine) {
        constexpr std::uint64_t records_per_slice = 16'384;
        const auto sum = [&](std::uint64_t value) {
            const std::vector<std::uint64_t> values = team.all_gather(std::vector{value});
            return std::accumulate(values.begin(), values.end(), std::uint64_t{0});
        };
        const std::uint64_t most = sum(std::max<std::uint64_t>(16, 2 * team.threads()));
        return std::clamp<std::uint64_t>(sum(mine) / records_per_slice, team.processes(), most);
    }

    /// Collective. This process's slices, the latest first.
    std::vector<Column<Item>> sort() {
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
        return sorted;
    }

    template <class Visit>
    static void walk(const Column<Item>& slice, std::uint64_t from, Visit visit) {
        std::vector<Item> simultaneous;
        Cursor<Item> items(slice);
        for (std::uint64_t at = from; at < slice.size(); ++at) {
            if (!simultaneous.empty() && simultaneous[0].time != items[at].time) {
                visit(simultaneous);
                simultaneous.clear();
            }
            simultaneous.push_back(items[at]);
        }
        if (!simultaneous.empty()) visit(simultaneous);
    }

    template <class Result, class Walker>
    std::vector<Walked<Result>> walk_slices(const Walker& first) {
        constexpr std::uint64_t slice_over_run_up = 8;
        const std::vector<Column<Item>> sorted = sort();
        const auto walked = [&](const Bytes& entry, const Column<Item>& slice, std::uint64_t from) {
            Walked<Result> done;
            done.entry.emplace(entry);
            Walker walker = first;
            walker.restore(entry);
            walk(slice, from, [&](std::span<const Item> items) { walker.visit(items, done.results); });
            done.results.seal();
            done.exit = State(walker.save());
            return done;
        };
        std::vector<Walked<Result>> slices(sorted.size());
        Bytes entry = first.save();
        team_.parallel(team_.threads() > 1 ? slices.size() : 0, [&](std::size_t at) {
            const std::uint64_t before = at > 0 ? sorted[at - 1].size() : 0;
            const Bytes guess =
                at > 0 ? walked(entry, sorted[at - 1], before - before / slice_over_run_up).exit.bytes() : entry;
            slices[at] = walked(guess, sorted[at], 0);
        });
        do {
            for (std::size_t at = 0; at < slices.size(); ++at) {
                const Bytes right = at > 0 ? slices[at - 1].exit.bytes() : entry;
                if (!slices[at].entry || slices[at].entry->bytes() != right) slices[at] = walked(right, sorted[at], 0);
            }
        } while (hand_on(slices.back().exit.bytes(), entry));
        return slices;
    }

    /// Collective. Each process gets as its `entry` the `exit` of the one with the later times. True if any changed.
    bool hand_on(const Bytes& exit, Bytes& entry) const {
        const std::size_t process = team_.process();
        std::vector<Bytes> states(team_.processes());
        if (process > 0) states[process - 1] = exit;
        states = team_.transport().exchange(std::move(states));
        const bool changed = process + 1 < states.size() && states[process + 1] != entry;
        if (changed) entry = states[process + 1];
        return !team_.all_gather(std::vector<char>(changed ? 1 : 0)).empty();
    }

    const Team& team_;
    Interval span_;
    std::size_t slices_;
    Mail<Item> mail_;
};

}  // namespace analyzer
