#include "analyzer/analyses/chain/segment.hpp"

#include <boost/container_hash/hash.hpp>
#include <map>

#include "analyzer/core/endings/endings.hpp"
#include "analyzer/model/files.hpp"
#include "analyzer/model/timeline.hpp"
#include "otf2writer/names.hpp"

namespace analyzer {
namespace {

/// In a file that stays open, a pause of this part of the run ends a burst.
constexpr int pauses_in_a_run = 1000;
constexpr int deepest_writer = 64;

/// A FileVisit on its way to the leader, or a rename.
struct VisitRow {
    Interval time;
    std::uint64_t bytes;
    StringId file;
    StringId renamed_to;
    PathId call;
    RankId rank;
    FileVisit::Kind kind;
};

/// Follows one rank's files from their opens to their closes.
class VisitFinder {
public:
    VisitFinder(const Trace& trace, const Rank& rank, bool ended_early, std::vector<VisitRow>& rows)
        : length_(trace.extent.length()), rank_(rank), rows_(rows) {
        const FileOperations* operations = rank.parts.find<FileOperations>();
        if (!operations) return;
        for (const FileOperation& operation : operations->all) {
            if (operation.layer != FileOperation::Layer::beneath_mpi && operation.file != none<StringId>)
                add(operation);
        }
        const auto kind = ended_early ? FileVisit::Kind::unfinished : FileVisit::Kind::written;
        for (const auto& [file, open] : open_) {
            finish(file, open, open.last, trace.extent.end - open.begin, kind);
        }
    }

private:
    struct Burst {
        Interval time;
        std::uint64_t bytes;
    };
    struct OpenFile {
        Time begin;
        PathId call;
        Time last = 0;
        std::optional<Burst> read{};
        std::vector<Burst> writes{};
    };

    void add(const FileOperation& operation) {
        const Interval time{operation.begin, operation.end};
        if (operation.action == FileAction::rename) renamed_ = operation.file;
        if (operation.action == FileAction::renamed_to && renamed_ != none<StringId>)
            rows_.push_back({time, 0, std::exchange(renamed_, none<StringId>), operation.file, {}, rank_.id, {}});
        if (operation.action > FileAction::sync) return;

        const auto [entry, is_new] = open_.try_emplace(operation.file, OpenFile{time.begin, none<PathId>});
        OpenFile& open = entry->second;
        if (is_new && operation.step != no_step) open.call = rank_.threads[operation.thread].path_of(operation.step);
        open.last = time.end;
        if (operation.action == FileAction::close) {
            finish(operation.file, open, time.end, time.end - open.begin, FileVisit::Kind::written);
            open_.erase(entry);
        } else if (operation.action == FileAction::read && open.writes.empty() && operation.bytes > 0) {
            open.read = Burst{{open.begin, time.end}, operation.bytes + (open.read ? open.read->bytes : 0)};
        } else if (operation.action == FileAction::write && operation.bytes > 0) {
            if (open.writes.empty() || time.begin - open.writes.back().time.end > length_ / pauses_in_a_run)
                open.writes.push_back({time, 0});
            open.writes.back() = {open.writes.back().time.hull(time), open.writes.back().bytes + operation.bytes};
        } else if (operation.action == FileAction::sync && !open.writes.empty()) {
            open.writes.back().time.end = time.end;
        }
    }

    void finish(StringId file, const OpenFile& open, Time end, Duration open_for, FileVisit::Kind kind) {
        const auto add_row = [&](const Burst& burst, FileVisit::Kind its_kind) {
            rows_.push_back({burst.time, burst.bytes, file, none<StringId>, open.call, rank_.id, its_kind});
        };
        if (open.read) add_row(*open.read, FileVisit::Kind::read);
        const bool stays_open = open_for > length_ / 2;
        Burst whole{{open.begin, end}, 0};
        for (const Burst& burst : open.writes) {
            whole.bytes += burst.bytes;
            if (stays_open) add_row(burst, FileVisit::Kind::burst);
        }
        if (!stays_open && whole.bytes > 0) add_row(whole, kind);
    }

