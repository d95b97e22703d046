// What events refer to. A rank numbers its own definitions as they first appear; `Catalog` unifies them.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace otf2writer {

/// Journals store these values: add new kinds at the end.
// clang-format off
enum class Kind : std::uint8_t {
    //                references                       numbers
    string,        //
    attribute,     // name                             OTF2_Type
    parameter,     // name                             OTF2_ParameterType
    region,        // name, description, source file   OTF2_RegionRole, OTF2_Paradigm, its first line if known
    metric,        // name, description, unit          OTF2_MetricType, OTF2_MetricMode, OTF2_Type
    group,         //                                  world ranks; the group of MPI_COMM_SELF has a text instead
    communicator,  // name, group, other group, parent what tells it from others with the same references
    window,        // communicator                     the same
    file,          // name
    io_handle,     // file, communicator               the same
    rank,          // host, boot id                    rank, number of ranks, clock time, UTC at that time
    property,      // name, value                      rank, and the thread if it is a location's
    clock_offset,  //                                  rank, time, what to add for rank 0's clock
    location,      //                                  rank, thread, events, first time, last time
    team_member,   // communicator                     position in the team, rank, thread
    context,       // region, caller, code address     the line, for an interpreted frame, which has no code address
};
// clang-format on
inline constexpr std::size_t kind_count = static_cast<std::size_t>(Kind::context) + 1;

template <class T>
struct PerKind : std::array<T, kind_count> {
    T& operator[](Kind kind) { return this->at(static_cast<std::size_t>(kind)); }
    const T& operator[](Kind kind) const { return this->at(static_cast<std::size_t>(kind)); }
};

/// The kind of definition that a letter of a record's layout names.
std::optional<Kind> kind_of_field(char letter);

/// Definitions with equal contents are the same one, on whichever ranks they were made.
struct Definition {
    Kind kind = Kind::string;
    std::vector<std::uint32_t> references{};  // ids of earlier definitions, or `no_id`
    std::vector<std::uint64_t> numbers{};
    std::string text{};  // of a string
};

/// The kinds that a definition of `kind` refers to.
std::vector<Kind> reference_kinds(Kind kind);

/// Appends the definition with its length and a checksum.
void serialize(const Definition& definition, std::string& bytes);

/// Takes one definition off the front of `bytes`; nothing if it is cut short, damaged or malformed.
std::optional<Definition> deserialize(std::string_view& bytes);

/// Journals, definition logs and statuses store it, so it cannot give way to a library's.
std::uint64_t checksum(const void* data, std::size_t size);

/// The ids that `standard_definitions` have when they come first, as they do on every rank.
namespace standard {
enum Attribute : std::uint32_t { call_site, call_count, call_time, unfinished, peer, tag, communicator, call_stack };
enum Parameter : std::uint32_t { awaits, probed };
inline constexpr std::uint32_t awaited_words = 0;  // three strings, in the order of Awaited::Kind
}  // namespace standard

std::vector<Definition> standard_definitions();

}  // namespace otf2writer
