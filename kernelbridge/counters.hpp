// The counters that --papi asks for, for one thread.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernelbridge/counter_set.hpp"

namespace kernelbridge {

/// Made, read and destroyed by the thread that it counts. Destroying it on another thread leaks PAPI's event sets.
///
/// The kernel's software events are counted through perf_event, without PAPI. Every other event goes to PAPI first. If
/// PAPI cannot count it, as on a CPU that is newer than libpfm, and it is a generic event, perf_event counts it too.
class Counters {
public:
    /// `events` is a comma-separated list. An event that cannot be counted becomes a warning, and the others still
    /// count.
    explicit Counters(std::string_view events);
    Counters(const Counters&) = delete;
    Counters& operator=(const Counters&) = delete;
    ~Counters();

    const std::vector<CounterInfo>& counters() const { return counters_; }
    const std::vector<std::string>& warnings() const { return warnings_; }

    /// Stores the totals since construction, one for each of `counters()`. Returns false if that failed.
    bool read(std::span<std::int64_t> values);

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
