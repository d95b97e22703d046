#include "probes/requests.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <system_error>

#include "probes/plan.hpp"
#include "support/file.hpp"
#include "support/own_descriptors.hpp"
#include "support/text.hpp"

namespace probes {
namespace {

/// Each request starts with it. A rank passes over those of another version.
constexpr std::string_view version = "1";
constexpr std::string_view file_prefix = "probe.";
constexpr int careful = O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;

bool is_ours_alone(const struct stat& status) {
    return S_ISREG(status.st_mode) && status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

/// Empty unless only this user can write it, and it is the file `identity`. With O_CREAT it sets that instead. A
/// network file system shows another node's writes to those who open the file after them.
support::Descriptor open_requests(const std::string& journals, ino_t& identity, int flags = 0) {
    support::Descriptor file =
        support::open_aside([&] { return open(requests_path(journals).c_str(), O_RDONLY | careful | flags, 0600); });
    struct stat status {};
    if (fstat(file.get(), &status) != 0 || !is_ours_alone(status)) return {};
    if (flags == O_CREAT) identity = status.st_ino;
    return status.st_ino == identity ? std::move(file) : support::Descriptor();
}

/// Those after the first `taken` bytes, which it advances.
std::vector<Request> read_requests(const support::Descriptor& file, std::uint64_t& taken) {
    constexpr std::size_t most_at_once = 1 << 20;
    if (char first = 0; pread(file.get(), &first, 1, static_cast<off_t>(taken)) != 1) return {};
    std::string text(most_at_once, '\0');
    text.resize(std::max<ssize_t>(pread(file.get(), text.data(), text.size(), static_cast<off_t>(taken)), 0));
    taken += text.rfind('\n') + 1;
    std::vector<Request> requests;
    for (const std::vector<std::string_view>& row : table_of(text)) {
        if (row.size() != 6 || row[0] != version || row[5] != ".") continue;
        if (const std::optional<RankSet> ranks = RankSet::parse(row[3]))
            requests.push_back({number_of(row[1]), std::string(row[2]), *ranks, std::string(row[4])});
    }
    return requests;
}

void leave_answer(const std::string& path, const std::string& text) {
    const std::string draft = path + ".new";
    try {
        support::write_at(support::open_file(draft, O_WRONLY | O_CREAT | O_EXCL).get(), text.data(), text.size(), 0);
        rename(draft.c_str(), path.c_str());
    } catch (const std::system_error&) {
        // `mpianalyze probe` reports the ranks whose answer is missing.
    }
}

}  // namespace

std::optional<RankSet> RankSet::parse(std::string_view text) {
    RankSet set;
    if (support::lower_case(support::trim(text)) == "all") return set;
    for (const std::string& item : support::split_list(text)) {
        const std::size_t dash = item.find('-');
        const auto first = support::parse_number<std::uint32_t>(item.substr(0, dash));
        const auto last = support::parse_number<std::uint32_t>(item.substr(dash + 1));  // all of it, without a dash
        if (!first || !last || *last < *first) return std::nullopt;
        set.ranges_.emplace_back(*first, *last);
    }
    if (set.ranges_.empty()) return std::nullopt;
    return set;
}

std::string RankSet::text() const {
    std::string text;
    for (const auto& [first, last] : ranges_) {
        text += (text.empty() ? "" : ",") + std::to_string(first) + "-" + std::to_string(last);
    }
    return text.empty() ? "all" : text;
}

bool RankSet::contains(std::uint32_t rank) const {
    return ranges_.empty() ||
           std::ranges::any_of(ranges_, [&](const auto& range) { return rank >= range.first && rank <= range.second; });
}

std::optional<std::uint32_t> RankSet::highest() const {
    std::optional<std::uint32_t> highest;
    for (const auto& range : ranges_) highest = std::max(highest.value_or(0), range.second);
    return highest;
}

std::string Answer::text() const {
    std::string text;
    for (const std::string& line : lines) text += "line\t" + support::printable(line) + "\n";
    for (const std::string& error : errors) text += "error\t" + support::printable(error) + "\n";
    for (const Status& probe : probes) {
        text += "probe\t" + support::printable(probe.name) + "\t" + probe.state + "\t" + std::to_string(probe.calls) +
                "\t" + std::to_string(probe.time) + "\n";
    }
    return text;
}

Answer Answer::parse(std::string_view text) {
    Answer answer;
    for (const std::vector<std::string_view>& row : table_of(text)) {
        if (row[0] == "line" && row.size() == 2) answer.lines.emplace_back(row[1]);
        if (row[0] == "error" && row.size() == 2) answer.errors.emplace_back(row[1]);
        if (row[0] == "probe" && row.size() == 5)
            answer.probes.push_back({std::string(row[1]), std::string(row[2]), number_of(row[3]), number_of(row[4])});
    }
    return answer;
}

std::string requests_path(const std::string& journals) {
    return journals + "/" + std::string(file_prefix) + "requests";
}

std::string answers_path(const std::string& journals, std::uint64_t id) {
    return journals + "/" + std::string(file_prefix) + std::to_string(id);
}

void post(const std::string& journals, const Request& request) {
    // The first line break ends whatever a full disk has left of an earlier request, which lacks its last field.
    const std::string line = "\n" + std::string(version) + "\t" + std::to_string(request.id) + "\t" + request.verb +
                             "\t" + request.ranks.text() + "\t" + support::printable(request.pattern) + "\t.\n";
    const std::string path = requests_path(journals);
    const support::Descriptor file = support::open_file(path, O_WRONLY | O_APPEND | careful);
    flock(file.get(), LOCK_EX);  // NFS does not append atomically
    errno = ENOSPC;
    if (write(file.get(), line.data(), line.size()) != static_cast<ssize_t>(line.size()) || fsync(file.get()) != 0) {
        support::throw_errno("cannot write " + path);
    }
}

Inbox::Inbox(std::string journals, std::uint32_t rank) : journals_(std::move(journals)), rank_(rank) {
    open_requests(journals_, file_, O_CREAT);
}

std::vector<Request> Inbox::take() {
    if (file_ == 0) return {};
    std::vector<Request> requests = read_requests(open_requests(journals_, file_), taken_);
    std::erase_if(requests, [&](const Request& request) { return !request.ranks.contains(rank_); });
    return requests;
}

void Inbox::answer(std::uint64_t id, const Answer& answer) const {
    leave_answer(answers_path(journals_, id) + "/" + std::to_string(rank_), answer.text());
}

Relay::Relay(std::string journals, std::string station) : journals_(std::move(journals)), station_(std::move(station)) {
    ino_t local = 0;
    open_requests(station_, local, O_CREAT);
    file_ = open_requests(journals_, identity_, O_CREAT);
}

void Relay::pass_requests(bool anew) {
    constexpr std::size_t most_open = 64;
    if (anew && identity_ != 0) file_ = open_requests(journals_, identity_);
    for (const Request& request : read_requests(file_, taken_)) {
        mkdir(answers_path(station_, request.id).c_str(), 0700);
        if (open_requests_.size() == most_open) open_requests_.erase(open_requests_.begin());
        open_requests_.push_back(request.id);
        try {
            post(station_, request);
        } catch (const std::system_error&) {
            // `mpianalyze probe` reports the ranks whose answer is missing.
        }
    }
}

void Relay::pass_answers() {
    for (const std::uint64_t id : open_requests_) {
        std::error_code error;
        for (std::filesystem::directory_iterator entry(answers_path(station_, id), error), end; !error && entry != end;
             entry.increment(error)) {
            const std::filesystem::path& path = entry->path();
            if (path.has_extension()) continue;
            leave_answer(answers_path(journals_, id) / path.filename(), support::read_if_present(path));
            unlink(path.c_str());
        }
    }
}

void remove_requests(const std::string& journals) {
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator(journals, ignored)) {
        if (entry.path().filename().string().starts_with(file_prefix)) std::filesystem::remove_all(entry, ignored);
    }
}

}  // namespace probes
