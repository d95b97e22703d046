// Says what is wrong with the use of some files, and what to do about it.
#include <fmt/core.h>

#include "analyzer/analyses/files/file_use.hpp"
#include "analyzer/base/text/wording.hpp"
#include "analyzer/model/processes.hpp"

namespace analyzer {
namespace {

/// A request is small if it is less than a page, which is also what stdio's buffer holds.
constexpr double small_request = 4096;
/// A habit needs this many calls of a rank.
constexpr std::uint64_t many_calls = 100;
constexpr std::uint64_t many_syncs = 4;
/// A file is opened for next to nothing if it gets at most this many requests each time, and this many bytes.
constexpr std::uint64_t few_requests = 4;
constexpr double few_bytes = 64 << 10;
/// Parts of the finding's own time: to be its cause, and to be mentioned.
constexpr double large_share = 0.35;
constexpr double mentioned_share = 0.1;

/// The calls of one kind.
struct Calls {
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;
    double time = 0;
    std::vector<const FileRow*> rows{};
    std::map<PathId, double> paths{};
    std::map<RankId, std::uint64_t> bytes_by_rank{};
    bool is_collective = false;

    double request() const { return count > 0 ? static_cast<double>(bytes) / static_cast<double>(count) : 0; }
    PathId main_path() const {
        return std::ranges::max_element(paths, {}, [](auto& one) { return one.second; })->first;
    }
};

class Explanation {
public:
    Explanation(const Trace& trace, Symbols& symbols, const FileProfile& profile, const FileUse& use,
                const Blame& blame)
        : trace_(trace), symbols_(symbols), use_(use), blame_(blame), files_(files_by_time(use.rows)) {
        std::map<RankId, double> times;
        for (const FileRow* row : use.rows) {
            Calls& calls = calls_[static_cast<std::size_t>(row->action)];
            calls.rows.push_back(row);
            calls.count += row->count;
            calls.time += seconds(row->time);
            calls.paths[row->path] += seconds(row->time);
            calls.is_collective |= row->is_collective;
            if (row->action != FileAction::open) calls.bytes += row->bytes;
            calls.bytes_by_rank[row->rank] += row->bytes;
            times[row->rank] += seconds(row->time);
            of_mpi_ |= row->layer == FileOperation::Layer::mpi;
            if (row->longest.length() > longest_.lost) longest_ = {row->rank, row->longest, row->longest.length()};
        }
        double most = 0;
        for (const auto& [rank, time] : times) most = std::max(most, time);
        for (const auto& [rank, time] : times) {
            if (time >= mentioned_share * most) ranks_.push_back(rank);
        }
        for (const FileRow& row : profile.rows) {
            if (row.file != files_[0] || row.action != FileAction::open) continue;
            size_ = std::max(size_, row.bytes);
            is_synchronous_ |= row.is_synchronous;
        }
    }

    Finding finding() {
        finding_.file = trace_.definitions.strings[files_[0]];
        finding_.path = use_.callers[0].path;
        if (!is_importing() && !is_syncing() && !is_reopening() && !is_looking_up() && !is_shared_input() &&
            !is_converting() && !has_small_requests())
            describe_plain();
        add_times();
        add_waiting();
        name_place();
        if (blame_.worst.rank == none<RankId>) finding_.worst = longest_;
        return std::move(finding_);
    }

private:
    const Calls& of(FileAction action) const { return calls_[static_cast<std::size_t>(action)]; }
    bool mostly_reads() const {
        const Calls &reads = of(FileAction::read), &writes = of(FileAction::write);
        return reads.count > 0 && (writes.count == 0 || reads.time > writes.time);
    }
    const Calls& transfers() const { return of(mostly_reads() ? FileAction::read : FileAction::write); }
    std::string names(const Calls& calls) const {
        return name_files(trace_, calls.rows.empty() ? files_ : files_by_time(calls.rows));
    }
    std::uint64_t per_rank(std::uint64_t count) const { return (count + ranks_.size() / 2) / ranks_.size(); }
    std::string times_text(std::uint64_t count) const {
        return count_text(per_rank(count), "time") + (ranks_.size() > 1 ? " each" : "");
    }
    const std::string& function_of(const Calls& calls) const { return trace_.region_of(calls.main_path()).name; }

