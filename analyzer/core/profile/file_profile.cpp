#include "analyzer/core/profile/file_profile.hpp"

#include <fmt/core.h>

#include <map>

#include "analyzer/base/ranking.hpp"
#include "analyzer/base/store/flat_map.hpp"
#include "analyzer/base/text/wording.hpp"
#include "analyzer/model/timeline.hpp"

namespace analyzer {
namespace {

using FileLayer = FileOperation::Layer;

bool moves_data(const FileRow& row) {
    return row.action == FileAction::read || row.action == FileAction::write;
}

void add_file_rows(const Trace& trace, const Rank& rank, std::vector<FileRow>& rows) {
    const FileOperations* operations = rank.parts.find<FileOperations>();
    if (!operations) return;
    std::vector<Timeline> timelines = timelines_of(rank);
    FlatMap<WideKey, std::size_t> places;
    for (const FileOperation& operation : operations->all) {
        const Time end = operation.is_early ? trace.extent.begin : operation.end;
        if (end < trace.window.begin || end > trace.window.end) continue;
        Timeline& timeline = timelines[operation.thread];
        const PathId path = operation.step < timeline.size() ? timeline.path(operation.step) : none<PathId>;
        const std::uint32_t flags = static_cast<std::uint32_t>(operation.layer) << 3U | operation.is_early << 2U |
                                    operation.is_collective << 1U | operation.is_synchronous;
        const WideKey key{joined(number(operation.file), number(path)),
                          joined(static_cast<std::uint32_t>(operation.action), flags)};
        const std::size_t place = places.find_or_add(key, rows.size());
        if (place == rows.size()) {
            rows.push_back({rank.id, operation.file, path, operation.action, operation.layer, operation.is_early,
                            operation.is_collective, operation.is_synchronous});
        }
        FileRow& row = rows[place];
        row.count += operation.count;
        row.bytes = moves_data(row) ? row.bytes + operation.bytes : std::max(row.bytes, operation.bytes);
        const Interval inside = Interval{operation.begin, operation.end}.within(trace.window);
        row.time += operation.begin < trace.window.begin && path != none<PathId>
                        ? std::min(operation.time, inside.length())
                        : operation.time;
        if (inside.length() > row.longest.length()) row.longest = inside;
    }
}

/// What tells whether MPI-IO's own figures for a file are needed.
struct Layers {
    bool has_mpi = false;
    std::array<bool, 2> shows_transfers{};  // reads and writes beneath MPI, or summed as asynchronous ones are
};

std::string base_name_of(const Trace& trace, StringId file) {
    const std::string& path = trace.definitions.strings[file];
    const std::size_t slash = path.ends_with("/*") ? path.rfind('/', path.size() - 3) : path.rfind('/');
    return slash + 1 == path.size() ? path : path.substr(slash + 1);
}

}  // namespace

void FileTotal::add(const FileRow& row) {
    if (ranks.empty() || ranks.back() != row.rank) ranks.push_back(row.rank);
    time += seconds(row.time);
    switch (row.action) {
    case FileAction::open: opens += row.count; break;
    case FileAction::read:
        reads += row.count;
        bytes_read += row.bytes;
        break;
    case FileAction::write:
        writes += row.count;
        bytes_written += row.bytes;
        break;
    case FileAction::sync: syncs += row.count; break;
    case FileAction::lookup: lookups += row.count; break;
    default: break;
    }
}

FileProfile profile_files(const Trace& trace) {
    FileProfile profile;
    profile.rows = gather_rows<FileRow>(trace, [&](const Rank& rank, auto& rows) { add_file_rows(trace, rank, rows); });
    FlatMap<std::uint64_t, Layers> layers;
    for (const FileRow& row : profile.rows) {
        Layers& of_file = layers[number(row.file)];
        of_file.has_mpi |= row.layer == FileLayer::mpi;
        const bool may_be_mpis = row.layer == FileLayer::beneath_mpi || (row.path == none<PathId> && !row.is_early);
        if (moves_data(row) && may_be_mpis && row.layer != FileLayer::mpi)
            of_file.shows_transfers[row.action == FileAction::write] = true;
    }
    std::erase_if(profile.rows, [&](const FileRow& row) {
        return row.layer == FileLayer::beneath_mpi && !layers[number(row.file)].has_mpi;
    });

    std::map<std::string_view, FileTotal> files;
    for (FileRow row : profile.rows) {
        if (row.layer == FileLayer::beneath_mpi && !moves_data(row)) continue;
        if (row.layer == FileLayer::mpi && moves_data(row) &&
            layers[number(row.file)].shows_transfers[row.action == FileAction::write])
            row.count = row.bytes = 0;
        const std::string& path = trace.definitions.strings[row.file];
        files.try_emplace(path, FileTotal{path}).first->second.add(row);
        profile.all.add(row);
        if (row.is_early) profile.early.add(row);
    }
    for (auto& [path, total] : files) profile.files.push_back(std::move(total));
    sort_descending(profile.files, &FileTotal::time);
    return profile;
}

std::string pattern_of(const std::string& path) {
    std::string pattern;
    for (const char letter : path) {
        const bool is_digit = letter >= '0' && letter <= '9';
        if (!is_digit || !pattern.ends_with('#')) pattern += is_digit ? '#' : letter;
    }
    return pattern;
}

std::vector<StringId> files_by_time(std::span<const FileRow* const> rows) {
    std::map<StringId, double> times;
    for (const FileRow* row : rows) times[row->file] += seconds(row->time);
    std::vector<StringId> files;
    files.reserve(times.size());
    for (const auto& [file, time] : times) files.push_back(file);
    std::ranges::stable_sort(files, std::greater(), [&](StringId file) { return times[file]; });
    return files;
}

std::string name_files(const Trace& trace, const std::vector<StringId>& files) {
    std::string first = base_name_of(trace, files[0]);
    if (files.size() == 1) return first;
    if (files.size() > 2) return fmt::format("{} and {} more files", first, count_text(files.size() - 1));
    const std::string second = base_name_of(trace, files[1]);
    return first == second ? "two files named " + first : std::min(first, second) + " and " + std::max(first, second);
}

std::string describe_transfers(const Trace& trace, const FileProfile& profile,
                               const std::vector<PathId>& sorted_paths) {
    constexpr std::uint64_t least_bytes = 1 << 20;
    std::string text;
    for (const FileAction action : {FileAction::read, FileAction::write}) {
        std::vector<const FileRow*> rows;
        std::uint64_t bytes = 0;
        for (const FileRow& row : profile.rows) {
            if (row.action != action || row.layer == FileLayer::beneath_mpi || row.bytes == 0 ||
                !std::ranges::binary_search(sorted_paths, row.path))
                continue;
            rows.push_back(&row);
            bytes += row.bytes;
        }
        if (bytes < least_bytes) continue;
        const bool reads = action == FileAction::read;
        text += fmt::format("{} {} {} {} {}", text.empty() ? " It" : ", and", reads ? "reads" : "writes",
                            size_text(static_cast<double>(bytes)), reads ? "from" : "to",
                            name_files(trace, files_by_time(rows)));
    }
    return text.empty() ? text : text + ".";
}

}  // namespace analyzer
