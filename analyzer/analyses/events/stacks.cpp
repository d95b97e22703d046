// The tables of what the kernel saw: each CPU sample and interval, and the frames of all call stacks.
#include <set>

#include "analyzer/analyses/catalogue/event_table.hpp"
#include "analyzer/analyses/kernel/kernel.hpp"

namespace analyzer {
namespace {

/// The code of all CPU samples, in the order of its keys. A place here is the number of a stack.
struct SampledStacks {
    std::vector<SampledCode> codes;

    std::uint32_t number_of(SampledCode code) const {
        return std::ranges::lower_bound(codes, code.key(), {}, &SampledCode::key) - codes.begin();
    }
};

/// Collective.
SampledStacks sampled_stacks(const Trace& trace) {
    const auto less = [](SampledCode a, SampledCode b) { return a.key() < b.key(); };
    std::set<SampledCode, decltype(less)> known(less);
    for (const Rank& rank : trace.ranks) {
        for (const Thread& thread : rank.threads) {
            for (const Instant& instant : thread.instants) {
                if (trace.definitions.is_cpu_sample(instant)) known.insert(instant.code());
            }
        }
    }
    for (const SampledCode code : trace.team.all_gather(std::vector(known.begin(), known.end()))) known.insert(code);
    return {{known.begin(), known.end()}};
}

struct CpuSampleRow {
    RankId rank;
    std::uint32_t thread;
    std::string_view function;
    PathId path;
    std::uint32_t stack;
    Time time;
    Duration period;
};

const EventTable<CpuSampleRow> cpu_samples_table(
    "cpu_samples", "Each CPU sample.",
    {{"rank", &CpuSampleRow::rank, Unit::id, rank_meaning},
     {"thread", &CpuSampleRow::thread, Unit::id, thread_meaning},
     {"function", &CpuSampleRow::function, Unit::text, "The function that was running, or its `[module]`"},
     {"path", &CpuSampleRow::path, Unit::id, path_meaning},
     {"stack", &CpuSampleRow::stack, Unit::id, "Its call stack, as in `stacks`"},
     {"time", &CpuSampleRow::time, Unit::seconds, "When it was taken"},
     {"period", &CpuSampleRow::period, Unit::seconds, "The time that it stands for"}});

void write_cpu_samples(TableSink& sink, const Trace& trace, Symbols& symbols) {
    const auto stacks = std::make_shared<const SampledStacks>(sampled_stacks(trace));
    write_events(sink, trace, cpu_samples_table, [&, stacks](const Rank& rank, Lanes<CpuSampleRow>& lanes) {
        const Definitions& definitions = trace.definitions;
        const Duration period = definitions.sample_period_of(rank.id);
        for (const Thread& thread : rank.threads) {
            if (thread.steps.empty()) continue;
            constexpr std::size_t small_buffer = 1024;
            lanes.add(thread.instants,
                      [&, stacks, period, timeline = Timeline(thread, small_buffer)](
                          const Instant& instant) mutable -> std::optional<CpuSampleRow> {
                          if (!definitions.is_cpu_sample(instant)) return std::nullopt;
                          return CpuSampleRow{rank.id,
                                              definitions.index_in_rank(thread.id),
                                              symbols.function_at(instant.string()),
                                              timeline.path(timeline.step_at(instant.time)),
                                              stacks->number_of(instant.code()),
                                              instant.time - trace.extent.begin,
                                              period};
                      });
        }
    });
}

struct FrameRow {
    std::uint32_t owner;
    std::uint32_t depth;
    std::string function;
    std::string_view file;
    std::uint32_t line;
    std::string_view module;
};

Table<FrameRow> table_of_frames(const char* name, const char* rows, const char* owner, const char* owner_meaning) {
    return {name,
            rows,
            {{owner, &FrameRow::owner, Unit::id, owner_meaning},
             {"depth", &FrameRow::depth, Unit::count, "0 for the innermost frame, 1 for its caller and so on"},
             {"function", &FrameRow::function, Unit::text, "The frame's function, or its `[module]`"},
             {"file", &FrameRow::file, Unit::text, "Its source file"},
             {"line", &FrameRow::line, Unit::id, "The line there; 0 if it is not known"},
             {"module", &FrameRow::module, Unit::text, "Its program or library"}}};
}

const Table<FrameRow> stacks_table =
    table_of_frames("stacks", "Each frame of each sampled call stack.", "stack", "The number of the stack");
const Table<FrameRow> call_stacks_table =
    table_of_frames("call_stacks", "Each frame of the call stack of each call path.", "path", path_meaning);

template <class StackOf>
void write_frames(TableSink& sink, const Table<FrameRow>& table, std::size_t stacks, StackOf stack_of) {
    sink.stream(table, [&](const auto& add) {
        for (std::uint32_t owner = 0; owner < stacks; ++owner) {
            const CallStack stack = stack_of(owner);
            for (std::uint32_t depth = 0; depth < stack.frames.size(); ++depth) {
                const SourceLocation& frame = *stack.frames[stack.frames.size() - 1 - depth];
                add({owner, depth, frame.name(), frame.file, frame.line, frame.module});
            }
        }
    });
}

void write_stacks(TableSink& sink, const Trace& trace, Symbols& symbols) {
    const SampledStacks stacks = sampled_stacks(trace);
    write_frames(sink, stacks_table, stacks.codes.size(),
                 [&](std::uint32_t stack) { return symbols.stack(stacks.codes[stack]); });
}

void write_call_stacks(TableSink& sink, const Trace& trace, Symbols& symbols) {
    write_frames(sink, call_stacks_table, trace.paths.size(),
                 [&](std::uint32_t path) { return symbols.stack(PathId{path}); });
}

struct KernelIntervalRow {
    RankId rank;
    std::uint32_t thread;
    std::string_view state, detail;
    Time begin, end;
    Duration time;
};

const EventTable<KernelIntervalRow> kernel_intervals_table(
    "kernel_intervals", "Each stretch in which a thread was not just running. Those of one thread do not overlap.",
    {{"rank", &KernelIntervalRow::rank, Unit::id, rank_meaning},
     {"thread", &KernelIntervalRow::thread, Unit::id, thread_meaning},
     {"state", &KernelIntervalRow::state, Unit::text, "As in `kernel`"},
     {"detail", &KernelIntervalRow::detail, Unit::text, "The system call, interrupt or fault, or `unknown`"},
     {"begin", &KernelIntervalRow::begin, Unit::seconds, "When it began"},
     {"end", &KernelIntervalRow::end, Unit::seconds, "When it ended"},
     {"time", &KernelIntervalRow::time, Unit::seconds, "Its length"}});

void write_kernel_intervals(TableSink& sink, const Trace& trace) {
    const auto vocabulary = std::make_shared<const KernelVocabulary>(trace.definitions);
    const auto details = std::make_shared<std::map<RegionId, std::string>>();
    const auto add_lanes = [&trace, vocabulary, details](const Rank& rank, Lanes<KernelIntervalRow>& lanes) {
        for (const Thread& thread : rank.threads) {
            Column<KernelPiece> pieces;
            each_kernel_piece(*vocabulary, thread, [&](const KernelPiece& piece) {
                if (!piece.interval.empty()) pieces.push_back(piece);
                if (!details->contains(piece.detail)) (*details)[piece.detail] = name_of_detail(trace, piece.detail);
            });
            lanes.add(std::move(pieces), [&, details](const KernelPiece& piece) {
                return KernelIntervalRow{rank.id,
                                         trace.definitions.index_in_rank(thread.id),
                                         key_of(piece.state),
                                         (*details)[piece.detail],
                                         piece.interval.begin - trace.extent.begin,
                                         piece.interval.end - trace.extent.begin,
                                         piece.interval.within(trace.window).length()};
            });
        }
    };
    write_events(sink, trace, kernel_intervals_table, add_lanes);
}

}  // namespace

void add_stack_tables(Catalogue& all) {
    all.add_query_tables({&cpu_samples_table}, write_cpu_samples);
    all.add_query_tables({&stacks_table}, write_stacks);
    all.add_query_tables({&call_stacks_table}, write_call_stacks);
    all.add_query_tables({&kernel_intervals_table}, write_kernel_intervals);
}

}  // namespace analyzer