    /// "in 12 requests of 4.00 KiB".
    std::string requests_text() const {
        const Calls& calls = transfers();
        return calls.count == 1
                   ? "in one request"
                   : fmt::format("in {} of {}", count_text(calls.count, "request"), size_text(calls.request()));
    }
    std::string transfer_sentence() const {
        return fmt::format("{} {} {} {}, {}.", ranks_do(ranks_, mostly_reads() ? "read" : "write"),
                           size_text(static_cast<double>(transfers().bytes)), mostly_reads() ? "from" : "to",
                           names(transfers()), requests_text());
    }

    bool say(std::string_view variant, std::string_view title, const Calls& calls, std::string message,
             std::string advice) {
        finding_.variant = variant;
        finding_.title = title;
        if (!calls.paths.empty()) finding_.path = calls.main_path();
        finding_.message = std::move(message);
        finding_.advice = std::move(advice);
        return true;
    }

    bool is_importing() {
        const std::vector<const Library*>& libraries = use_.callers[0].libraries;
        if (libraries.empty() || !libraries[0]->imports) return false;
        std::uint64_t count = 0;
        for (const Calls& calls : calls_) count += calls.count;
        return say("imports", "Importing modules", Calls(),
                   fmt::format("{} {} on files{} to find and load modules.", ranks_do(ranks_, "make"),
                               count_text(per_rank(count), "call"), ranks_.size() > 1 ? " each" : ""),
                   std::string(libraries[0]->advice));
    }

    bool is_syncing() {
        const Calls &syncs = of(FileAction::sync), &writes = of(FileAction::write);
        const char* const title = "Frequent syncs of a file";
        if (is_synchronous_ && per_rank(writes.count) >= many_syncs && writes.time > large_share * blame_.own) {
            return say(
                "syncs", title, writes,
                transfer_sentence() + " It is opened with O_SYNC or O_DSYNC, so each write waits for the device.",
                "Open the file without that flag, and call fsync once when it is complete.");
        }
        if (per_rank(syncs.count) < many_syncs || syncs.time < large_share * (use_.time + use_.sampled)) return false;
        const double between = static_cast<double>(writes.bytes) / static_cast<double>(syncs.count);
        return say(
            "syncs", title, syncs,
            fmt::format("{} {} on {} {}{}, and each takes {}.", ranks_do(ranks_, "call"), function_of(syncs),
                        names(syncs), times_text(syncs.count),
                        writes.bytes > 0 ? ", after writing " + size_text(between) + " at a time" : "",
                        time_text(syncs.time / static_cast<double>(syncs.count))),
            "Sync once, when the file is complete. A sync only guards against a crash of the node: what was "
            "written survives the end of the program without it. A database syncs at each commit, so put many changes "
            "into one transaction.");
    }

    bool is_reopening() {
        const Calls& opens = of(FileAction::open);
        if (per_rank(opens.count) < many_calls) return false;
        const double each = static_cast<double>(transfers().bytes) / static_cast<double>(opens.count);
        const bool does_little = transfers().count <= few_requests * opens.count && each < few_bytes &&
                                 opens.time >= mentioned_share * use_.time &&
                                 of(FileAction::lookup).time < opens.time + transfers().time;
        if (!does_little && opens.time + of(FileAction::close).time < majority * use_.time) return false;
        const std::string purpose =
            transfers().bytes == 0
                ? ""
                : fmt::format(", to {} {} at a time", mostly_reads() ? "read" : "write", size_text(each));
        const bool are_many_files = files_.size() * 2 > per_rank(opens.count) && files_.size() > ranks_.size();
        return say(
            "opens", "Many opens of files", opens,
            are_many_files
                ? fmt::format("{} a file {}{}: {}.", ranks_do(ranks_, "open"), times_text(opens.count), purpose,
                              names(opens))
                : fmt::format("{} {} {}{}.", ranks_do(ranks_, "open"), names(opens), times_text(opens.count), purpose),
            are_many_files   ? "Keep the data in a few large files, such as HDF5 files, in place of many small ones."
            : mostly_reads() ? "Read the file once, and keep what it holds in memory."
                             : "Open the file once, outside the loop, and keep it open.");
    }

