#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "probes/plan.hpp"

namespace probes {

/// The files whose code this process runs, as of one moment. The program is the first.
class Mappings {
public:
    /// Leaves out the recorder's own libraries. Throws std::system_error.
    Mappings();

    /// Paths that lead to the very files that are mapped, also from another process.
    const std::vector<std::string>& files() const { return files_; }
    /// The libraries that have been replaced since they were loaded, and so can no longer be reached.
    const std::vector<std::string>& replaced() const { return replaced_; }

    /// Zero if that place is not mapped.
    std::uint64_t address_of(const Place& place) const;
    std::optional<Place> place_of(std::uint64_t address) const;

private:
    struct Range {
        std::uint64_t begin, end;
        Place place;
    };

    std::vector<std::string> files_;
    std::vector<std::string> replaced_;
    std::vector<Range> ranges_;
};

}  // namespace probes
