#include "pmpi/summary/size_limit.hpp"

#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "pmpi/core/clock.hpp"
#include "pmpi/core/guard.hpp"
#include "pmpi/core/recorder.hpp"
#include "pmpi/core/storage.hpp"
#include "support/own_descriptors.hpp"
#include "support/text.hpp"

namespace pmpi {
namespace {

/// Beside its events and definitions, a rank leaves a block of the summary, and its part of the names.
constexpr std::uint64_t allowance_for_rank = 96 << 10, allowance_for_names = 512 << 10;
/// What one drain may add after the last look.
constexpr std::uint64_t allowance_for_drain = 128 << 10;
/// What the processes that are running may have in their chunks.
constexpr std::uint64_t allowance_for_processes = 1 << 20;
/// A smaller share of the free space is not worth another look.
constexpr std::uint64_t least_share = 1 << 20;
/// With `--max-size`, the reserve is only this part of the free space at the start, and at most that much.
constexpr std::uint64_t small_reserve_divisor = 10, largest_small_reserve = 1 << 30;
/// Where the output is shared, a node looks at it this rarely, in nanoseconds: as long as a writer of a byte each
/// nanosecond would need to reach the reserve, within these bounds.
constexpr std::uint64_t shortest_pause = 250'000'000, longest_pause = 60'000'000'000;
constexpr std::uint64_t longest_pause_with_max_size = 2'000'000'000;

constexpr const char* size_reason = "the recording reached --max-size";
constexpr const char* reserve_reason = "more events would have taken the reserve of free space";

std::string notice_in(const std::string& journals) {
    return journals + "/limit";
}

support::Descriptor open_notice(const std::string& journals, int flags) {
    const std::string path = notice_in(journals);
    return support::open_aside([&] { return open(path.c_str(), flags | O_CLOEXEC, 0666); });
}

/// It holds one letter, for the reason. False if it was there already.
bool leave_notice(const std::string& journals, const std::string& reason) {
    const support::Descriptor file = open_notice(journals, O_WRONLY | O_CREAT | O_EXCL);
    if (!file) return errno != EEXIST;
    const HarmlessWrites harmless;
    [[maybe_unused]] const ssize_t written = write(file.get(), reason == size_reason ? "s" : "r", 1);
    return true;
}

/// The reason, or null.
const char* read_notice(const std::string& journals) {
    const support::Descriptor file = open_notice(journals, O_RDONLY | O_NONBLOCK);
    char letter = 0;
    if (!file || read(file.get(), &letter, 1) != 1) return nullptr;
    return letter == 's' ? size_reason : reserve_reason;
}

}  // namespace

Option SizeLimit::option() {
    const auto take = [this](std::string_view value) {
        const std::string word = support::lower_case(value);
        const std::optional<std::uint64_t> size = support::parse_size(value);
        if (word != "off" && word != "none" && size.value_or(0) == 0)
            return "a size above 0, such as 500M or 2G, or off";
        enabled_ = size.has_value();
        max_size_ = size;
        return "";
    };
    return {"max-size", "SIZE", "past this, or off, the job goes on as a summary; default: half of the free space",
            take};
}

std::uint64_t SizeLimit::free_space(const std::string& path) {
    struct statvfs system {};
    if (statvfs(path.c_str(), &system) != 0 || system.f_blocks == 0) return UINT64_MAX;
    return std::uint64_t{system.f_bavail} * system.f_frsize;
}

std::uint64_t SizeLimit::share_of(std::uint64_t bytes) const {
    return bytes / std::max(1U, recorder_.ranks());
}

std::uint64_t SizeLimit::reserve_of(std::uint64_t free) const {
    if (free == UINT64_MAX) return 0;
    return max_size_ ? std::min(free / small_reserve_divisor, largest_small_reserve) : free / 2;
}

void SizeLimit::check_room(const std::string& output, std::uint32_t ranks) const {
    std::filesystem::path folder = absolute_path(output);
    while (folder.has_relative_path() && access(folder.c_str(), F_OK) != 0) folder = folder.parent_path();
    const std::uint64_t free = free_space(folder);
    // Each rank's journal is there, or else a copy of it.
    const std::uint64_t least = ranks * (allowance_for_rank + sizeof(otf2writer::JournalImage)) + allowance_for_names;
    if (enabled_ && least > free - reserve_of(free)) {
        throw std::runtime_error(folder.string() + " has only " + std::to_string(free >> 10) +
                                 " KiB free, which is left to the job");
    }
}

void SizeLimit::begin() {
    if (!enabled_) return;
    const std::uint64_t free = free_at_start_ ? *free_at_start_ : free_space(recorder_.directory().path);
    reserve_ = reserve_of(free);
    // Half, since a rank that comes back for more must find that the others have not yet been promised it.
    allowed_ = std::min(share_of(free - reserve_) / 2, share_of(max_size_.value_or(UINT64_MAX)));
    next_look_ = read_clock() +
                 std::clamp(free - reserve_, shortest_pause, max_size_ ? longest_pause_with_max_size : longest_pause);
    if (recorder_.ranks() != 0) return;
    counts_in_common_ = max_size_.has_value();
    // Most processes end before the housekeeper's first look.
    if (const char* reason = read_notice(recorder_.directory().journals())) reach(reason, false);
}

/// The count is the size of a file, which has a byte for each unit.
void SizeLimit::add_to_common_count() {
    constexpr std::uint64_t unit = 4096;
    written_when_counted_ = recorder_.storage().written();
    const std::uint64_t units = (written_when_counted_ + recorder_.log().size()) / unit + 1;
    const std::string bytes(units - std::min(units, counted_.exchange(units)), '\0');
    const std::string path = recorder_.directory().journals() + "/used";
    const support::Descriptor file =
        support::open_aside([&] { return open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666); });
    const HarmlessWrites harmless;
    if (!file || write(file.get(), bytes.data(), bytes.size()) < 0) return;
    const auto all = static_cast<std::uint64_t>(lseek(file.get(), 0, SEEK_END));
    if (all * unit + allowance_for_names + allowance_for_processes > *max_size_) reach(size_reason, true);
}