    bool is_looking_up() {
        const Calls& lookups = of(FileAction::lookup);
        if (per_rank(lookups.count) < many_calls || lookups.time < large_share * use_.time) return false;
        return say("lookups", "Many lookups of files", lookups,
                   fmt::format("{} for {} {}, with {}.", ranks_do(ranks_, "look"), names(lookups),
                               times_text(lookups.count), function_of(lookups)),
                   "Look once and keep the answer, or look less often. If all ranks need it, let one look and tell the "
                   "others.");
    }

    bool is_shared_input() {
        if (!mostly_reads() || files_.size() > 1 || size_ == 0) return false;
        constexpr double nearly_all = 0.9;
        std::vector<RankId> readers;
        std::uint64_t bytes = 0;
        for (const auto& [rank, read] : transfers().bytes_by_rank) {
            if (static_cast<double>(read) < nearly_all * static_cast<double>(size_)) continue;
            readers.push_back(rank);
            bytes += read;
        }
        if (readers.size() < 2) return false;
        const std::uint64_t rounds = (bytes / readers.size() + size_ / 2) / size_;
        return say(
            "same_file", "Ranks read the same file", transfers(),
            fmt::format("{} {} of {} each, which is its size{}, {} in all.", ranks_do(readers, "read"),
                        size_text(static_cast<double>(bytes) / static_cast<double>(readers.size())), names(transfers()),
                        rounds > 1 ? fmt::format(" {} times over", count_text(rounds)) : "", requests_text()),
            rounds > 1 ? "Read it once, on one rank, and send it to the others with MPI_Bcast."
                       : "Read it on one rank and send it to the others with MPI_Bcast, or let each rank read "
                         "only the part that it needs.");
    }

    /// The largest part of the sampled work, and its seconds. It has no library if it is only known by its line.
    std::pair<const Library*, double> main_activity() const {
        const auto largest = std::ranges::max_element(use_.activities, {}, [](auto& one) { return one.second; });
        if (largest == use_.activities.end()) return {};
        return *largest;
    }

    bool is_converting() {
        const auto [activity, time] = main_activity();
        if (activity == nullptr || time < majority * (use_.time + use_.sampled) || transfers().count == 0) return false;
        if (per_rank(transfers().count) >= many_calls && transfers().request() < small_request &&
            use_.time > large_share * time)
            return false;
        return say("conversion", mostly_reads() ? "Reading a file" : "Writing a file", transfers(), transfer_sentence(),
                   !activity->advice.empty() ? std::string(activity->advice)
                   : mostly_reads()
                       ? "Read less, or read it only once. If the file is text, keep it in a binary format."
                       : "Write less often, or fewer values. If the file is text, write a binary format instead.");
    }

    bool has_small_requests() {
        if (per_rank(transfers().count) < many_calls || transfers().request() >= small_request) return false;
        return say("small_requests", mostly_reads() ? "Many small reads" : "Many small writes", transfers(),
                   transfer_sentence(),
                   of_mpi_ ? std::string("Gather the pieces into requests of 1 MiB or more, with a file view if they "
                                         "are apart") +
                                 (transfers().is_collective ? "." : ", and use the collective calls that end in _all.")
                   : mostly_reads() ? "Read 1 MiB or more at a time, or read through a buffer."
                                    : "Collect the pieces and write 1 MiB or more at a time, or write through a buffer "
                                      "and do not flush it after each piece.");
    }

