#include "analyzer/analyses/kernel/kernel.hpp"

#include <map>
#include <numeric>
#include <optional>
#include <tuple>

namespace analyzer {
namespace {

/// Every process holds what the ranks tell each other here, so past this many items it is an even sample.
constexpr std::uint64_t most_shared = 1 << 16;

/// For this long of a preemption, a CPU may be with nobody.
constexpr Duration two_switches = 20'000;

template <class T>
struct Sample {
    std::vector<T> items;
    std::uint64_t stride = 1;  // how many each stands for
};

/// `produce(rank, add)` calls `add(T)` for each of a rank's items.
template <class T, class Produce>
Sample<T> share_with_all(const Trace& trace, Produce produce) {
    const std::vector<std::uint64_t> counts = per_rank(trace, [&](const Rank& rank) {
        std::uint64_t count = 0;
        produce(rank, [&](const T&) { ++count; });
        return count;
    });
    std::vector<std::uint64_t> before(counts.size() + 1);
    std::partial_sum(counts.begin(), counts.end(), before.begin() + 1);
    Sample<T> sample{{}, before.back() / most_shared + 1};
    if (before.back() == 0) return sample;
    sample.items = trace.team.all_gather(gather_rows<T>(trace, [&](const Rank& rank, std::vector<T>& rows) {
        std::uint64_t index = before[number(rank.id)];
        produce(rank, [&](const T& item) {
            if (index++ % sample.stride == 0) rows.push_back(item);
        });
    }));
    return sample;
}

struct Stay {
    Time begin;
    Time end;
    std::uint32_t cpu;
};

/// Which CPU the thread had last, over its whole life; empty if it never switched.
Column<Stay> stays_of(const KernelVocabulary& vocabulary, const Thread& thread) {
    Column<Stay> stays;
    std::optional<Stay> current;
    const Interval life = thread.extent();
    for (const Instant& instant : thread.instants) {
        if (instant.parameter != vocabulary.cpu) continue;
        if (current) stays.push_back({current->begin, instant.time, current->cpu});
        current = Stay{current ? instant.time : life.begin, life.end, static_cast<std::uint32_t>(instant.value)};
    }
    if (current) stays.push_back(*current);
    return stays;
}

Column<Interval> off_cpu_times(const KernelVocabulary& vocabulary, const Thread& thread) {
    Column<Interval> times;
    for (const KernelSpan& span : thread.kernel_spans) {
        const KernelState state = vocabulary.state_of(span.region);
        if (state == KernelState::preempted || state == KernelState::blocked) times.push_back({span.begin, span.end});
    }
    return times;
}

/// Between the end of one thread and the start of the next that has its location.
Column<Interval> vacant_times(const Trace& trace, const Thread& thread) {
    Column<Interval> times;
    if (!thread.is_helper || thread.is_worker || thread.steps.empty()) return times;
    Timeline timeline(thread);
    timeline.each_piece(thread.extent(), [&](StepIndex step, Interval part) {
        if (trace.paths[timeline.path(step)].region == idle_region) times.push_back(part);
    });
    return times;
}

struct Preemption {
    Interval interval;
    RankId rank;
    std::uint32_t node;
    std::uint32_t cpu;
};

template <class Add>
void add_preemptions_on_path(const Trace& trace, const KernelVocabulary& vocabulary, const Rank& rank, Add add) {
    for (const Thread& thread : rank.threads) {
        if (thread.critical_path.empty()) continue;
        const Column<Stay> stay_column = stays_of(vocabulary, thread);
        Overlaps<Stay> stays(stay_column);
        Overlaps<Interval> path(thread.critical_path);
        each_kernel_piece(vocabulary, thread, [&](const KernelPiece& piece) {
            if (piece.state != KernelState::preempted) return;
            path.each(piece.interval, [&](Interval on_path, const Interval&) {
                stays.each(on_path, [&](Interval part, const Stay& stay) {
                    add(Preemption{part, rank.id, trace.definitions.ranks[rank.id].node, stay.cpu});
                });
            });
        });
    }
}

}  // namespace

std::vector<PreemptedCore> find_preempted_cores(const Trace& trace, const KernelVocabulary& vocabulary) {
    if (vocabulary.cpu == none<ParameterId>) return {};
    return gather_rows<PreemptedCore>(trace, [&](const Rank& rank, std::vector<PreemptedCore>& rows) {
        std::map<std::uint32_t, Duration> times;
        add_preemptions_on_path(trace, vocabulary, rank,
                                [&](const Preemption& p) { times[p.cpu] += p.interval.length(); });
        for (const auto& [cpu, time] : times) rows.push_back({rank.id, cpu, time});
    });
}

std::vector<SharedCore> find_shared_cores(const Trace& trace, const KernelVocabulary& vocabulary) {
    if (vocabulary.cpu == none<ParameterId>) return {};
    Sample<Preemption> sample = share_with_all<Preemption>(
        trace, [&](const Rank& rank, auto add) { add_preemptions_on_path(trace, vocabulary, rank, add); });
    std::vector<Preemption>& all = sample.items;
    std::ranges::stable_sort(all, {}, [](const Preemption& one) { return std::tie(one.node, one.interval.begin); });
    return gather_rows<SharedCore>(trace, [&](const Rank& rank, std::vector<SharedCore>& rows) {
        const std::uint32_t node = trace.definitions.ranks[rank.id].node;
        const auto first = std::ranges::partition_point(all, [&](const Preemption& p) { return p.node < node; });
        if (first == all.end() || first->node != node) return;
        std::map<std::pair<RankId, std::uint32_t>, Duration> taken;
        for (const Thread& thread : rank.threads) {
            const Column<Stay> stay_column = stays_of(vocabulary, thread);
            const Column<Interval> off_column = off_cpu_times(vocabulary, thread);
            const Column<Interval> vacant_column = vacant_times(trace, thread);
            Overlaps<Stay> stays(stay_column);
            Overlaps<Interval> off_cpu(off_column);
            Overlaps<Interval> vacant(vacant_column);
            for (auto next = first; next != all.end() && next->node == node; ++next) {
                stays.each(next->interval, [&](Interval part, const Stay& stay) {
                    Duration ran =
                        stay.cpu == next->cpu ? part.length() - off_cpu.covered(part) - vacant.covered(part) : 0;
                    // Threads that spin yield to each other so often that the switches take much of the time.
                    if (ran > 0 && part.length() - ran < two_switches) ran = part.length();
                    if (ran > 0) taken[{next->rank, stay.cpu}] += ran * static_cast<Duration>(sample.stride);
                });
            }
        }
        for (const auto& [key, time] : taken) rows.push_back({key.first, rank.id, key.second, time});
    });
}

std::vector<RetransmitDelay> find_retransmit_delays(const Trace& trace, const KernelVocabulary& vocabulary) {
    if (vocabulary.retransmit == none<ParameterId>) return {};
    std::vector<Time> times =
        share_with_all<Time>(trace, [&](const Rank& rank, auto add) {
            for (const Thread& thread : rank.threads) {
                each_kernel_note(
                    vocabulary, thread, [&](ParameterId id) { return id == vocabulary.retransmit; },
                    [&](const KernelNote& note) { add(note.interval.end); });
            }
        }).items;
    std::sort(times.begin(), times.end());
    return gather_rows<RetransmitDelay>(trace, [&](const Rank& rank, std::vector<RetransmitDelay>& rows) {
        std::map<PathId, RetransmitDelay> delays;
        for (const Thread& thread : rank.threads) {
            Timeline timeline(thread);
            for (const Interval& segment : thread.critical_path) {
                Time charged = segment.begin;
                for (auto next = std::upper_bound(times.begin(), times.end(), charged);
                     next != times.end() && *next <= segment.end; ++next) {
                    const StepIndex step = timeline.step_at(*next);
                    const PathId path = timeline.path(step);
                    if (!trace.region_of(path).is_call()) continue;
                    const Interval stalled{std::max(charged, timeline.begin_of(step)), *next};
                    RetransmitDelay& delay =
                        delays.try_emplace(path, RetransmitDelay{rank.id, path, 0, {}}).first->second;
                    delay.time += stalled.length();
                    if (stalled.length() > delay.longest.length()) delay.longest = stalled;
                    charged = *next;
                }
            }
        }
        for (const auto& [path, delay] : delays) rows.push_back(delay);
    });
}

std::vector<PathCounter> count_on_path(const Trace& trace) {
    return gather_rows<PathCounter>(trace, [&](const Rank& rank, std::vector<PathCounter>& rows) {
        std::map<std::pair<CounterId, PathId>, double> sums;
        for (const Thread& thread : rank.threads) {
            if (thread.critical_path.empty() || thread.counter_values.empty()) continue;
            Timeline timeline(thread);
            Overlaps<Interval> path(thread.critical_path);
            std::map<CounterId, CounterValue> previous;
            for (const CounterValue& now : thread.counter_values) {
                const Counter::Mode mode = trace.definitions.counters[now.counter].mode;
                if (mode == Counter::Mode::absolute) continue;
                const CounterValue before = std::exchange(previous.try_emplace(now.counter, now).first->second, now);
                const Interval between{before.time, now.time};
                // A total starts again when its location passes to a new thread.
                const double rise =
                    mode == Counter::Mode::relative || now.value < before.value ? now.value : now.value - before.value;
                path.each(between, [&](Interval on_path, const Interval&) {
                    timeline.each_piece(on_path, [&](StepIndex step, Interval part) {
                        sums[{now.counter, timeline.path(step)}] +=
                            rise * static_cast<double>(part.length()) / static_cast<double>(between.length());
                    });
                });
            }
        }
        for (const auto& [key, value] : sums) rows.push_back({key.first, key.second, value});
    });
}

}  // namespace analyzer
