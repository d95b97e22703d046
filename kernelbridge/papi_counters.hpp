// Counting through PAPI.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "kernelbridge/counter_set.hpp"

namespace kernelbridge {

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

}  // namespace kernelbridge
