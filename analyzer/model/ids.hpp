// Time, and the dense numbers that stand for things in a trace. None of them is an OTF2 id.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

namespace analyzer {

/// Nanoseconds.
using Time = std::int64_t;
using Duration = std::int64_t;

inline constexpr Time earliest_time = std::numeric_limits<Time>::min();
inline constexpr Time latest_time = std::numeric_limits<Time>::max();

inline double seconds(Duration duration) {
    return static_cast<double>(duration) / 1e9;
}

/// `value * numerator / denominator`, rounded towards zero, without overflow in between.
inline std::int64_t scaled(std::int64_t value, std::int64_t numerator, std::int64_t denominator) {
    return static_cast<std::int64_t>(static_cast<__int128>(value) * numerator / denominator);
}

struct Interval {
    Time begin = 0;
    Time end = 0;

    Duration length() const { return end - begin; }
    bool empty() const { return end <= begin; }
    /// Both ends count as inside.
    bool contains(Time time) const { return begin <= time && time <= end; }
    /// Of length zero if the two do not meet.
    Interval within(Interval other) const {
        const Time first = std::max(begin, other.begin);
        return {first, std::max(first, std::min(end, other.end))};
    }
    bool operator==(const Interval&) const = default;
};

enum class RankId : std::uint32_t {};    // in MPI_COMM_WORLD
enum class ThreadId : std::uint32_t {};  // over all ranks; those of one rank are consecutive
enum class StringId : std::uint32_t {};
enum class RegionId : std::uint32_t {};
enum class GroupId : std::uint32_t {};
enum class CommId : std::uint32_t {};
enum class CounterId : std::uint32_t {};
enum class TriggerId : std::uint32_t {};
enum class ParameterId : std::uint32_t {};
enum class AttributeId : std::uint32_t {};
enum class PathId : std::uint32_t {};  // a call path, over all ranks
enum class NodeId : std::uint32_t {};  // a call path, among those of one thread

template <class Id>
inline constexpr Id none = static_cast<Id>(std::numeric_limits<std::uint32_t>::max());

template <class Id>
constexpr std::uint32_t number(Id id) {
    return static_cast<std::uint32_t>(id);
}

/// A vector that only its own kind of id can index.
template <class Id, class T>
class Table : public std::vector<T> {
public:
    using std::vector<T>::vector;

    T& operator[](Id id) { return this->data()[number(id)]; }
    const T& operator[](Id id) const { return this->data()[number(id)]; }

    Id next_id() const { return static_cast<Id>(this->size()); }
    Id add(T item) {
        this->push_back(std::move(item));
        return static_cast<Id>(this->size() - 1);
    }
};

}  // namespace analyzer
