// PAPI counters for one thread.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace kernelbridge {

struct CounterInfo {
    std::string name;  // as the user gave it
    std::string unit;  // "ns", or "#" for a count, unless PAPI knows better
    std::string description;
};

/// Made, read and destroyed by the thread that it counts. Destroying it on another thread leaks its event sets.
///
/// PAPI allows a thread one running event set per component, so the library is loaded privately: a program that
/// uses PAPI itself keeps its own copy to itself.
class Counters {
public:
    /// `events` is a comma-separated list. PAPI is loaded only if it names something.
    /// An event that cannot be counted becomes a warning, and the others still count.
    explicit Counters(std::string_view events);
    Counters(const Counters&) = delete;
    Counters& operator=(const Counters&) = delete;
    ~Counters();

    const std::vector<CounterInfo>& counters() const { return counters_; }
    const std::vector<std::string>& warnings() const { return warnings_; }

    /// Stores the totals since construction, one for each of `counters()`. Returns false if PAPI failed.
    bool read(std::span<std::int64_t> values);

private:
    /// The events of one PAPI component.
    struct EventSet {
        int handle = -1;
        int component = 0;
        std::vector<CounterInfo> counters;
    };

    void add(const std::string& name);

    std::vector<EventSet> sets_;
    std::vector<CounterInfo> counters_;
    std::vector<std::string> warnings_;
    long owner_ = 0;
};

}  // namespace kernelbridge
