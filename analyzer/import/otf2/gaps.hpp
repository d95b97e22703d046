// Reads only the part of a compact recording that --from and --to ask for.
//
// A chunk outside the window becomes a *gap*: of its blocks only the outline is read, to count its messages and
// collectives and to see which regions it leaves open. Operations match by their order, so those whose partner lies in
// a gap are then set aside. If that touches the window, the gaps are in doubt, and the recording is read whole.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "analyzer/import/otf2/subject_reader.hpp"
#include "analyzer/model/settings.hpp"

namespace analyzer {

/// Operations of one rank that match in the order in which they start. A collective has only a communicator.
struct Channel {
    enum Kind : std::uint32_t { send, receive, collective };
    Kind kind;
    std::uint32_t peer;
    std::uint32_t communicator;
    std::uint32_t tag;

    WideKey key() const { return {joined(kind, peer), joined(communicator, tag)}; }
    static Channel of(const WideKey& key);
    auto operator<=>(const Channel&) const = default;
};

/// What a chunk does, by the location's own ids.
struct Outline {
    struct Entered {
        std::uint32_t region;
        std::vector<EventAttribute> attributes;
    };

    std::uint64_t events = 0;
    std::vector<std::uint32_t> left;             // regions that were open before it, the innermost first
    std::vector<Entered> entered;                // regions that are open after it, the outermost first
    FlatMap<WideKey, std::uint64_t> operations;  // by Channel
};

/// Nothing if the chunk has any record that later ones may depend on in another way. Throws DamagedFile.
std::optional<Outline> outline_of(std::span<const std::uint8_t> chunk, const ReadPlan& plan, const EventAtHand& thread);

/// A rank has this part while only a window of it is being read.
struct Gaps final : RankPart {
    struct Gap {
        std::array<std::uint64_t, 3> rows;  // by Channel::Kind, those of the rank that come before it
        FlatMap<WideKey, std::uint64_t> operations{};
    };

    Interval wanted{};  // on the first rank's clock
    Interval window{};  // on this rank's, with a margin
    std::vector<Gap> list;
    std::uint64_t chunks = 0;
    std::uint64_t channels = 0;
    bool in_doubt = false;

    /// `channel` has our ids.
    void add(const Rank& rank, const Channel& channel, std::uint64_t count);
    void retime(const Rank& /*rank*/, const CorrectedTime& /*corrected*/) override {}
};

/// For Gaps::wanted. Nothing if the archive is to be read whole.
std::optional<Interval> wanted_part(const Archive& archive, const Settings& settings);
/// For Gaps::window.
Interval local_window(Interval wanted, std::span<const ClockOffset> offsets);

/// Collective. Sets aside the operations whose partners are in gaps. False if the gaps are in doubt.
bool bridge_gaps(Trace& trace);

}  // namespace analyzer
