#include "analyzer/analyses/chain/checkpoints.hpp"

#include "analyzer/core/profile/file_profile.hpp"
#include "support/text.hpp"

namespace analyzer {
namespace {

/// How much sizes may differ if only the name is alike, or only the call.
constexpr double size_ratio_by_name = 2, size_ratio_by_writer = 1.1;
/// A pause of this part of the longest one separates two checkpoints.
constexpr int pauses_in_interval = 4;
/// A file with less than this part of the largest one's bytes holds a counter or a name, and not the job's state.
constexpr int small_file_ratio = 100;
/// Smaller files have equal sizes by chance.
constexpr std::uint64_t least_telling_size = 4096;

/// A file that a segment reads, and the last write of it in an earlier one.
struct CarriedFile {
    std::string read_as;
    std::uint64_t bytes_read;
    std::size_t segment;
    const FileVisit* write;
};

std::vector<CarriedFile> find_carried(const std::vector<Segment>& segments, std::size_t reader,
                                      Resumption::Evidence evidence) {
    const auto key_of = [&](const FileVisit& visit) {
        if (evidence == Resumption::Evidence::size)
            return visit.bytes < least_telling_size ? std::string() : std::to_string(visit.bytes);
        return evidence == Resumption::Evidence::name ? support::base_name(visit.path) : visit.path;
    };
    std::map<std::string, CarriedFile> last_writes;
    for (std::size_t earlier = 0; earlier < reader; ++earlier) {
        for (const FileVisit& write : segments[earlier].writes) last_writes[key_of(write)] = {{}, 0, earlier, &write};
    }
    last_writes.erase("");
    std::map<std::string, CarriedFile> by_path;
    for (const FileVisit& read : segments[reader].reads) {
        const auto found = last_writes.find(key_of(read));
        if (found == last_writes.end() || found->second.write->kind == FileVisit::Kind::unfinished) continue;
        CarriedFile& file = by_path.try_emplace(read.path, found->second).first->second;
        file.read_as = read.path;
        file.bytes_read += read.bytes;
    }
    std::vector<CarriedFile> carried;
    carried.reserve(by_path.size());
    for (const auto& [path, file] : by_path) carried.push_back(file);
    return carried;
}

/// Keeps only those that pass, unless none does.
template <class Test>
void prefer(std::vector<CarriedFile>& carried, Test passes) {
    if (std::ranges::any_of(carried, passes))
        std::erase_if(carried, [&](const CarriedFile& file) { return !passes(file); });
}

/// A restart also reads the job's logs, files from its set-up, and the headers of other checkpoints.
std::vector<CarriedFile> holding_the_state(std::vector<CarriedFile> carried) {
    prefer(carried, [](const CarriedFile& file) { return 2 * file.bytes_read >= file.write->bytes; });
    std::uint64_t largest = 0;
    for (const CarriedFile& file : carried) largest = std::max(largest, file.write->bytes);
    prefer(carried, [&](const CarriedFile& file) { return file.write->bytes >= largest / small_file_ratio; });
    prefer(carried, [](const CarriedFile& file) { return file.write->kind == FileVisit::Kind::written; });
    return carried;
}

}  // namespace

void KnownCheckpoints::add(const FileVisit& write) {
    const auto widen = [&](Sizes& sizes) {
        sizes = {std::min(sizes.least, write.bytes), std::max(sizes.most, write.bytes)};
    };
    paths_.insert(write.path);
    widen(by_pattern_[pattern_of(write.path)]);
    if (write.writer == 0) return;
    widen(by_writer_[write.writer]);
    patterns_and_writers_.emplace(pattern_of(write.path), write.writer);
}

bool KnownCheckpoints::resembles(const FileVisit& write) const {
    const auto has_size = [&](const auto& known, const auto& key, double ratio) {
        const auto found = known.find(key);
        const auto bytes = static_cast<double>(write.bytes);
        return found != known.end() && bytes <= ratio * static_cast<double>(found->second.most) &&
               (write.kind == FileVisit::Kind::unfinished || bytes * ratio >= static_cast<double>(found->second.least));
    };
    const std::string pattern = pattern_of(write.path);
    return paths_.contains(write.path) || patterns_and_writers_.contains({pattern, write.writer}) ||
           has_size(by_pattern_, pattern, size_ratio_by_name) ||
           has_size(by_writer_, write.writer, size_ratio_by_writer);
}

std::vector<Checkpoint> KnownCheckpoints::in(const Segment& segment) const {
    std::vector<const FileVisit*> writes;
    std::map<RankId, Duration> per_rank;
    Duration most_per_rank = 0, longest_pause = 0;
    Time end = 0;
    for (const FileVisit& write : segment.writes) {
        if (!resembles(write)) continue;
        if (!writes.empty()) longest_pause = std::max(longest_pause, write.time.begin - end);
        end = std::max(end, write.time.end);
        writes.push_back(&write);
        most_per_rank = std::max(most_per_rank, ++per_rank[write.rank]);
    }
    // If there is only one checkpoint, the longest pause lies inside it.
    const Duration least_pause =
        std::max(longest_pause, segment.work.length() / (most_per_rank + 1)) / pauses_in_interval;
    std::vector<Checkpoint> checkpoints;
    for (const FileVisit* write : writes) {
        if (checkpoints.empty() || write->time.begin - checkpoints.back().time.end > least_pause)
            checkpoints.push_back({write->time});
        Checkpoint& last = checkpoints.back();
        last.time = last.time.hull(write->time);
        last.bytes += write->bytes;
        last.files.push_back(write->path);
        last.finished = last.finished && write->kind != FileVisit::Kind::unfinished;
    }
    for (Checkpoint& checkpoint : checkpoints) {
        std::ranges::sort(checkpoint.files);
        checkpoint.files.erase(std::unique(checkpoint.files.begin(), checkpoint.files.end()), checkpoint.files.end());
    }
    return checkpoints;
}

std::optional<Resumption> find_resumption(const std::vector<Segment>& segments, std::size_t reader,
                                          KnownCheckpoints& known) {
    using Evidence = Resumption::Evidence;
    for (const Evidence evidence : {Evidence::path, Evidence::name, Evidence::size}) {
        const std::vector<CarriedFile> carried = find_carried(segments, reader, evidence);
        if (carried.empty()) continue;
        const std::vector<CarriedFile> state = holding_the_state(carried);
        const CarriedFile& latest = *std::ranges::max_element(
            state, {}, [](const CarriedFile& file) { return std::pair(file.segment, file.write->time.end); });
        KnownCheckpoints likely;
        for (const CarriedFile& file : state) likely.add(*file.write);
        Interval written = latest.write->time;
        for (const Checkpoint& checkpoint : likely.in(segments[latest.segment])) {
            if (checkpoint.time.contains(written.begin)) written = checkpoint.time;
        }
        Resumption resumption{latest.segment, written.end, {}, {}, evidence};
        // A small file that says which checkpoint is the newest comes right after it.
        const Interval around{written.begin - written.length(), written.end + written.length()};
        for (const CarriedFile& file : carried) {
            if (file.segment != latest.segment || file.write->kind != latest.write->kind ||
                !around.contains(file.write->time.begin))
                continue;
            resumption.files.push_back(file.write->path);
            resumption.read_as.push_back(file.read_as);
            if (written.contains(file.write->time.begin)) known.add(*file.write);
        }
        return resumption;
    }
    return std::nullopt;
}

}  // namespace analyzer
