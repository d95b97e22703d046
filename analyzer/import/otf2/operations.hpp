// Turns a rank's MPI records into its sends, receives, collectives and locks.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "analyzer/base/store/flat_map.hpp"
#include "analyzer/model/trace.hpp"

namespace analyzer {

/// The call in which a record lies.
struct RecordPlace {
    std::uint16_t thread;  // in Rank::threads
    CallRole role;
    StepIndex step;
    Time enter;
    Time time;  // of the record
};

/// A peer, already translated. Its communicator is none if the trace does not define it, or the peer.
struct Address {
    CommId communicator;
    RankId peer;
    std::uint32_t tag;
};

/// What the record that ends a collective says.
struct CollectiveOutcome {
    Pattern pattern;
    CommId communicator;
    RankId root;
    std::uint64_t sent;
    std::uint64_t received;
};

/// An operation gets its row when it starts, which fixes its order, and the row is filled in when it completes.
/// The threads of a rank share their requests, so their records must come merged by time.
class OperationTracker {
public:
    OperationTracker(const Definitions& definitions, Rank& rank);

    void send(const RecordPlace& place, const Address& to, std::uint64_t bytes);
    void start_send(const RecordPlace& place, const Address& to, std::uint64_t bytes, std::uint64_t request);
    void complete_send(const RecordPlace& place, std::uint64_t request);
    void receive(const RecordPlace& place, const Address& from, std::uint64_t bytes);
    void post_receive(const RecordPlace& place, std::uint64_t request);
    void complete_receive(const RecordPlace& place, const Address& from, std::uint64_t bytes, std::uint64_t request);
    void cancel(std::uint64_t request);

    /// mpirecord and OTF2 3.2 say what a probe found. Any other is taken to have found what its thread receives next.
    void begin_probe(const RecordPlace& place);
    /// A `message` that is named is taken out of the matching, for one of the next two.
    void probed(const RecordPlace& place, const Address& from, std::uint64_t message = UINT64_MAX);
    void start_matched_receive(std::uint64_t message, std::uint64_t request);
    /// `id` is that of the message, or of a request.
    void complete_matched_receive(const RecordPlace& place, bool is_request, std::uint64_t id, std::uint64_t bytes);

    void begin_collective(const RecordPlace& place);
    void end_collective(const RecordPlace& place, const CollectiveOutcome& outcome);
    /// Names the communicator of a collective that will never end.
    void abandon_collective(const RecordPlace& place, CommId communicator);
    void start_collective(const RecordPlace& place, std::uint64_t request);
    void complete_collective(const RecordPlace& place, const CollectiveOutcome& outcome, std::uint64_t request);

    /// The collective that the thread started last is among neighbours, and `list` names the rank's sources.
    void name_sources(std::uint16_t thread, StringId list);
    /// Those lists, by communicator.
    const std::map<CommId, StringId>& sources() const { return sources_; }

    void begin_file_collective(const RecordPlace& place, CommId files, std::uint64_t id);
    void complete_file_operation(const RecordPlace& place, CommId files, std::uint64_t id);

    void synchronize_group(const RecordPlace& place, CommId window, const Group& group);
    void lock(const RecordPlace& place, CommId window, RankId target, bool exclusive);
    void unlock(const RecordPlace& place, CommId window, RankId target);

    /// Must come at the end of each MPI call.
    void leave_call(std::uint16_t thread, Time leave) {
        if (!threads_[thread].received.empty()) date_receives(threads_[thread], leave);
    }

    /// Seals the columns, and counts what was amiss.
    void finish();

private:
    static constexpr std::uint64_t no_row = UINT64_MAX;

    struct Request {
        enum class Kind : std::uint8_t { send, receive, collective, neighbourhood };
        std::uint64_t row : 55;
        std::uint64_t follows_probe : 1;
        Kind kind : 8;
    };
    struct Received {
        std::uint64_t row;
        Time time;
    };
    struct PerThread {
        std::uint64_t probe = no_row;
        std::uint64_t collective = no_row;
        std::uint64_t last_started = no_row;  // of all its collectives
        std::vector<Received> received;       // in the current call
    };

    bool valid(const Address& address);
    bool take_sources(std::uint64_t row, CommId communicator);
    std::uint64_t limited(std::uint64_t bytes);
    void open_request(std::uint64_t id, std::uint64_t row, Request::Kind kind, bool follows_probe = false);
    bool close_request(std::uint64_t id, Request& request, Request::Kind kind);
    void note_unknown_start(const RecordPlace& place);
    bool posted_in(const RecordPlace& place) const;
    void explain_probe(std::uint64_t row, const Address& from);
    void date_receives(PerThread& thread, Time leave);
    std::uint64_t add_collective(const RecordPlace& place, bool nonblocking);
    void finish_collective(std::uint64_t row, const RecordPlace& place, const CollectiveOutcome& outcome,
                           bool among_neighbours = false);

    const Definitions& definitions_;
    Rank& rank_;
    std::vector<PerThread> threads_;
    FlatMap<std::uint64_t, Request> requests_;
    FlatMap<std::uint64_t, std::uint64_t> probes_of_receives_;
    FlatMap<std::uint64_t, std::uint64_t> rows_of_messages_;
    FlatMap<WideKey, std::uint64_t> file_operations_;
    FlatMap<std::uint64_t, RecordPlace> open_epochs_;  // the Win_start of each window
    FlatMap<std::uint64_t, std::uint64_t> held_locks_;
    FlatMap<std::uint64_t, StringId> sources_of_rows_;  // until their communicator is known
    std::map<CommId, StringId> sources_;
    std::uint64_t unknown_neighbours_ = 0;
    std::uint64_t oversized_messages_ = 0;
    std::uint64_t invalid_addresses_ = 0;
    std::uint64_t unknown_requests_ = 0;
    std::uint64_t forgotten_requests_ = 0;
};

}  // namespace analyzer