    void describe_plain() {
        if (transfers().time >= mentioned_share * use_.time && transfers().count > 0) {
            say("", "File I/O", transfers(), transfer_sentence(),
                fmt::format("{} less data or less often, overlap it with work, or use a faster file system.",
                            mostly_reads() ? "Read" : "Write"));
            return;
        }
        const Calls& calls = *std::ranges::max_element(calls_, {}, &Calls::time);
        say("", "File I/O", calls,
            fmt::format("{} {} on {} {}.", ranks_do(ranks_, "call"), trace_.region_of(finding_.path).name, names(calls),
                        times_text(calls.count)),
            "Do that less often, or use a faster file system, such as a disk of the node.");
    }

    void add_times() {
        finding_.message += fmt::format(" The calls take {} in all", time_text(use_.time));
        if (use_.sampled >= mentioned_share * use_.time) {
            const auto [activity, time] = main_activity();
            const bool has_name = activity != nullptr && time >= majority * use_.sampled;
            finding_.message +=
                fmt::format(", and {} another {}{}", has_name ? activity->does : "the library code around them",
                            time_text(has_name ? time : use_.sampled), ranks_.size() > 1 ? " over all ranks" : "");
        }
        finding_.message += '.';
    }

    void add_waiting() {
        if (blame_.waiting < mentioned_share * blame_.own) return;
        finding_.message += fmt::format(" That keeps other ranks waiting for {} in all.", time_text(blame_.waiting));
        if (ranks_.size() > 1 || blame_.ranks != ranks_ || !is_mpi_rank(trace_.definitions, ranks_[0])) return;
        const char* const verb = mostly_reads() ? "read" : "write";
        const std::string sharing = fmt::format(
            "each rank {} its own part, with MPI-IO, parallel HDF5 or a file of its own, or let this one {} while the "
            "others work.",
            verb, verb);
        if (finding_.variant == "conversion") finding_.advice += " Or let " + sharing;
        if (!finding_.variant.empty() || transfers().count == 0) return;
        finding_.variant = "one_rank";
        finding_.title =
            mostly_reads() ? "One rank reads while the others wait" : "One rank writes while the others wait";
        finding_.advice = "Let " + sharing;
    }

    void name_place() {
        finding_.source = symbols_.locate(finding_.path);
        const SourceLocation* common = use_.sampled > use_.time ? use_.common_caller : nullptr;
        if (finding_.variant == "imports" && !use_.callers[0].frames.empty()) {
            finding_.source = *use_.callers[0].frames[0];
        } else if (common && !common->function.empty() && common->function != finding_.source.function) {
            finding_.source = *common;
        }
        const SourceLocation& place = finding_.source;
        if (place.function.empty() || (of_mpi_ && !common)) return;
        finding_.where = !place.file.empty()     ? fmt::format("{} ({})", place.function, place.brief())
                         : !place.module.empty() ? place.function + " in " + place.module_name()
                                                 : "";
    }

    const Trace& trace_;
    Symbols& symbols_;
    const FileUse& use_;
    const Blame& blame_;
    std::vector<StringId> files_;
    std::array<Calls, file_action_names.size()> calls_;
    std::vector<RankId> ranks_;  // that do a real part of it
    std::uint64_t size_ = 0;     // of the first file
    bool is_synchronous_ = false;
    bool of_mpi_ = false;
    Occurrence longest_;
    Finding finding_{.kind = "file_io", .title = "", .message = "", .advice = ""};
};

}  // namespace

Finding explain(const Trace& trace, Symbols& symbols, const FileProfile& files, const FileUse& use,
                const Blame& blame) {
    return Explanation(trace, symbols, files, use, blame).finding();
}

}  // namespace analyzer
