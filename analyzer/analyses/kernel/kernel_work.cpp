// A rank waited for the kernel to serve it: files, memory, system calls and lost TCP segments.
#include <fmt/core.h>

#include <map>
#include <set>

#include "analyzer/analyses/kernel/stall.hpp"

namespace analyzer {
namespace {

bool is_file_call(std::string_view name) {
    constexpr std::string_view starts[] = {"read",  "write",     "pread",     "pwrite",   "fsync",    "fdatasync",
                                           "sync",  "msync",     "open",      "creat",    "close",    "stat",
                                           "lstat", "fstat",     "newfstat",  "getdents", "unlink",   "rename",
                                           "mkdir", "ftruncate", "fallocate", "io_",      "sendfile", "copy_file"};
    return std::any_of(std::begin(starts), std::end(starts),
                       [&](std::string_view start) { return name.starts_with(start); });
}

bool is_traced_file_call(const Trace& trace, PathId path) {
    const Region& region = trace.region_of(path);
    return region.does == Does::file_io && region.kind != RegionKind::mpi;
}

/// The calls on files that a finding about those files has explained.
std::set<std::pair<RankId, PathId>> explained_file_calls(const PatternSearch& search) {
    const auto work = [](const ProfileRow& row) { return RowCost{0, row.time - row.waiting}; };
    const auto is_file_io = [&](const ProfileRow& row) {
        return search.trace.region_of(row.path).does == Does::file_io;
    };
    std::set<std::pair<RankId, PathId>> calls;
    for (const std::uint32_t index : search.rows_where(is_file_io)) {
        const ProfileRow& row = search.row(index);
        if (search.weigh(std::span(&index, 1), work).own < seconds(work(row).own)) calls.emplace(row.rank, row.path);
    }
    return calls;
}

/// The part of each rank's sleep that is I/O, where neither a system call nor a call on a file was recorded around it.
struct UnnamedSleep {
    explicit UnnamedSleep(const PatternSearch& search, const KernelResult& kernel) : part(search.trace.rank_count()) {
        struct Evidence {
            double looks = 0;
            double in_file_calls = 0;
            Duration asleep = 0;
            Duration in_traced_calls = 0;
            Duration on_disks = 0;
        };
        std::map<RankId, Evidence> ranks;
        std::map<std::string, Duration> found_in;
        for (const KernelLoss& loss : kernel.losses) {
            if (loss.state != KernelState::blocked) continue;
            ranks[loss.rank].asleep += loss.time;
            if (is_traced_file_call(search.trace, loss.path)) ranks[loss.rank].in_traced_calls += loss.time;
        }
        for (const NoteRow& row : kernel.notes) {
            if (row.kind == NoteKind::block_io) ranks[row.rank].on_disks += row.time;
            if (row.kind != NoteKind::blocked_in) continue;
            const std::string& call = search.trace.definitions.strings[row.name];
            ranks[row.rank].looks += static_cast<double>(row.count);
            if (!is_file_call(call)) continue;
            ranks[row.rank].in_file_calls += static_cast<double>(row.count);
            found_in[call] += row.count;
        }
        calls = largest_first(found_in);
        for (const auto& [rank, seen] : ranks) {
            if (seen.asleep == 0 || kernel.has_class("syscalls")) continue;
            part[rank] = seen.looks > 0 ? seen.in_file_calls / seen.looks
                                        : std::min(1.0, seconds(seen.on_disks) / seconds(seen.asleep));
            // That is only an estimate of what the trace then has exactly.
            if (seconds(seen.in_traced_calls) > majority * part[rank] * seconds(seen.asleep)) part[rank] = 0;
        }
    }

