#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "probes/plan.hpp"

namespace probes {

using ProbeId = std::uint32_t;
using Counts = std::array<std::uint64_t, 4>;

/// A thread's state as it ran into a trap.
struct Hit {
    std::uint64_t time = 0;
    std::uint64_t stack = 0;  // the pointer
    std::uint64_t top = 0;    // the word that it points to
    std::uint64_t flags = 0;
    std::optional<Counts> counts = {};
};

/// Turns one thread's hits into calls.
///
/// A call is known by the stack pointer at its entry, and is over at the first hit with a higher one. So it needs no
/// exit of its own: neither recursion, exceptions, longjmp, nor a probe that begins in the middle of a call confuse it.
class Calls {
public:
    /// Deeper calls are counted and timed, and have no region.
    static constexpr std::size_t deepest_region = 24;

    struct Note {
        enum Kind : std::uint8_t {
            called,
            entered,  // a region
            left,
            spent,  // `value` nanoseconds up to now in the function, and not in a recursive call of it
            cut,    // the call ends at a tail jump, because no trap waits at `value`, where it will return to
        };
        Kind kind;
        ProbeId probe;
        std::uint64_t time;
        std::uint64_t value = 0;
        std::optional<Counts> counts = {};  // of the whole call, with its last `spent`
    };
    using Notes = std::vector<Note>;

    /// Declares that this probe has a trap after that return address, so a tail call that returns there is seen to end.
    void expect_return(ProbeId probe, std::uint64_t address) { returns_.emplace(probe, address); }

    void add(ProbeId probe, bool timed, const Site& site, const Hit& hit, Notes& notes);

    /// Accounts for the time of long calls so far, which a kill would otherwise lose.
    void catch_up(std::uint64_t time, Notes& notes);
    /// Ends the probe's open calls.
    void forget(ProbeId probe, std::uint64_t time, Notes& notes);

private:
    struct Frame {
        ProbeId probe;
        std::uint64_t stack;
        std::uint64_t since;
        std::optional<Counts> counts;
        bool has_region;
        bool outermost;
        bool in_tail = false;
    };

    void enter(ProbeId probe, bool timed, std::uint64_t stack, const Hit& hit, Notes& notes);
    void jump_away(ProbeId probe, const Hit& hit, Notes& notes);
    void close_below(std::uint64_t stack, const Hit& hit, Notes& notes);
    void close(const Frame& frame, const Hit& hit, Notes& notes);

    std::vector<Frame> frames_;  // the innermost is last
    std::map<ProbeId, std::size_t> open_;
    std::set<std::pair<ProbeId, std::uint64_t>> returns_;
    std::optional<ProbeId> repeating_;
};

/// A token bucket that limits the rate of a thread's traps, and finds the probe that exceeds it.
class TrapBudget {
public:
    /// A trap takes 1.5 to 5.5 µs, so the default rate costs up to a tenth of the time, and a full burst a second.
    static constexpr double burst_seconds = 12;

    /// Traps a second; 0 for no limit.
    explicit TrapBudget(double rate) : rate_(rate), left_(rate * burst_seconds) {}

    /// Takes `traps` from the bucket. If that empties it, returns the probe that has taken the most.
    std::optional<ProbeId> spend(ProbeId probe, std::uint64_t time, std::uint64_t traps = 1);

private:
    double rate_;
    double left_;
    std::uint64_t time_ = 0;
    std::map<ProbeId, std::uint64_t> spent_;  // since the bucket was last full
    std::set<ProbeId> named_;                 // already returned by `spend`, and being removed
};

}  // namespace probes
