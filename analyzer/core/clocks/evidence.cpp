#include "analyzer/core/clocks/evidence.hpp"

#include <array>
#include <atomic>
#include <charconv>
#include <mutex>

#include "otf2writer/names.hpp"

namespace analyzer {
namespace {

using clocksync::PairSet;

/// Causal repair takes about 100 bytes for each.
constexpr std::size_t most_repaired_stamps = 2'000'000;

struct Mark {
    ClockId domain;
    Time raw;
    Time time;  // corrected, if there is a correction
};

/// No mark of `after` was truly made before any of `before`.
struct Ordering {
    std::span<const Mark> before;
    std::span<const Mark> after;
    bool collective;
};

const Mark& latest(std::span<const Mark> marks) {
    return *std::ranges::max_element(marks, {}, &Mark::time);
}

/// With the other patterns, a member may leave before one that it seems to need has entered.
constexpr std::array binding_patterns{Pattern::barrier, Pattern::all_to_all, Pattern::one_to_all, Pattern::all_to_one,
                                      Pattern::scan};

/// Turns messages and collectives into orderings for a visitor.
template <class Visitor>
class Reader {
public:
    Reader(const Definitions& definitions, const Domains& domains, const Correction* correction, Visitor& visitor)
        : definitions_(definitions), domains_(domains), correction_(correction), visitor_(visitor) {}

    void read(const Message& message) {
        if (message.kind != Message::Kind::data) return;
        const Mark sent = mark(message.send.thread, message.sent);
        const Mark received = mark(message.receive.thread, message.received);
        visitor_.visit({{&sent, 1}, {&received, 1}, false});
    }

    void read(const Instance& instance) {
        if (!instance.pattern || std::ranges::count(binding_patterns, *instance.pattern) == 0) return;
        // A fence may be told that nothing precedes it, and then need not wait.
        if (definitions_.communicators[instance.members[0].part.communicator].kind != Communicator::Kind::messages)
            return;
        const Pattern pattern = *instance.pattern;
        const bool inter = instance.first_group_size > 0;
        for (int side = 0; side <= (inter ? 1 : 0); ++side) {
            before_.clear();
            after_.clear();
            for (const Member& member : instance.members) {
                const bool needed = member.is_needed(pattern);
                const bool own = (member.position >= instance.first_group_size) == (side == 1);
                if (member.needs_others(pattern) && member.part.done != no_step && !(inter && own))
                    after_.push_back(mark(member.done_thread(), member.part.end));
                if (pattern == Pattern::scan && needed) continue_scan();
                if (needed && (!inter || own)) before_.push_back(mark(member.start_thread(), member.part.begin));
            }
            if (!before_.empty() && !after_.empty()) visitor_.visit({before_, after_, true});
        }
    }

private:
    Mark mark(ThreadId thread, Time raw) const {
        return {domains_.of(thread), raw, correction_ != nullptr ? (*correction_)(thread, raw) : raw};
    }

    /// A member of a scan needs all before it, for whom its neighbour and the latest stand.
    void continue_scan() {
        if (!before_.empty() && !after_.empty()) visitor_.visit({before_, after_, true});
        if (!before_.empty()) before_.assign(1, Mark(latest(before_)));
        after_.clear();
    }

    const Definitions& definitions_;
    const Domains& domains_;
    const Correction* correction_;
    Visitor& visitor_;
    std::vector<Mark> before_;
    std::vector<Mark> after_;
};

/// Calls `found(before, after)` for each violation.
template <class Found>
void count_violations(const Ordering& ordering, Violations& violations, Found found) {
    const Mark& last = latest(ordering.before);
    for (const Mark& after : ordering.after) {
        if (after.time >= last.time) continue;
        ++violations.count;
        if (after.domain == last.domain) {
            ++violations.within_domains;
        } else {
            violations.worst_between_domains = std::max(violations.worst_between_domains, last.time - after.time);
            found(last, after);
        }
    }
}

/// One mark for each domain, in order: its latest (`sign` 1) or its earliest (-1).
void keep_extremes(std::span<const Mark> marks, int sign, std::vector<Mark>& kept) {
    kept.clear();
    const auto keep = [&](const Mark& mark) {
        if (kept.empty() || kept.back().domain != mark.domain) kept.push_back(mark);
        if (sign * mark.raw > sign * kept.back().raw) kept.back() = mark;
    };
    const auto by_domain = [](const Mark& a, const Mark& b) { return a.domain < b.domain; };
    if (std::is_sorted(marks.begin(), marks.end(), by_domain)) {
        std::for_each(marks.begin(), marks.end(), keep);
        return;
    }
    std::vector<Mark> sorted(marks.begin(), marks.end());
    std::sort(sorted.begin(), sorted.end(), by_domain);
    std::for_each(sorted.begin(), sorted.end(), keep);
}

struct Totals {
    Violations violations;
    PairCollector messages;
    PairCollector collectives;
};

/// What one rank finds.
struct RankPairs {
    void finish() {
        totals.violations.add(violations);
        totals.messages.add(messages);
        totals.collectives.add(collectives);
    }

