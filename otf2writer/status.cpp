#include "otf2writer/status.hpp"

#include <algorithm>
#include <charconv>

#include "otf2writer/archive.hpp"
#include "support/text.hpp"

namespace otf2writer {
namespace {

constexpr std::string_view heading = "mpirecord status ";
constexpr std::uint32_t version = 1;
constexpr std::string_view last_key = "\nend ";

/// In the order of the file.
constexpr std::array amounts{&Activity::length,           &Activity::in_mpi,        &Activity::preempted,
                             &Activity::preempted_in_mpi, &Activity::asleep,        &Activity::calls,
                             &Activity::failed_polls,     &Activity::sent,          &Activity::sent_bytes,
                             &Activity::received,         &Activity::received_bytes};

template <class... Values>
void add_line(std::string& text, std::string_view key, const Values&... values) {
    const auto add = [&]<class Value>(const Value& value) {
        if constexpr (std::is_same_v<Value, std::string>) {
            text.append(" ").append(support::printable(value));
        } else if constexpr (std::is_same_v<Value, Activity>) {
            for (const auto amount : amounts) text.append(" ").append(std::to_string(value.*amount));
        } else {
            text.append(" ").append(std::to_string(static_cast<std::uint64_t>(value)));
        }
    };
    text.append("\n").append(key);
    (add(values), ...);
}

std::string_view take_until(std::string_view& text, char separator) {
    const std::string_view taken = text.substr(0, text.find(separator));
    text.remove_prefix(std::min(text.size(), taken.size() + 1));
    return taken;
}

/// Text takes the rest of the line. A number that is missing is 0.
template <class... Values>
void take(std::string_view& line, Values&... values) {
    const auto take_one = [&]<class Value>(Value& value) {
        if constexpr (std::is_same_v<Value, std::string>) {
            value = line;
        } else if constexpr (std::is_same_v<Value, Activity>) {
            for (const auto amount : amounts) take(line, value.*amount);
        } else {
            const std::string_view word = take_until(line, ' ');
            std::uint64_t number = 0;
            std::from_chars(word.data(), word.data() + word.size(), number);
            value = static_cast<Value>(number);
        }
    };
    (take_one(values), ...);
}

/// Calls `line(key, members...)` for the lines that occur once.
template <class SomeStatus, class Line>
void each_single_line(SomeStatus& status, Line line) {
    line("rank", status.rank, status.ranks);
    line("sequence", status.sequence, status.interval);
    line("state", status.ending, status.recording, status.sees_switches, status.threads_outside);
    line("program", status.program);
    line("host", status.host);
    line("boot", status.boot_id);
    line("total", status.total);
    line("recent", status.recent);
    line("doing", status.doing, status.doing_for, status.idle_for, status.site, status.call);
}

/// The lines between the heading and the end.
std::string_view checked_lines(std::string_view bytes) {
    if (!bytes.starts_with(heading)) throw TornStatus("its status is damaged");
    std::string_view rest = bytes.substr(heading.size());
    std::string_view first = take_until(rest, '\n');
    std::uint32_t found = 0;
    take(first, found);
    if (found > version) throw std::runtime_error("its status is from a later version of mpirecord");

    const std::size_t end = bytes.find(last_key);
    if (end == std::string_view::npos) throw TornStatus("its status is cut short");
    rest = bytes.substr(end + last_key.size());
    std::uint64_t sum = 0;
    take(rest, sum);
    if (sum != checksum(bytes.data(), end)) throw TornStatus("its status is damaged");
    rest = bytes.substr(0, end);
    take_until(rest, '\n');
    return rest;
}

}  // namespace

Activity& Activity::operator+=(const Activity& other) {
    for (const auto amount : amounts) this->*amount += other.*amount;
    return *this;
}

Activity Activity::since(const Activity& earlier) const {
    Activity change;
    for (const auto amount : amounts) change.*amount = this->*amount - std::min(this->*amount, earlier.*amount);
    return change;
}

std::string format_status(const Status& status) {
    std::string text = std::string(heading) + std::to_string(version);
    each_single_line(status, [&](std::string_view key, const auto&... values) { add_line(text, key, values...); });
    for (const Awaited& one : status.awaited) add_line(text, "awaits", one.kind, one.communicator, one.peer, one.tag);
    for (const Status::Function& one : status.functions) add_line(text, "function", one.count, one.time, one.name);
    const std::uint64_t sum = checksum(text.data(), text.size());
    return text.append(last_key).append(std::to_string(sum)).append("\n");
}

Status parse_status(std::string_view bytes) {
    Status status;
    for (std::string_view lines = checked_lines(bytes); !lines.empty();) {
        std::string_view line = take_until(lines, '\n');
        const std::string_view key = take_until(line, ' ');
        if (key == "function") {
            Status::Function& one = status.functions.emplace_back();
            take(line, one.count, one.time, one.name);
        } else if (key == "awaits") {
            Awaited& one = status.awaited.emplace_back();
            take(line, one.kind, one.communicator, one.peer, one.tag);
        } else {
            each_single_line(status, [&](std::string_view known, auto&... values) {
                if (known == key) take(line, values...);
            });
        }
    }
    if (status.rank >= status.ranks || status.ranks > max_ranks || status.ending > Ending::finalized ||
        status.recording > Status::Recording::stopped || status.doing > Status::Doing::polling) {
        throw std::runtime_error("its status has values that cannot be");
    }
    return status;
}

}  // namespace otf2writer
