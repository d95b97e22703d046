// Writes traces with known answers through libotf2, and analyzes them.
#pragma once

#include <otf2/otf2.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "analyzer/analyses/catalogue/catalogue.hpp"
#include "analyzer/analyses/counters/counters.hpp"
#include "analyzer/analyses/efficiency/efficiency.hpp"
#include "analyzer/analyses/kernel/kernel.hpp"
#include "analyzer/analyses/mpit/library.hpp"
#include "analyzer/analyses/openmp/threads.hpp"
#include "analyzer/core/endings/endings.hpp"
#include "analyzer/core/replay/predict.hpp"
#include "otf2writer/directory.hpp"

namespace synthetic {

using analyzer::Time;

/// Runs every stage, and names the results that tests look at.
struct Analysis {
    Analysis(const analyzer::Team& team, const std::string& anchor, const analyzer::Settings& settings)
        : all(analyzer::begin_analysis(team, anchor, settings)) {}

    template <class T>
    const T& get() const {
        all->make_all();
        return all->get<T>();
    }

    std::unique_ptr<analyzer::Results> all;
    const analyzer::Trace& trace = get<analyzer::Trace>();
    analyzer::Symbols& symbols = all->get<analyzer::Symbols>();
    const analyzer::MessageTotals& messages = get<analyzer::Waits>().messages;
    const analyzer::Profile& profile = get<analyzer::Profile>();
    const analyzer::Summary& summary = get<analyzer::Summary>();
    const analyzer::Threads& threads = get<analyzer::Threads>();
    const analyzer::KernelResult& kernel = get<analyzer::KernelResult>();
    const analyzer::Efficiency& efficiency = get<analyzer::Efficiency>();
    const analyzer::Traffic& traffic = get<analyzer::Traffic>();
    const analyzer::MpiLibrary& library = get<analyzer::MpiLibrary>();
    const analyzer::Findings& findings = get<analyzer::Findings>();
    const analyzer::Endings& endings = get<analyzer::Endings>();
    const analyzer::CounterTotals& counters = get<analyzer::CounterTotals>();
    const std::vector<analyzer::Anomaly>& anomalies = get<analyzer::AnomalyReport>().list;
    const bool complete = get<analyzer::AnomalyReport>().complete;
};

inline analyzer::Prediction predict(const Analysis& analysis, const analyzer::Scenario& scenario) {
    return predict(analysis.trace, analysis.symbols, analysis.get<analyzer::CriticalPath>(), scenario);
}

inline constexpr Time us = 1'000;
inline constexpr Time ms = 1'000'000;
inline constexpr OTF2_CommRef world = 0;

class TraceWriter;

/// One thread's events, which must be given in the order of time. Peers and roots are ranks of the communicator.
class Script {
public:
    Script(TraceWriter& trace, OTF2_EvtWriter* events) : trace_(trace), events_(events) {}

    /// For records that have no method here.
    OTF2_EvtWriter* events() const { return events_; }

    /// Names that start with "MPI_", "kernel:", "section" or "!$omp" make regions of those kinds.
    Script& enter(Time time, const std::string& region, OTF2_AttributeList* attributes = nullptr);
    Script& leave(Time time, const std::string& region, OTF2_AttributeList* attributes = nullptr);
    /// `inside` writes the records between the Enter and the Leave.
    Script& region(const std::string& name, Time begin, Time end, const std::function<void()>& inside = {});

    Script& init(Time begin = 0, Time end = 0) { return region("MPI_Init", begin, end); }
    Script& finalize(Time begin, Time end) { return region("MPI_Finalize", begin, end); }

    Script& send(Time begin, Time end, int to, int tag = 0, std::uint64_t bytes = 8, OTF2_CommRef comm = world);
    Script& recv(Time begin, Time end, int from, int tag = 0, std::uint64_t bytes = 8, OTF2_CommRef comm = world);
    Script& isend(Time time, std::uint64_t request, int to, int tag = 0, std::uint64_t bytes = 8,
                  OTF2_CommRef comm = world);
    /// The sender and tag are written when the request completes.
    Script& irecv(Time time, std::uint64_t request, int from, int tag = 0, std::uint64_t bytes = 8,
                  OTF2_CommRef comm = world);
    Script& icollective(Time time, std::uint64_t request, const std::string& name, OTF2_CollectiveOp operation,
                        OTF2_CommRef comm = world);
    /// Completes requests that any thread of the rank started.
    Script& complete(const std::string& name, Time begin, Time end, const std::vector<std::uint64_t>& requests);