    IdVector<RankId, double> part;
    Shares calls;
};

Shares notes_of(const PatternSearch& search, const KernelResult& kernel, NoteKind kind, Duration NoteRow::*measure) {
    return notes_by_name(kernel, search.trace, search.symbols, kind, measure);
}

std::uint64_t notes_of_ranks(const KernelResult& kernel, NoteKind kind, const std::vector<RankId>& ranks) {
    std::uint64_t count = 0;
    for (const NoteRow& row : kernel.notes) {
        if (row.kind == kind && std::ranges::binary_search(ranks, row.rank)) count += row.count;
    }
    return count;
}

/// "fsync, in checkpoint (io.c:12)".
std::string place_text(const PatternSearch& search, const KernelStall& stall, const std::string& what) {
    return what + ", in " + search.symbols.describe(stall.blame.path);
}

std::string fault_place(const PatternSearch& search, const KernelResult& kernel, const KernelStall& stall,
                        NoteKind kind) {
    const Shares functions = notes_of(search, kernel, kind, &NoteRow::count_on_path);
    const bool is_named = !functions.empty() && !functions[0].name.starts_with('[');
    return (is_named ? functions[0].name : "page faults") + ", in " + search.describe(stall.blame.path);
}

/// "to 12 page faults in solve".
std::string faults_text(const PatternSearch& search, const KernelResult& kernel, const KernelStall& stall,
                        NoteKind kind, std::string_view noun) {
    const std::string functions = leaders_text(notes_of(search, kernel, kind, &NoteRow::count_on_path));
    const std::uint64_t count = notes_of_ranks(kernel, kind, stall.blame.ranks);
    return "to " + (count > 0 ? count_text(count, noun) : "page faults that had to wait") +
           (functions.empty() ? "" : " in " + functions);
}

}  // namespace

void find_slow_io(PatternSearch& search, const KernelResult& kernel) {
    const UnnamedSleep sleep(search, kernel);
    const auto explained = explained_file_calls(search);
    const KernelStall stall(search, kernel, [&](const KernelLoss& loss) -> double {
        if (loss.state != KernelState::blocked && loss.state != KernelState::syscalls) return 0;
        if (explained.contains({loss.rank, loss.path})) return 0;
        if (is_traced_file_call(search.trace, loss.path)) return 1;
        return loss.detail == none<RegionId> ? sleep.part[loss.rank]
                                             : is_file_call(name_of_detail(search.trace, loss.detail));
    });
    if (!stall.stands_out()) return;
    const std::string calls = leaders_text(
        stall.details[0].name == name_of_detail(search.trace, none<RegionId>) ? sleep.calls : stall.details);
    const std::string disks = leaders_text(notes_of(search, kernel, NoteKind::block_io, &NoteRow::on_path));
    stall.report(search,
                 {.kind = "slow_io",
                  .title = "Slow I/O",
                  .where = place_text(search, stall, calls.empty() ? "I/O" : calls),
                  .message = stall.sentence("in " + (calls.empty() ? "I/O" : calls)) +
                             (disks.empty() ? "" : " The requests to disks were " + disks + "."),
                  .advice = "Read and write in fewer, larger pieces, sync less often, use a faster file system, or "
                            "let the I/O overlap with computing."});
}

void find_page_faults(PatternSearch& search, const KernelResult& kernel) {
    const auto blocked_in_fault = [&](const KernelLoss& loss) {
        return loss.state == KernelState::blocked && name_of_detail(search.trace, loss.detail) == page_fault_detail;
    };
    if (const KernelStall stall(search, kernel, blocked_in_fault); stall.stands_out()) {
        stall.report(
            search,
            {.kind = "major_faults",
             .title = "Memory comes from disk",
             .where = fault_place(search, kernel, stall, NoteKind::major_fault),
             .message = stall.sentence(faults_text(search, kernel, stall, NoteKind::major_fault, "major page fault")),
             .advice = "If the node swaps, use less memory or fewer ranks per node. If it is a mapped file, "
                       "read it ahead with MAP_POPULATE or madvise, from a local disk."});
    }
    const auto in_fault = [](const KernelLoss& loss) { return loss.state == KernelState::page_faults; };
    if (const KernelStall stall(search, kernel, in_fault); stall.stands_out()) {
        stall.report(search,
                     {.kind = "page_faults",
                      .title = "Page faults",
                      .where = fault_place(search, kernel, stall, NoteKind::page_fault),
                      .message = stall.sentence(faults_text(search, kernel, stall, NoteKind::page_fault, "page fault")),
                      .advice = "Reuse buffers instead of allocating them anew, keep freed memory "
                                "(MALLOC_TRIM_THRESHOLD_ and MALLOC_MMAP_THRESHOLD_), or use huge pages."});
    }
}

void find_system_calls(PatternSearch& search, const KernelResult& kernel) {
    const KernelStall stall(search, kernel, [&](const KernelLoss& loss) {
        return loss.state == KernelState::syscalls && !is_file_call(name_of_detail(search.trace, loss.detail));
    });
    if (!stall.stands_out()) return;
    stall.report(search, {.kind = "system_calls",
                          .title = "Time in system calls",
                          .where = place_text(search, stall, stall.details[0].name),
                          .message = stall.sentence("in the kernel's side of " + leaders_text(stall.details)),
                          .advice = "Make fewer of these calls: keep their results, or do more in each.",
                          .caveat = "Recording a system call makes it slower, which matters for the shortest."});
}

void find_retransmits(PatternSearch& search, const KernelResult& kernel) {
    std::vector<LostTime> losses;
    Occurrence worst;
    Duration on_path = 0;
    for (const RetransmitDelay& delay : kernel.retransmit_delays) {
        losses.push_back({delay.rank, delay.path, delay.time});
        on_path += delay.time;
        if (delay.longest.length() > worst.lost) worst = {delay.rank, delay.longest, delay.longest.length()};
    }
    if (losses.empty()) return;
    const Shares streams = notes_of(search, kernel, NoteKind::retransmit, &NoteRow::count);
    std::uint64_t count = 0;
    for (const Share& stream : streams) count += stream.time;
    search.report(
        {.kind = "retransmits",
         .title = "TCP loses segments",
         .message = fmt::format(
             "TCP had to send again {}, on {}. MPI calls on the critical path stood still for {} before that.",
             count_text(count, "time"), leaders_text(streams), time_text(seconds(on_path))),
         .advice = "Have the link and its switch checked for drops, and make sure that MPI uses the fast network if "
                   "there is one.",
         .worst = worst},
        search.behind(losses));
}

}  // namespace analyzer
