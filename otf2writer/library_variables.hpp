// How a trace holds the MPI library's variables (MPI_T). docs/trace-format.md gives the meaning of the names.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace otf2writer {

/// Properties of a rank. All but `device` are lists of words, so that the values of a property can be joined.
namespace names::mpit_property {
inline constexpr std::string_view settings = "MPIRECORD::MPIT_SETTINGS";  // of rank 0: NAME=VALUE
inline constexpr std::string_view offered = "MPIRECORD::MPIT_OFFERED";    // of rank 0: performance variables
inline constexpr std::string_view sampled = "MPIRECORD::MPIT_SAMPLED";    // the metrics that are such variables
inline constexpr std::string_view written = "MPIRECORD::MPIT_WRITTEN";    // NAME=VALUE, by plugins
inline constexpr std::string_view device = "MPIRECORD::MPI_DEVICE";       // of rank 0: how MPICH was built
}  // namespace names::mpit_property

struct NamedValue {
    std::string name;
    std::string value{};

    bool operator==(const NamedValue&) const = default;
};

/// Words with spaces between them. Spaces, control characters, '%' and a name's '=' are written as %XX.
std::string to_words(const std::vector<NamedValue>& list);
/// Takes any text. A word without '=' has an empty value.
std::vector<NamedValue> from_words(std::string_view words);

}  // namespace otf2writer
