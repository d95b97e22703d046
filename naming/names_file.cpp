#include "naming/names_file.hpp"

#include <algorithm>

#include "otf2writer/definitions.hpp"
#include "otf2writer/kept_names.hpp"

namespace naming {
namespace {

using otf2writer::Definition;
using otf2writer::NamesRecord;

constexpr std::size_t numbers_per_address = 3;  // the address, its function's start and the count of frames
constexpr std::size_t numbers_per_frame = 3;    // function, file and line

Definition record_of(NamesRecord type) {
    return {.numbers = {static_cast<std::uint64_t>(type)}};
}

std::string bytes_of(const Definition& record) {
    std::string bytes;
    serialize(record, bytes);
    return bytes;
}

/// Each ends with a null character.
std::vector<std::string_view> strings_in(std::string_view text) {
    std::vector<std::string_view> strings;
    for (std::size_t end = 0; (end = text.find('\0')) != std::string_view::npos; text.remove_prefix(end + 1))
        strings.push_back(text.substr(0, end));
    return strings;
}

bool take_record(const Definition& record, KeptNames& names) {
    if (record.numbers.empty() || record.numbers[0] > UINT8_MAX) return false;
    const auto numbers = std::span(record.numbers).subspan(1);
    switch (static_cast<NamesRecord>(record.numbers[0])) {
    case NamesRecord::start:
        if (numbers.size() < 2) return false;
        names.start = numbers[0];
        names.with_source = numbers[1] != 0;
        return true;
    case NamesRecord::addresses: {
        const std::vector<std::string_view> strings = strings_in(record.text);
        return strings.size() >= 2 && names.modules[ModuleKey(strings[0], strings[1])].add(numbers, strings);
    }
    case NamesRecord::source: {
        const std::size_t end = record.text.find('\0');
        if (numbers.empty() || end == std::string::npos) return false;
        names.sources[record.text.substr(0, end)] = {record.text.substr(end + 1), numbers[0] != 0};
        return true;
    }
    case NamesRecord::progress:
        if (numbers.empty() || numbers[0] > static_cast<std::uint64_t>(Progress::all)) return false;
        names.progress = static_cast<Progress>(numbers[0]);
        return true;
    }
    return true;  // a later release may add types
}

}  // namespace

std::string addresses_record(const ModuleKey& module, std::span<const NamedAddress> addresses) {
    Definition record = record_of(NamesRecord::addresses);
    record.text = module.first + '\0' + module.second + '\0';
    std::unordered_map<std::string_view, std::uint64_t> ids;
    const auto id_of = [&](const std::string& text) {
        const auto [place, is_new] = ids.try_emplace(text, ids.size() + 2);
        if (is_new) record.text.append(text).push_back('\0');
        return place->second;
    };
    for (const NamedAddress& named : addresses) {
        record.numbers.insert(record.numbers.end(), {named.address, named.function_start, named.frames.size()});
        for (const Frame& frame : named.frames)
            record.numbers.insert(record.numbers.end(), {id_of(frame.function), id_of(frame.file), frame.line});
    }
    return bytes_of(record);
}

std::string source_record(const std::string& path, const KeptSource& source) {
    Definition record = record_of(NamesRecord::source);
    record.numbers.push_back(source.newer_than_binary);
    record.text = path + '\0' + source.text;
    return bytes_of(record);
}

std::string progress_record(Progress progress) {
    Definition record = record_of(NamesRecord::progress);
    record.numbers.push_back(static_cast<std::uint64_t>(progress));
    return bytes_of(record);
}

bool KeptModule::add(std::span<const std::uint64_t> numbers, std::span<const std::string_view> strings) {
    std::vector<std::pair<std::uint64_t, Entry>> entries;
    bool has_lines = false;
    while (!numbers.empty()) {
        if (numbers.size() < numbers_per_address) return false;
        const std::uint64_t count = numbers[2];
        entries.push_back({numbers[0], {numbers[1], frames_.size(), count}});
        numbers = numbers.subspan(numbers_per_address);
        if (count == 0 || count > numbers.size() / numbers_per_frame) return false;
        for (std::uint64_t at = 0; at < count; ++at, numbers = numbers.subspan(numbers_per_frame)) {
            if (numbers[0] >= strings.size() || numbers[1] >= strings.size() || numbers[2] > UINT32_MAX) return false;
            frames_.push_back(
                {strings_.size() + numbers[0], strings_.size() + numbers[1], static_cast<std::uint32_t>(numbers[2])});
            has_lines |= !strings[numbers[1]].empty();
        }
    }
    strings_.insert(strings_.end(), strings.begin(), strings.end());
    entries_.insert(entries.begin(), entries.end());
    has_lines_ |= has_lines;
    return true;
}

std::optional<NamedAddress> KeptModule::find(std::uint64_t address) const {
    const auto found = entries_.find(address);
    if (found == entries_.end()) return std::nullopt;
    const Entry& entry = found->second;
    NamedAddress named{address, entry.function_start, {}};
    named.frames.reserve(entry.frame_count);
    for (const StoredFrame& frame : std::span(frames_).subspan(entry.first_frame, entry.frame_count))
        named.frames.push_back({strings_[frame.function], strings_[frame.file], frame.line});
    return named;
}

void KeptModule::add(const KeptModule& other) {
    for (const auto& [address, entry] : other.entries_)
        entries_.try_emplace(address,
                             Entry{entry.function_start, frames_.size() + entry.first_frame, entry.frame_count});
    for (const StoredFrame& frame : other.frames_)
        frames_.push_back({strings_.size() + frame.function, strings_.size() + frame.file, frame.line});
    strings_.insert(strings_.end(), other.strings_.begin(), other.strings_.end());
    has_lines_ = has_lines_ || other.has_lines_;
}

KeptNames KeptNames::parse(std::string_view bytes) {
    KeptNames names;
    if (!bytes.starts_with(otf2writer::names_heading)) return names;
    std::string_view rest = bytes.substr(otf2writer::names_heading.size());
    for (std::optional<Definition> record; (record = otf2writer::deserialize(rest)) && take_record(*record, names);)
        names.valid_bytes = bytes.size() - rest.size();
    return names;
}

}  // namespace naming
