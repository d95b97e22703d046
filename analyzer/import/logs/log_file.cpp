#include "analyzer/import/logs/log_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <ctime>

#include "analyzer/base/text/wording.hpp"
#include "analyzer/import/logs/line_splitter.hpp"
#include "analyzer/import/logs/stamps.hpp"
#include "support/file.hpp"

namespace analyzer {
namespace {

constexpr AnomalyKind log_zone{"log_zone", Severity::note, "A log's time stamps name no time zone."};
constexpr AnomalyKind log_year{"log_year", Severity::note, "A log's time stamps have no year."};
constexpr AnomalyKind log_coarse{"log_coarse", Severity::note, "A log's time stamps are coarse for a run this short."};
constexpr AnomalyKind log_left_out{"log_left_out", Severity::note, "Lines of a log are left out."};
constexpr AnomalyKind log_elsewhere{"log_elsewhere", Severity::warning, "No line of a log falls in the run."};

/// A file without a stamp in so many bytes is no log.
constexpr std::uint64_t most_bytes_before_stamp = 16 << 20;
/// Stamps are coarse if the run has fewer different ones than this.
constexpr int stamps_in_a_run = 100;

/// How far this machine's zone is ahead of UTC then.
Duration local_offset(Time utc) {
    const std::time_t whole_seconds = utc / one_second;
    std::tm fields{};
    return localtime_r(&whole_seconds, &fields) != nullptr ? fields.tm_gmtoff * one_second : 0;
}

std::string zone_text(Duration offset) {
    const Duration minutes = std::abs(offset) / (60 * one_second);
    return offset == 0 ? "UTC" : fmt::format("UTC{}{:02}:{:02}", offset < 0 ? '-' : '+', minutes / 60, minutes % 60);
}

std::string date_text(Time utc, const char* format = "%Y-%m-%d %H:%M:%S") {
    const std::time_t whole_seconds = utc / one_second;
    std::tm fields{};
    std::array<char, 64> text{};
    gmtime_r(&whole_seconds, &fields);
    return {text.data(), std::strftime(text.data(), text.size(), format, &fields)};
}

/// The lines that fall in the run if stamps without a zone are read in one way.
struct LogReading {
    Interval current{};  // in UTC: when the last stamp may have been made
    Column<LogLine> lines;
    std::uint64_t without_zone = 0;
};

/// Stamps without a zone are read both as local time and as UTC. Local time wins unless it misses the run.
class StampedLines {
public:
    StampedLines(std::string name, std::uint16_t source, const LoggedRun& run, LogLines& log)
        : name_(std::move(name)),
          source_(source),
          utc_offset_(run.utc_offset),
          run_{run.extent.begin + run.utc_offset, run.extent.end + run.utc_offset},
          zones_{local_offset(run_.begin), local_offset(run_.end)},
          log_(log) {}

    bool has_stamps() const { return last_.has_value(); }

    /// A line without a stamp continues the one before it.
    void add(std::string_view text) {
        const std::optional<Stamp> stamp = find_stamp(text);
        const Time time = stamp ? stamp->clock_time(run_.begin) : 0;
        const bool is_near = time > run_.begin - one_day && time < run_.end + one_day;
        if (stamp && (stamp->is_certain || !has_certain_stamps_ || is_near)) {
            follow(*stamp, time);
            text = stamp->text;
        }
        if (text.empty()) return;
        ++(last_ ? stamped_ : before_first_stamp_);
        std::optional<LogLine> line;
        for (LogReading* reading : {&local_, &utc_}) {
            const Interval when = reading->current;
            if (!last_ || when.end <= run_.begin || when.begin > run_.end) continue;
            if (!line) line = log_.with_text({0, 0, 0, none<RankId>, 0, source_}, text);
            line->time = line->end = std::max(when.begin, run_.begin) - utc_offset_;
            reading->lines.push_back(*line);
            reading->without_zone += last_->zone ? 0 : 1;
            coarsest_ = std::max(coarsest_, last_->resolution);
        }
    }