    Totals& totals;
    PairSet messages;
    PairSet collectives;
    Violations violations{};
};

struct Surveyor : RankPairs {
    void visit(const Ordering& ordering) {
        count_violations(ordering, violations, [](const Mark&, const Mark&) {});
        if (!ordering.collective) {
            add(messages, ordering.before.front(), ordering.after.front());
        } else if (several_domains) {
            visit_collective(ordering);
        }
    }

    /// All pairs of a few domains; otherwise those between near and far neighbours, which keeps paths short.
    void visit_collective(const Ordering& ordering) {
        keep_extremes(ordering.before, 1, before);
        keep_extremes(ordering.after, -1, after);
        const std::size_t senders = before.size();
        const bool all = senders * after.size() <= 64 || std::min(senders, after.size()) == 1;
        for (std::size_t i = 0; i < std::max(after.size(), all ? 0 : senders); ++i) {
            const Mark& receiver = after[i % after.size()];
            for (std::size_t j = 0; all && j < senders; ++j) add(collectives, before[j], receiver);
            for (std::size_t stride = 1; !all && stride < senders; stride *= 16) {
                add(collectives, before[(i + stride) % senders], receiver);
                add(collectives, before[(i + senders - stride) % senders], receiver);
            }
        }
    }

    static void add(PairSet& pairs, const Mark& sent, const Mark& received) {
        if (sent.domain != received.domain) pairs.add(sent.domain, received.domain, {sent.raw, received.raw});
    }

    bool several_domains;
    std::vector<Mark> before{};
    std::vector<Mark> after{};
};

struct Checker : RankPairs {
    void visit(const Ordering& ordering) {
        const PairSource source = ordering.collective ? PairSource::collectives : PairSource::messages;
        count_violations(ordering, violations, [&](const Mark& sent, const Mark& received) {
            if (wanted[static_cast<std::size_t>(source)])
                Surveyor::add(ordering.collective ? collectives : messages, sent, received);
        });
    }

    PairSources wanted;
};

/// A stamp of an ordering, in a list of many.
struct Listed {
    enum class Place : std::uint8_t { before, after, last };
    Time time;
    ClockId domain;
    Place place;
};

struct Collector {
    void visit(const Ordering& ordering) {
        const Mark& last = latest(ordering.before);
        after.clear();
        Time first = latest_time;
        for (const Mark& mark : ordering.after) {
            const Duration slack = mark.time - last.time;
            const bool same = mark.domain == last.domain;
            const auto& one = bounds[mark.domain];
            const auto& other = bounds[last.domain];
            if (slack >= spare || (slack < 0 && (same || (one && other && -slack > *one + *other)))) continue;
            if (same && !ordering.collective) continue;
            after.push_back(mark);
            first = std::min(first, mark.time);
        }
        if (after.empty()) return;
        const std::size_t known = listed.size();
        for (const Mark& mark : ordering.before) {
            if (first - mark.time < spare) listed.push_back({mark.time, mark.domain, Listed::Place::before});
        }
        for (const Mark& mark : after) listed.push_back({mark.time, mark.domain, Listed::Place::after});
        listed.back().place = Listed::Place::last;
        count += listed.size() - known;
        if (count > most_repaired_stamps) listed.clear();
    }

    void finish() { total.insert(total.end(), listed.begin(), listed.end()); }

    std::vector<Listed>& total;
    std::atomic<std::size_t>& count;
    Duration spare;
    std::span<const std::optional<Duration>> bounds;
    std::vector<Listed> listed{};
    std::vector<Mark> after{};
};

Violations summed(const Team& team, const Violations& mine) {
    Violations total;
    for (const Violations& part : team.all_gather(std::vector{mine})) total.add(part);
    return total;
}

/// "FROM,TO,SENT,RECEIVED"
std::optional<std::array<Time, 4>> parse_exchanged(std::string_view text) {
    std::array<Time, 4> fields{};
    for (Time& field : fields) {
        const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), field);
        if (error != std::errc()) return std::nullopt;
        text.remove_prefix(end - text.data());
        if (text.starts_with(',')) text.remove_prefix(1);
    }
    return fields;
}

}  // namespace

