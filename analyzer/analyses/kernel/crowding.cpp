#include "analyzer/analyses/kernel/crowding.hpp"

#include <set>

#include "analyzer/analyses/kernel/states.hpp"
#include "otf2writer/names.hpp"

namespace analyzer {
namespace {

/// A busy thread runs, or is ready to, for this part of the run.
constexpr double busy_share = 0.2;

struct BusyThread {
    RankId rank;
    bool is_first;
    SampledCode code;  // of its middle sample
};

struct UsedCpu {
    RankId rank;
    std::uint32_t cpu;
};

/// Calls `visit(thread, code)` for the rank's busy threads.
template <class Visit>
void each_busy_thread(const Trace& trace, const KernelVocabulary& vocabulary, const Rank& rank, Interval run,
                      Visit visit) {
    for (const Thread& thread : rank.threads) {
        SampledCode code{none<ContextId>, none<StringId>};
        Duration wanted = 0;
        for (const Instant& instant : thread.instants) {
            if (!trace.definitions.is_cpu_sample(instant) || !run.contains(instant.time)) continue;
            if (wanted == 0 || instant.time < run.begin + run.length() / 2) code = instant.code();
            ++wanted;
        }
        wanted *= trace.definitions.sample_period_of(rank.id);
        each_kernel_piece(vocabulary, thread, [&](const KernelPiece& piece) {
            if (piece.state == KernelState::preempted) wanted += piece.interval.within(run).length();
        });
        if (seconds(wanted) > busy_share * seconds(run.length())) visit(thread, code);
    }
}

/// A thread starts in the library that made it. Without a whole stack, the code that it runs has to tell.
const Library* owner_of(const CallStack& stack) {
    if (stack.frames.empty()) return nullptr;
    const Library* library = (stack.complete ? stack.frames.front() : stack.frames.back())->library;
    return library && !library->threads.empty() ? library : nullptr;
}

void add_spinning(const Trace& trace, const Rank& rank, Interval run, std::vector<LostTime>& rows) {
    FlatMap<std::uint64_t, char> in_runtime;
    const auto spins = [&](StringId address) {
        if (const char* known = in_runtime.find(number(address))) return *known != 0;
        const auto code = otf2writer::names::CodeAddress::parse(trace.definitions.strings[address]);
        return (in_runtime[number(address)] = code && is_openmp_runtime(code->module) ? 1 : 0) != 0;
    };
    std::map<PathId, Duration> samples;
    for (const Thread& thread : rank.threads) {
        if (thread.instants.empty() || !thread.acts_for_rank(trace.definitions)) continue;
        Timeline timeline(thread);
        for (const Instant& instant : thread.instants) {
            if (trace.definitions.is_cpu_sample(instant) && run.contains(instant.time) && spins(instant.string()))
                ++samples[timeline.path(timeline.step_at(instant.time))];
        }
    }
    for (const auto& [path, count] : samples)
        rows.push_back({rank.id, path, count * trace.definitions.sample_period_of(rank.id)});
}

}  // namespace

Crowding measure_crowding(const Trace& trace, const CriticalPath& path, Symbols& symbols) {
    Crowding crowding;
    crowding.ranks.resize(trace.rank_count());
    if (trace.definitions.sample_parameter == none<ParameterId>) return crowding;
    const KernelVocabulary vocabulary(trace.definitions);
    const auto add_threads = [&](const Rank& rank, std::vector<BusyThread>& rows) {
        each_busy_thread(trace, vocabulary, rank, path.interval, [&](const Thread& thread, SampledCode code) {
            rows.push_back({rank.id, thread.id == rank.threads[0].id, code});
        });
    };
    std::map<RankId, std::map<std::string_view, int>> votes;
    for (const BusyThread& thread : gather_rows<BusyThread>(trace, add_threads)) {
        Crowding::OfRank& rank = crowding.ranks[thread.rank];
        ++rank.busy_threads;
        const Library* owner = thread.is_first ? nullptr : owner_of(symbols.stack(thread.code));
        if (!owner) continue;
        std::map<std::string_view, int>& counts = votes[thread.rank];
        if (const int count = ++counts[owner->name]; !rank.owner || count > counts[rank.owner->name])
            rank.owner = owner;
    }
    const auto add_cpus = [&](const Rank& rank, std::vector<UsedCpu>& rows) {
        std::set<std::uint32_t> cpus;
        for (const Thread& thread : rank.threads) {
            for (const Instant& instant : thread.instants) {
                if (instant.parameter == vocabulary.cpu) cpus.insert(instant.value);
            }
        }
        for (const std::uint32_t cpu : cpus) rows.push_back({rank.id, cpu});
    };
    for (const auto& [rank, cpu] : gather_rows<UsedCpu>(trace, add_cpus)) crowding.ranks[rank].cpus.push_back(cpu);
    if (!trace.definitions.has_openmp) {
        crowding.spinning = gather_rows<LostTime>(
            trace, [&](const Rank& rank, auto& rows) { add_spinning(trace, rank, path.interval, rows); });
    }
    return crowding;
}

}  // namespace analyzer