    Duration length_;
    const Rank& rank_;
    std::vector<VisitRow>& rows_;
    std::map<StringId, OpenFile> open_;
    StringId renamed_ = none<StringId>;
};

std::uint64_t writer_of(const Trace& trace, PathId call) {
    if (call == none<PathId> || trace.paths[call].site == none<StringId>) return 0;
    const Definitions& definitions = trace.definitions;
    std::size_t hash = boost::hash_value(definitions.strings[trace.paths[call].site]);
    ContextId context = trace.paths[call].stack;
    for (int depth = 0; context != none<ContextId> && depth < deepest_writer; ++depth) {
        const CallingContext& frame = definitions.contexts[context];
        const StringId name = frame.address != none<StringId> ? frame.address : frame.function;
        if (name != none<StringId>) boost::hash_combine(hash, definitions.strings[name]);
        boost::hash_combine(hash, frame.line);
        context = frame.parent;
    }
    return hash;
}

/// The writes that each path holds the result of, as files and folders are renamed.
class WrittenPaths {
public:
    void add(const std::string& path, std::size_t write) { writes_[path].push_back(write); }
    bool holds(const std::string& path) const { return writes_.contains(path); }

    void rename(const std::string& from, const std::string& to) {
        std::vector<Paths::node_type> moved;
        if (holds(from)) moved.push_back(writes_.extract(from));
        for (auto inside = writes_.lower_bound(from + "/");
             inside != writes_.end() && inside->first.starts_with(from + "/");)
            moved.push_back(writes_.extract(inside++));
        for (const Paths::node_type& file : moved) {
            std::vector<std::size_t>& target = writes_[to + file.key().substr(from.size())];
            target.insert(target.end(), file.mapped().begin(), file.mapped().end());
        }
    }

    void name(std::vector<FileVisit>& writes) const {
        for (const auto& [path, places] : writes_) {
            for (const std::size_t at : places) writes[at].path = path;
        }
    }

private:
    using Paths = std::map<std::string, std::vector<std::size_t>>;
    Paths writes_;
};

void add_visits(const Trace& trace, std::vector<VisitRow> rows, Segment& segment) {
    std::ranges::stable_sort(rows, {}, [](const VisitRow& row) { return row.time.begin; });
    WrittenPaths written;
    for (const VisitRow& row : rows) {
        const std::string& path = trace.definitions.strings[row.file];
        if (row.renamed_to != none<StringId>) {
            written.rename(path, trace.definitions.strings[row.renamed_to]);
            continue;
        }
        const Interval time{row.time.begin - trace.extent.begin, row.time.end - trace.extent.begin};
        if (row.kind != FileVisit::Kind::read) {
            written.add(path, segment.writes.size());
            segment.writes.push_back({{}, time, row.bytes, writer_of(trace, row.call), row.rank, row.kind});
        } else if (!written.holds(path)) {
            segment.reads.push_back({path, time, row.bytes, 0, row.rank, row.kind});
        }
    }
    written.name(segment.writes);
}

/// That of the most ranks that did not finish.
std::string ending_of(const Endings& endings) {
    std::string how(otf2writer::names::ending::finalized);
    std::size_t most = 0;
    for (const EndingGroup& group : endings.groups) {
        if (group.how == otf2writer::names::ending::finalized || group.ranks.size() <= most) continue;
        how = group.how;
        most = group.ranks.size();
    }
    return how;
}

}  // namespace

bool Segment::ended_early() const {
    return ending != otf2writer::names::ending::finalized;
}

Segment summarize_segment(Results& results, const std::string& name) {
    const Trace& trace = results.get<Trace>();
    Segment segment;
    segment.trace = name;
    segment.ranks = trace.rank_count();
    if (trace.definitions.utc_offset) segment.date = trace.extent.begin + *trace.definitions.utc_offset;
    segment.length = trace.extent.length();
    segment.ending = trace.team.broadcast(ending_of(results.get<Endings>()));

    const auto started = [&](const Rank& rank) {
        const Thread& first = rank.threads[0];
        return first.after_init == no_step ? 0 : first.start() - trace.extent.begin;
    };
    for (const Time start : per_rank(trace, started)) segment.work.begin = std::max(segment.work.begin, start);
    const LatestFinalize latest = latest_finalize(trace);
    segment.work.end = latest.by_all_ranks ? latest.call.enter - trace.extent.begin : segment.length;

    std::vector<VisitRow> rows = gather_rows<VisitRow>(trace, [&](const Rank& rank, std::vector<VisitRow>& found) {
        const VisitFinder finder(trace, rank, segment.ended_early(), found);
    });
    const auto uses_files = [](const Rank& rank) -> char { return rank.parts.find<FileOperations>() ? 1 : 0; };
    segment.has_files = std::ranges::count(per_rank(trace, uses_files), 1) > 0;
    add_visits(trace, std::move(rows), segment);
    return segment;
}

}  // namespace analyzer
