// The format of the file in which a recording keeps its names. docs/names.md describes it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "naming/frame.hpp"

namespace naming {

using ModuleKey = std::pair<std::string, std::string>;  // path and build id

/// All that a `Binary` says of an address.
struct NamedAddress {
    std::uint64_t address = 0;
    std::uint64_t function_start = 0;
    std::vector<Frame> frames;

    bool operator==(const NamedAddress&) const = default;
};

struct KeptSource {
    std::string text;
    bool newer_than_binary = false;
};

/// Which modules of the finished trace have been dealt with.
enum class Progress : std::uint8_t { none, users_own, all };

// Each returns one record, which does not depend on any other.
std::string addresses_record(const ModuleKey& module, std::span<const NamedAddress> addresses);
std::string source_record(const std::string& path, const KeptSource& source);
std::string progress_record(Progress progress);

class KeptModule {
public:
    bool contains(std::uint64_t address) const { return entries_.contains(address); }
    std::optional<NamedAddress> find(std::uint64_t address) const;
    /// Whether debugging information was found for it.
    bool has_lines() const { return has_lines_; }

    /// Takes the numbers of a record, after its type. False, with no address added, if they are malformed.
    bool add(std::span<const std::uint64_t> numbers, std::span<const std::string_view> strings);
    /// Takes the addresses that it lacks.
    void add(const KeptModule& other);

private:
    struct Entry {
        std::uint64_t function_start;
        std::size_t first_frame, frame_count;
    };
    struct StoredFrame {
        std::size_t function, file;  // in `strings_`
        std::uint32_t line;
    };

    std::unordered_map<std::uint64_t, Entry> entries_;
    std::vector<StoredFrame> frames_;
    std::vector<std::string> strings_;
    bool has_lines_ = false;
};

struct KeptNames {
    /// The bytes may be anything. The first record that is cut short or damaged ends the file.
    static KeptNames parse(std::string_view bytes);

    std::size_t valid_bytes = 0;  // 0 unless it is a file of this version
    std::uint64_t start = 0;      // of the recording, in nanoseconds since 1970
    bool with_source = false;
    Progress progress = Progress::none;
    std::map<ModuleKey, KeptModule> modules{};
    std::map<std::string, KeptSource> sources{};
};

}  // namespace naming