    struct Part {
        std::uint32_t root = OTF2_COLLECTIVE_ROOT_NONE;
        std::uint64_t sent = 8;
        std::uint64_t received = 8;
        OTF2_CommRef comm = world;
    };
    Script& collective(const std::string& name, OTF2_CollectiveOp operation, Time begin, Time end, Part part);
    Script& barrier(Time begin, Time end, OTF2_CommRef comm = world);
    Script& allreduce(Time begin, Time end, OTF2_CommRef comm = world);

    /// A string parameter, with UINT64 attributes; COMMUNICATOR, PEER and TAG get their own types.
    Script& note(Time time, const std::string& parameter, const std::string& value,
                 const std::map<std::string, std::uint64_t>& attributes = {});
    Script& number(Time time, const std::string& parameter, std::uint64_t value);
    Script& counter(Time time, const std::string& name, std::uint64_t value);
    /// Enters an MPI call that never returns, and says what it awaits: "send", "receive" or "collective".
    Script& hang(Time time, const std::string& call, const std::string& awaits, int peer = -1, int tag = -1);

private:
    friend class TraceWriter;
    using Requests = std::map<std::uint64_t, std::function<void(OTF2_EvtWriter*, Time)>>;

    TraceWriter& trace_;
    OTF2_EvtWriter* events_;
    Requests* requests_ = nullptr;
    OTF2_LocationType type_ = OTF2_LOCATION_TYPE_CPU_THREAD;
    std::uint64_t declared_events_ = 0;
};

/// An archive in a temporary directory. Thread t of rank r is location t << 32 | r.
class TraceWriter {
public:
    explicit TraceWriter(int ranks);
    ~TraceWriter();

    Script& operator[](int rank) { return thread(rank, 0); }
    Script& thread(int rank, int index);

    /// With `remote`, an intercommunicator.
    OTF2_CommRef communicator(const std::vector<std::uint64_t>& members, const std::vector<std::uint64_t>& remote = {});
    /// Of OpenMP threads of one rank.
    OTF2_CommRef team(int rank, const std::vector<int>& threads);
    OTF2_GroupRef group(const std::vector<std::uint64_t>& members);
    OTF2_RmaWinRef window(OTF2_CommRef comm = world);
    OTF2_IoHandleRef file(OTF2_CommRef comm = world);
    OTF2_StringRef string(const std::string& text);
    OTF2_RegionRef region(const std::string& name);
    OTF2_AttributeRef attribute(const std::string& name);
    OTF2_ParameterRef parameter(const std::string& name);
    /// The mode and type of its first use stay.
    OTF2_MetricRef metric(const std::string& name, OTF2_MetricMode mode = OTF2_METRIC_ACCUMULATED_START,
                          OTF2_Type type = OTF2_TYPE_UINT64);

    void set_node(int rank, int node) { nodes_.at(rank) = node; }
    void add_property(int rank, std::string_view name, const std::string& value);
    void add_clock_offset(int rank, Time time, std::int64_t offset);
    void set_ticks_per_second(std::uint64_t ticks) { ticks_per_second_ = ticks; }
    void declare_events(int rank, int index, std::uint64_t count) { thread(rank, index).declared_events_ = count; }
    void set_location_type(int rank, int index, OTF2_LocationType type) { thread(rank, index).type_ = type; }
    /// Marks the trace as one that mpirecord made.
    void claim_mpirecord();

    /// Ends the writing, and returns the path of the anchor file.
    std::string finish();
    std::string event_file(int rank) const {
        return scratch_.directory().events({static_cast<std::uint32_t>(rank), 0});
    }

    /// Finishes the trace if need be. The analysis must not outlive this.
    std::unique_ptr<Analysis> analyze(const analyzer::Settings& settings = {});

private:
    using Definition = std::function<void(OTF2_GlobalDefWriter*)>;

    std::uint32_t define(const std::string& kind, const std::string& name,
                         const std::function<Definition(std::uint32_t)>& make);
    void define_ranks();

    otf2writer::Scratch scratch_;
    analyzer::Team team_{2};
    OTF2_Archive* archive_;
    std::uint64_t ticks_per_second_ = 1'000'000'000;
    std::vector<int> nodes_;
    std::vector<std::uint64_t> team_locations_;
    std::map<std::uint64_t, Script> scripts_;
    std::map<int, Script::Requests> requests_;
    std::map<std::string, std::map<std::string, std::uint32_t>> ids_;
    std::vector<Definition> definitions_;
    std::vector<Definition> properties_;
    std::multimap<std::uint64_t, std::pair<Time, std::int64_t>> clock_offsets_;
};

using Times = std::vector<Time>;

/// For each rank.
Times waits(const Analysis& analysis, analyzer::WaitKind kind);
/// 0 if the name is not among them.
Time share_of(const analyzer::Shares& shares, const std::string& name);
/// How often that kind was seen.
std::uint64_t anomaly_count(const Analysis& analysis, const std::string& kind);

}  // namespace synthetic