    void finish(Anomalies& anomalies) {
        const bool is_utc = local_.without_zone == 0 && utc_.without_zone > 0;
        const LogReading& chosen = is_utc ? utc_ : local_;
        for (const LogLine& line : chosen.lines) log_.lines.push_back(line);
        const auto tell = [&](const AnomalyKind& kind, const std::string& sentence) {
            anomalies.add(kind, 1, sentence);
        };
        if (lacks_zone_) tell(log_zone, zone_sentence(is_utc));
        if (lacks_year_)
            tell(log_year, fmt::format("Those of {} are taken to be nearest to the run, which began in {}.", name_,
                                       date_text(run_.begin + zones_[0], "%Y")));
        if (chosen.lines.empty())
            return tell(log_elsewhere, fmt::format("The stamps of {} go from {} to {} UTC, and the run from {} to {}.",
                                                   name_, date_text(span_.begin), date_text(span_.end),
                                                   date_text(run_.begin), date_text(run_.end)));
        if (coarsest_ > run_.length() / stamps_in_a_run)
            tell(log_coarse, fmt::format("A line of {} may have been written up to {} later than it is shown.", name_,
                                         time_text(seconds(coarsest_))));
        if (const std::uint64_t outside = stamped_ - chosen.lines.size(); outside > 0)
            tell(log_left_out,
                 fmt::format("{} has {} from before or after the run.", name_, count_text(outside, "line")));
        if (before_first_stamp_ > 0)
            tell(log_left_out,
                 fmt::format("{} has {} before its first time stamp.", name_, count_text(before_first_stamp_, "line")));
    }

private:
    void follow(const Stamp& stamp, Time time) {
        const Time local = stamp.zone ? time - *stamp.zone : from_local(time);
        const Time utc = time - stamp.zone.value_or(0);
        span_ = last_ ? span_.hull({local, local}) : Interval{local, local};
        local_.current = {local, local + stamp.resolution};
        utc_.current = {utc, utc + stamp.resolution};
        last_ = stamp;
        has_certain_stamps_ |= stamp.is_certain;
        lacks_zone_ |= !stamp.zone;
        lacks_year_ |= !stamp.year;
    }

    /// If the clocks are put back during the run, an hour comes twice. The order of the lines tells which it is.
    Time from_local(Time time) const {
        const Time before = time - zones_[0], after = time - zones_[1];
        if (before == after || local_offset(after) != zones_[1]) return before;
        if (local_offset(before) != zones_[0]) return after;
        constexpr Duration most_out_of_order = 60 * one_second;
        return last_ && before < local_.current.begin - most_out_of_order ? after : before;
    }

    std::string zone_sentence(bool is_utc) const {
        if (is_utc)
            return fmt::format("Those of {} are taken as UTC, since in this machine's zone, {}, none falls in the run.",
                               name_, zone_text(zones_[0]));
        return fmt::format("Those of {} are taken in this machine's, {}{}. Set TZ if they are in another.", name_,
                           zone_text(zones_[0]), zones_[0] == zones_[1] ? "" : " and then " + zone_text(zones_[1]));
    }

    std::string name_;
    std::uint16_t source_;
    Duration utc_offset_;
    Interval run_;                   // in UTC
    std::array<Duration, 2> zones_;  // the local one at its begin and its end
    LogLines& log_;

    std::optional<Stamp> last_;
    LogReading local_, utc_;
    Interval span_;
    Duration coarsest_ = 0;
    std::uint64_t stamped_ = 0, before_first_stamp_ = 0;
    bool has_certain_stamps_ = false, lacks_zone_ = false, lacks_year_ = false;
};

}  // namespace

void read_log(const ReadBytes& read, const std::string& name, std::uint16_t source, const LoggedRun& run, LogLines& log,
              Anomalies& anomalies) {
    tzset();
    StampedLines lines(name, source, run, log);
    LineSplitter splitter;
    const auto take = [&](std::string_view line) { lines.add(line); };
    std::vector<char> buffer(store::block_size);
    std::uint64_t total = 0;
    while (lines.has_stamps() || total < most_bytes_before_stamp) {
        const std::size_t size = read(buffer);
        if (size == 0) break;
        total += size;
        for (const char byte : std::span(buffer).first(size)) splitter.add(byte, take);
    }
    splitter.add('\n', take);
    if (total == 0) return anomalies.add(log_elsewhere, 1, name + " is empty.");
    if (!lines.has_stamps())
        throw std::runtime_error(fmt::format(
            "{} has no time stamps like 2026-03-09T14:05:09Z, Mar  9 14:05:09 or 1773065109.25{}. For a compressed "
            "log, "
            "use --log <(zcat FILE); for what a program prints, record with mpirecord --log.",
            name, total < most_bytes_before_stamp ? "" : " in its first " + size_text(most_bytes_before_stamp)));
    lines.finish(anomalies);
    anomalies.add(long_log_lines, splitter.cut_lines());
}

void read_log_file(const std::string& path, std::uint16_t source, const LoggedRun& run, LogLines& log,
                   Anomalies& anomalies) {
    const support::Descriptor file = support::open_file(path, O_RDONLY);
    const auto read = [&](std::span<char> buffer) {
        const ssize_t size = TEMP_FAILURE_RETRY(::read(file.get(), buffer.data(), buffer.size()));
        if (size < 0) support::throw_errno("cannot read " + path);
        return static_cast<std::size_t>(size);
    };
    read_log(read, path, source, run, log, anomalies);
}

}  // namespace analyzer
