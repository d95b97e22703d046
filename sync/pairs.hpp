// What is kept of the messages between clocks.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "sync/time_map.hpp"

namespace clocksync {

/// Readings of two clocks, of which `sent` was truly not taken after `received`.
struct Pair {
    Time sent = 0;
    Time received = 0;
    bool operator<(const Pair& other) const {
        return sent != other.sent ? sent < other.sent : received < other.received;
    }
};

/// A summary of the pairs from one clock to another.
///
/// Only the lower convex hull of the points (sent, received) can touch a straight line that passes below them all.
/// So that drift may change, the hull is kept for each of a limited number of windows of the sender's time. Windows
/// are aligned powers of two, which double as the traffic grows longer, and the sums for the regression are whole
/// numbers. So the summary depends on the set of pairs alone, not on their order or on how they were merged.
class Traffic {
public:
    static constexpr int default_windows = 256;

    explicit Traffic(int windows = default_windows) : windows_(windows) {}

    void add(Pair pair);
    void merge(const Traffic& other);

    std::uint64_t count() const { return count_; }
    /// The corners of the windows' hulls, in order of sending.
    std::vector<Pair> corners() const;
    /// Two points of the least-squares line, one standard deviation before and after the mean time of sending.
    std::array<Pair, 2> regression() const;

private:
    friend class PairSet;
    __extension__ using Sum = unsigned __int128;

    void cover(Time first, Time last);
    void compact_if_grown();

    std::vector<Pair> points_;  // the corners, and some pairs that may yet turn out not to be
    std::size_t compacted_size_ = 0;
    std::uint64_t count_ = 0;
    Time first_ = time_limit;
    Time last_ = -time_limit;
    int windows_;  // at least 2
    int window_bits_ = 0;
    // Of x = sent and y = received - sent: x, y, xx and xy. They wrap around; taken about a nearby origin they fit.
    std::array<Sum, 4> sums_{};
};

/// The traffic in each direction between any number of clocks.
class PairSet {
public:
    struct Entry {
        ClockId from = 0;
        ClockId to = 0;
        const Traffic* traffic = nullptr;
    };

    PairSet() = default;
    /// Fewer windows take less memory and allow fewer pieces. Sets that are merged must have the same number.
    explicit PairSet(int windows) : windows_(windows) {}
    int windows() const { return windows_; }

    /// The reference stays valid while the set lives.
    Traffic& between(ClockId from, ClockId to) {
        return traffic_.try_emplace(std::uint64_t{from} << 32 | to, windows_).first->second;
    }
    void add(ClockId from, ClockId to, Pair pair) { between(from, to).add(pair); }
    void merge(const PairSet& other);
    /// Counts pairs that are not kept.
    void leave_out(std::uint64_t pairs) { left_out_ += pairs; }
    std::uint64_t left_out() const { return left_out_; }
    /// Merges pairs that were left out before, and so have been counted already.
    void restore(const PairSet& other);

    /// Null if there is no such pair.
    const Traffic* find(ClockId from, ClockId to) const;
    /// The directions that have pairs, in order of sender and then receiver.
    std::vector<Entry> entries() const;
    /// With those that were left out.
    std::uint64_t count() const;

    /// Bytes for another process of the same program. Equal sets of pairs give equal bytes.
    std::string serialize() const;
    /// Throws std::invalid_argument if the bytes are cut short.
    static PairSet deserialize(std::string_view bytes);

private:
    int windows_ = Traffic::default_windows;
    std::uint64_t left_out_ = 0;
    std::unordered_map<std::uint64_t, Traffic> traffic_;
};

}  // namespace clocksync
