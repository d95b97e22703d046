#include "probes/mappings.hpp"

#include <algorithm>
#include <array>
#include <cinttypes>
#include <cstdio>
#include <filesystem>

#include "support/file.hpp"

namespace probes {

Mappings::Mappings() {
    constexpr std::string_view deleted = " (deleted)";
    const std::string program = std::filesystem::read_symlink("/proc/self/exe");
    // If the program's file was replaced during the run, /proc/PID/exe still leads to the one that is mapped.
    files_.push_back(program.ends_with(deleted) ? (std::filesystem::canonical("/proc/self") / "exe").string()
                                                : program);

    const std::string maps = support::read_file("/proc/self/maps");
    for (std::size_t start = 0, end = 0; (end = maps.find('\n', start)) != std::string::npos; start = end + 1) {
        const std::string line = maps.substr(start, end - start);
        const std::size_t slash = line.find('/');
        Range range{};
        std::array<char, 5> rights{};
        if (std::sscanf(line.c_str(), "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64, &range.begin, &range.end, rights.data(),
                        &range.place.offset) != 4 ||
            rights[2] != 'x' || rights[3] != 'p' || slash == std::string::npos) {
            continue;
        }
        const std::string path = line.substr(slash);
        if (path != program) {
            if (path.substr(path.rfind('/')).starts_with("/libmpirecord") || path.starts_with("/memfd:")) continue;
            if (path.ends_with(deleted)) {
                replaced_.push_back(path.substr(0, path.size() - deleted.size()));
                continue;
            }
            range.place.file = std::find(files_.begin(), files_.end(), path) - files_.begin();
            if (range.place.file == files_.size()) files_.push_back(path);
        }
        ranges_.push_back(range);
    }
}

std::uint64_t Mappings::address_of(const Place& place) const {
    for (const Range& range : ranges_) {
        const std::uint64_t into = place.offset - range.place.offset;
        if (place.file == range.place.file && into < range.end - range.begin) return range.begin + into;
    }
    return 0;
}

std::optional<Place> Mappings::place_of(std::uint64_t address) const {
    for (const Range& range : ranges_) {
        if (address >= range.begin && address < range.end)
            return Place{range.place.file, range.place.offset + (address - range.begin)};
    }
    return std::nullopt;
}

}  // namespace probes
