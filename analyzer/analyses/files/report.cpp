// The text, the JSON and the tables of file I/O.
#include <fmt/core.h>

#include "analyzer/analyses/catalogue/event_table.hpp"
#include "analyzer/analyses/files/file_use.hpp"

namespace analyzer {
namespace {

constexpr std::size_t most_files_in_text = 3;
constexpr std::size_t most_files_in_json = 20'000;
constexpr std::size_t most_files_in_page = 100;
/// The text lists files if their calls take this part of the ranks' time.
constexpr double least_share_in_text = 0.01;

const Table<FileTotal> io_files_table(
    "io_files", "Each file or folder that the program used, the costliest first.",
    {{"file", &FileTotal::path, Unit::text, "Its path"},
     {"opens", &FileTotal::opens, Unit::count, "How often it was opened"},
     {"reads", &FileTotal::reads, Unit::count, "Requests to read that reached the kernel"},
     {"writes", &FileTotal::writes, Unit::count, "Requests to write that reached the kernel"},
     {"syncs", &FileTotal::syncs, Unit::count, "Calls such as fsync"},
     {"lookups", &FileTotal::lookups, Unit::count, "Calls such as stat, and those on a path that failed"},
     {"bytes_read", &FileTotal::bytes_read, Unit::bytes, "What the reads returned"},
     {"bytes_written", &FileTotal::bytes_written, Unit::bytes, "What the writes stored"},
     {"time", &FileTotal::time, Unit::seconds, "In all calls on it, summed over the ranks"}});

struct IoCall {
    RankId rank;
    std::uint32_t thread;
    std::string_view name, file, layer;
    PathId path;
    std::uint64_t count, bytes;
    Time begin, end;
    Duration time;
};

const EventTable<IoCall> io_calls_table(
    "io_calls", "Each operation on a file, or each sum of those that were not traced.",
    {{"rank", &IoCall::rank, Unit::id, rank_meaning},
     {"thread", &IoCall::thread, Unit::id, thread_meaning},
     {"name", &IoCall::name, Unit::text,
      "`open`, `close`, `read`, `write`, `sync`, `lookup`, `change`, `remove`, `rename` or `renamed_to`"},
     {"file", &IoCall::file, Unit::text, "The file's path"},
     {"layer", &IoCall::layer, Unit::text, "`c_library`, `mpi`, or `beneath_mpi` for what MPI did inside its call"},
     {"path", &IoCall::path, Unit::id, path_meaning},
     {"count", &IoCall::count, Unit::count, "How many calls the row stands for"},
     {"bytes", &IoCall::bytes, Unit::bytes, "What was really moved"},
     {"begin", &IoCall::begin, Unit::seconds, "When its call began"},
     {"end", &IoCall::end, Unit::seconds, "When it ended"},
     {"time", &IoCall::time, Unit::seconds, "Inside its calls; 0 beneath MPI"}});

/// "wrote 12.0 MiB in 3 requests, 2 opens".
std::string use_text(const FileTotal& file) {
    std::string text;
    const auto add = [&](const std::string& part) { text += (text.empty() ? "" : ", ") + part; };
    for (const auto& [count, bytes, verb] :
         {std::tuple{file.reads, file.bytes_read, "read"}, {file.writes, file.bytes_written, "written"}}) {
        if (count > 0)
            add(fmt::format("{} {} in {}", size_text(static_cast<double>(bytes)), verb, count_text(count, "request")));
    }
    for (const auto& [count, noun] : {std::pair{file.opens, "open"}, {file.syncs, "sync"}, {file.lookups, "lookup"}}) {
        if (count > 0) add(count_text(count, noun));
    }
    return text.empty() ? "no data" : text;
}

void write_files(Page& page, const Trace& trace, const FileProfile& profile) {
    const double whole = seconds(trace.window.length()) * static_cast<double>(trace.rank_count()) + profile.early.time;
    if (profile.all.time <= least_share_in_text * whole) return;
    page.heading("Files, with the time of their calls summed over the ranks");
    page.list(profile.files, most_files_in_text, [&](const FileTotal& file) {
        page.line(time_and_percent(file.time, whole),
                  fmt::format("{}, on {}: {}", file.path, name_ranks(file.ranks), use_text(file)));
    });
    if (profile.early.time <= least_share_in_text * whole) return;
    page.line("  ", fmt::format("{} of all file I/O came before MPI_Init, and is no part of the recorded run: {}.",
                                time_text(profile.early.time), use_text(profile.early)));
}

void write_files(JsonWriter& json, const FileProfile& profile) {
    json.key("io").object([&] {
        json.members(io_files_table, profile.all, 1);
        json.key("before_init").object([&] { json.members(io_files_table, profile.early, 1); });
        json.key("file_count").value(profile.files.size());
        json.key("files").objects(first_few(profile.files, json.abridged ? most_files_in_page : most_files_in_json),
                                  [&](const FileTotal& file) {
                                      json.key("path").value(file.path);
                                      json.key("ranks").values(file.ranks);
                                      json.members(io_files_table, file, 1);
                                  });
    });
}

void write_files(TableSink& sink, const FileProfile& profile) {
    sink.write(io_files_table, profile.files);
}

void write_io_calls(TableSink& sink, const Trace& trace) {
    write_events(sink, trace, io_calls_table, [&trace](const Rank& rank, Lanes<IoCall>& lanes) {
        const FileOperations* operations = rank.parts.find<FileOperations>();
        if (!operations) return;
        lanes.add(operations->all, [&trace, &rank](const FileOperation& one) {
            constexpr std::array<std::string_view, 3> layers{"c_library", "mpi", "beneath_mpi"};
            const Thread& thread = rank.threads[one.thread];
            const Interval inside = Interval{one.begin, one.end}.within(trace.window);
            return IoCall{rank.id,
                          one.thread,
                          file_action_names[static_cast<std::size_t>(one.action)],
                          trace.definitions.strings[one.file],
                          layers[static_cast<std::size_t>(one.layer)],
                          one.step < thread.steps.size() ? thread.path_of(one.step) : none<PathId>,
                          one.count,
                          one.action == FileAction::open ? 0 : one.bytes,
                          one.begin - trace.extent.begin,
                          one.end - trace.extent.begin,
                          one.step == no_step ? one.time : std::min(one.time, inside.length())};
        });
    });
}

}  // namespace

void add_files(Catalogue& all) {
    all.stages.add(profile_files);
    all.add_pattern(Cause::files, find_costly_files);
    all.add_text(write_files);
    all.add_json(write_files);
    all.add_tables({&io_files_table}, write_files);
    all.add_query_tables({&io_calls_table}, write_io_calls);
}

}  // namespace analyzer