void Violations::add(const Violations& other) {
    count += other.count;
    within_domains += other.within_domains;
    worst_between_domains = std::max(worst_between_domains, other.worst_between_domains);
}

/// Each rank has a visitor of its own. Their `finish` is called by one thread at a time, in no particular order.
template <class MakeVisitor>
void Evidence::each_ordering(const Domains& domains, const Correction* correction, MakeVisitor make) const {
    if (!messages_) messages_.emplace(trace_);
    if (!collectives_) collectives_.emplace(trace_);
    std::mutex mutex;
    each_rank(trace_, [&](const Rank& rank) {
        auto visitor = make();
        Reader reader(trace_.definitions, domains, correction, visitor);
        messages_->each_message(rank, [&](const Message& message) { reader.read(message); });
        collectives_->each_instance(rank, [&](const Instance& instance) { reader.read(instance); });
        const std::lock_guard lock(mutex);
        visitor.finish();
    });
}

template <class MakeVisitor>
Evidence::Survey Evidence::collect(const Domains& domains, const Correction* correction, MakeVisitor make) const {
    Totals totals{{}, {trace_.team, domains}, {trace_.team, domains}};
    for (bool again = true; again;) {
        totals.violations = {};
        each_ordering(domains, correction, [&] {
            return make(RankPairs{totals, no_pairs(domains), no_pairs(domains)});
        });
        again = totals.messages.needs_another_pass();
        again = totals.collectives.needs_another_pass() || again;
    }
    return {summed(trace_.team, totals.violations), totals.messages.take(), totals.collectives.take()};
}

Evidence::Survey Evidence::survey(const Domains& domains) const {
    return collect(domains, nullptr, [&](RankPairs pairs) { return Surveyor{std::move(pairs), domains.size() > 1}; });
}

Evidence::Survey Evidence::check(const Domains& domains, const Correction& correction, PairSources wanted) const {
    return collect(domains, &correction, [&](RankPairs pairs) { return Checker{std::move(pairs), wanted}; });
}

std::optional<clocksync::Orderings> Evidence::close_calls(const Domains& domains, const Correction& correction,
                                                          Duration spare,
                                                          std::span<const std::optional<Duration>> bounds) const {
    std::vector<Listed> mine;
    std::atomic<std::size_t> count = 0;
    each_ordering(domains, &correction, [&] { return Collector{mine, count, spare, bounds}; });
    std::size_t everywhere = 0;
    for (const std::size_t part : trace_.team.all_gather(std::vector{count.load()})) everywhere += part;
    if (everywhere > most_repaired_stamps) return std::nullopt;

    clocksync::Orderings orderings;
    std::vector<clocksync::Stamp> before;
    std::vector<clocksync::Stamp> after;
    for (const Listed& stamp : trace_.team.all_gather(std::move(mine))) {
        (stamp.place == Listed::Place::before ? before : after).push_back({stamp.domain, stamp.time});
        if (stamp.place != Listed::Place::last) continue;
        orderings.add(before, after);
        before.clear();
        after.clear();
    }
    return orderings;
}

PairSet exchange_pairs(const Definitions& definitions, const Domains& domains) {
    const auto domain_of = [&](Time rank) -> std::optional<ClockId> {
        if (rank < 0 || rank >= static_cast<Time>(definitions.ranks.size())) return std::nullopt;
        const RankDefinition& definition = definitions.ranks[static_cast<RankId>(rank)];
        return definition.threads > 0 ? std::optional(domains.of(definition.first_thread)) : std::nullopt;
    };
    PairSet pairs = no_pairs(domains);
    for (std::size_t rank = 0; rank < definitions.ranks.size(); ++rank) {
        for (std::string_view list :
             definitions.properties(static_cast<RankId>(rank), otf2writer::names::rank_property::clock_pairs)) {
            while (!list.empty()) {
                const std::string_view item = list.substr(0, list.find(' '));
                list.remove_prefix(std::min(list.size(), item.size() + 1));
                const auto fields = parse_exchanged(item);
                if (!fields) continue;
                const auto from = domain_of((*fields)[0]);
                const auto to = domain_of((*fields)[1]);
                if (from && to && from != to) pairs.add(*from, *to, {(*fields)[2], (*fields)[3]});
            }
        }
    }
    return pairs;
}

}  // namespace analyzer
