#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "pmpi/probing/probe_feed.hpp"
#include "probes/mappings.hpp"
#include "probes/requests.hpp"

namespace pmpi {

class Recorder;
class Thread;

/// A rank's probes, and their traps in each of its threads. Thread-safe; functions wait for the kernel and mpirecordd.
///
/// Functions that take a probe away hand over its events, which are to be closed outside the lock.
class ProbeSet {
public:
    using Events = std::vector<support::Descriptor>;

    /// A probe as it was asked for and planned.
    struct Description {
        probes::Spec spec;
        probes::Plan plan;
        std::set<std::uint64_t> entries;  // addresses
    };

    ProbeSet(Recorder& recorder, ProbeFeed::Signals signals) : recorder_(recorder), signals_(std::move(signals)) {}

    std::uint64_t trap_limit = 25'000;  // traps a second in one thread; 0 for no limit

    bool empty() const { return empty_; }
    /// A thread has gone without traps, for lack of descriptors.
    bool is_full() const { return full_; }

    /// Puts the probe into every thread. Returns a sentence on what was done. Throws std::runtime_error.
    std::string add(const probes::Spec& spec, const probes::Plan& plan, const probes::Mappings& mappings, Events& old);
    /// Returns the names of the probes that `chosen` has picked.
    std::vector<std::string> remove(const std::function<bool(const Description&)>& chosen, Events& events);
    void remove_as_too_hot(probes::ProbeId id, Events& events);

    /// Adds a trap where a tail call of the probe returns to.
    void expect_return(probes::ProbeId id, std::uint64_t address);

    /// Puts the probes into a thread that lacks them.
    void cover(Thread& thread);

    /// For a housekeeper that has started after the probes.
    void watch_rings();

    /// Of every probe that there has been.
    std::vector<probes::Answer::Status> status();

private:
    struct Site {
        probes::Site site;
        std::string file;
        std::uint64_t return_address;
    };
    struct Probe {
        Description description;
        ProbeIdentity identity;
        std::vector<Site> sites;
        std::map<std::string, support::Descriptor> files;  // open, since the program may be built again meanwhile
        std::vector<std::shared_ptr<ProbeFeed>> feeds;     // also of threads that have ended
        std::size_t events = 0;
    };

    Site locate(Probe& probe, const probes::Site& site, const probes::Mappings& mappings);
    std::shared_ptr<ProbeFeed> feed_of(Thread& thread);
    void place(Probe& probe, Thread& thread);
    void open_traps(Probe& probe, std::span<const Site> sites, ProbeFeed& feed);
    void erase(probes::ProbeId id, bool too_hot, Events& events);
    void erase_needless_unwinding(Events& events);

    Recorder& recorder_;
    ProbeFeed::Signals signals_;
    std::atomic<bool> empty_ = true;
    std::atomic<bool> full_ = false;

    std::mutex mutex_;
    probes::ProbeId next_id_ = 1;
    std::map<probes::ProbeId, Probe> probes_;
    std::map<Thread*, std::shared_ptr<ProbeFeed>> feeds_;
    std::map<std::string, probes::Answer::Status> former_;
    std::size_t events_ = 0;
};

}  // namespace pmpi