void SizeLimit::close_location() {
    if (counts_in_common_ && !reached_) add_to_common_count();
}

std::uint64_t SizeLimit::used() const {
    const std::uint64_t journal = recorder_.directory().scratch.empty() ? sizeof(otf2writer::JournalImage) : 0;
    return recorder_.storage().written() + recorder_.log().size() + allowance_for_rank + allowance_for_drain +
           share_of(allowance_for_names) + locations_ * (otf2writer::EventFile::chunk_size + journal);
}

bool SizeLimit::is_reached() {
    if (counts_in_common_ && !reached_ && recorder_.storage().written() != written_when_counted_) add_to_common_count();
    if (reached_ || allowed_ == UINT64_MAX) return reached_;
    const std::uint64_t now_used = used();
    if (now_used <= allowed_) return false;
    const std::uint64_t most = share_of(max_size_.value_or(UINT64_MAX));
    if (now_used > most) {
        reach(size_reason, true);
        return true;
    }
    const std::uint64_t free = free_space(recorder_.directory().path);
    const std::uint64_t share = share_of(free - std::min(free, reserve_)) / 2;
    if (share < least_share) reach(reserve_reason, true);
    allowed_ = std::min(now_used + share, most);
    return reached_;
}

void SizeLimit::look_around() {
    if (!enabled_ || reached_) return;
    const otf2writer::Directory& directory = recorder_.directory();
    if (const char* reason = read_notice(directory.local_journals())) return reach(reason, false);
    const std::uint64_t now = read_clock();
    const bool looks_for_node = recorder_.ranks() == 0 || recorder_.storage().leads_node();
    if (!looks_for_node || (!directory.scratch.empty() && now < next_look_)) return;
    if (const char* reason = directory.scratch.empty() ? nullptr : read_notice(directory.journals()))
        return reach(reason, false);
    const std::uint64_t free = free_space(directory.path);
    if (free < reserve_) return reach(reserve_reason, true);
    next_look_ =
        now + std::clamp(free - reserve_, shortest_pause, max_size_ ? longest_pause_with_max_size : longest_pause);
}

void SizeLimit::reach(const std::string& reason, bool tells_other_nodes) {
    const std::lock_guard lock(mutex_);
    if (reached_) return;
    reason_ = reason;
    reached_ = true;
    const otf2writer::Directory& directory = recorder_.directory();
    const auto leave = [&](const std::string& journals) {
        const bool is_new = leave_notice(journals, reason);
        if (is_new) notices_.push_back(notice_in(journals));
        return is_new;
    };
    bool is_first = leave(directory.local_journals()) && tells_other_nodes;
    if (is_first && !directory.scratch.empty()) is_first = leave(directory.journals());
    if (is_first) say("the job goes on as a summary, because " + reason + ".");
    recorder_.housekeeper().wake();
}

std::string SizeLimit::reason() {
    const std::lock_guard lock(mutex_);
    return reason_;
}

bool SizeLimit::was_reached(const std::string& journals) {
    return access(notice_in(journals).c_str(), F_OK) == 0;
}

void SizeLimit::tidy() const {
    for (const std::string& notice : notices_) unlink(notice.c_str());
}

}  // namespace pmpi
