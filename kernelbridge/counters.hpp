// The counters that --papi asks for, for one thread.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <memory>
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

/// Counters of the calling thread that start together and are read in one step, through PAPI or perf_event.
class CounterSet {
public:
    CounterSet() = default;
    CounterSet(const CounterSet&) = delete;
    CounterSet& operator=(const CounterSet&) = delete;
    virtual ~CounterSet() = default;

    /// Returns why that failed, or nothing.
    virtual std::string start() = 0;
    /// Stores the total since the start for each of `counters`.
    virtual bool read(std::int64_t* values) = 0;

    std::vector<CounterInfo> counters;
    bool is_estimated = false;  // its events have had to take turns on the CPU's counters
};

/// The calling thread's event sets, one for each component of PAPI. It must be destroyed by the same thread.
///
/// PAPI allows a thread one running event set per component, so the recorder loads a copy of the library for itself,
/// and a program that uses PAPI keeps its own state.
class PapiCounters {
public:
    /// Loads PAPI, if no thread has yet.
    PapiCounters();
    PapiCounters(const PapiCounters&) = delete;
    PapiCounters& operator=(const PapiCounters&) = delete;
    ~PapiCounters();

    /// Returns why the event cannot be counted, or nothing.
    std::string add(const std::string& name);

    std::vector<CounterSet*> sets() const;

private:
    class EventSet;

    std::string problem_;
    std::map<int, std::unique_ptr<EventSet>> sets_;  // by component
};

/// Made, read and destroyed by the thread that it counts. Destroying it on another thread leaks PAPI's event sets.
///
/// The kernel's software events are counted through perf_event, without PAPI. Every other event goes to PAPI first. If
/// PAPI cannot count it, as on a CPU that is newer than libpfm, and it is a generic event, perf_event counts it too.
class Counters {
public:
    /// `events` is a comma-separated list. An event that cannot be counted becomes a warning, and the others still
    /// count.
    explicit Counters(std::string_view events);
    ~Counters();

    const std::vector<CounterInfo>& counters() const { return counters_; }
    const std::vector<std::string>& warnings() const { return warnings_; }

    /// Stores the totals since construction, one for each of `counters()`. Returns false if that failed.
    bool read(std::span<std::int64_t> values);

    /// Whether some of the totals so far are scaled up from a part of the time.
    bool has_estimates() const;

    /// Whether `read` calls PAPI, which takes several KiB of stack. Otherwise it takes less than 300 bytes.
    bool reads_through_papi() const { return reads_through_papi_; }

private:
    struct Sources;

    std::unique_ptr<Sources> sources_;
    std::vector<CounterSet*> running_;
    std::vector<CounterInfo> counters_;
    std::vector<std::string> warnings_;
    bool reads_through_papi_ = false;
    pid_t owner_ = 0;
};

}  // namespace kernelbridge
