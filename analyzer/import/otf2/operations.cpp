#include "analyzer/import/otf2/operations.hpp"

#include "analyzer/import/otf2/gaps.hpp"
#include "analyzer/import/otf2/limits.hpp"

namespace analyzer {
namespace {

constexpr AnomalyKind invalid_peers{
    "invalid_peers", Severity::warning,
    "Messages name a communicator or a peer that the trace does not define, and were left out."};
constexpr AnomalyKind unknown_requests{"unknown_requests", Severity::warning,
                                       "Requests completed whose start is not in the trace."};
constexpr AnomalyKind forgotten_requests{"forgotten_requests", Severity::warning, ""};
constexpr AnomalyKind oversized_messages{"oversized_messages", Severity::warning, ""};
constexpr AnomalyKind unknown_neighbours{
    "unknown_neighbours", Severity::note,
    "The trace does not name the neighbours in its neighbourhood collectives, so their waiting is not known."};
constexpr AnomalyKind open_receives{"open_receives", Severity::note,
                                    "Receives were posted whose completion is not in the trace."};

std::uint32_t offset_of(Duration offset) {
    return static_cast<std::uint32_t>(std::min<Duration>(offset, UINT32_MAX));
}

/// A message that starts and completes in one call.
Transfer transfer_at(const RecordPlace& place, const Address& address, std::uint64_t bytes) {
    return {place.step,
            place.step,
            address.peer,
            address.communicator,
            address.tag,
            0,
            std::min(bytes, most_message_bytes),
            Transfer::message,
            place.thread,
            place.thread};
}

Transfer posted_at(const RecordPlace& place) {
    return {place.step, no_step, none<RankId>, none<CommId>, 0, 0, 0, Transfer::posted, place.thread, place.thread};
}

void complete_at(Transfer& transfer, const RecordPlace& place) {
    transfer.done = place.step;
    transfer.done_thread = place.thread;
}

void address_to(Transfer& transfer, const Address& address, Transfer::State state) {
    transfer.peer = address.peer;
    transfer.communicator = address.communicator;
    transfer.tag = address.tag;
    transfer.state = state;
}

}  // namespace

OperationTracker::OperationTracker(const Definitions& definitions, Rank& rank)
    : definitions_(definitions), rank_(rank), threads_(rank.threads.size()) {}

bool OperationTracker::valid(const Address& address) {
    if (address.communicator != none<CommId>) return true;
    // Some tracers record transfers with MPI_PROC_NULL, which is a small negative number.
    constexpr std::uint32_t lowest_null_process = UINT32_MAX - 3;
    if (number(address.peer) < lowest_null_process) ++invalid_addresses_;
    return false;
}

std::uint64_t OperationTracker::limited(std::uint64_t bytes) {
    oversized_messages_ += bytes > most_message_bytes ? 1 : 0;
    return std::min(bytes, most_message_bytes);
}

void OperationTracker::open_request(std::uint64_t id, std::uint64_t row, Request::Kind kind, bool follows_probe) {
    if (requests_.size() == limits::open_requests_per_rank) forgotten_requests_ += std::exchange(requests_, {}).size();
    requests_[id] = {row, follows_probe, kind};
}

bool OperationTracker::close_request(std::uint64_t id, Request& request, Request::Kind kind) {
    if (requests_.take(id, request) && request.kind == kind) return true;
    ++unknown_requests_;
    return false;
}

void OperationTracker::note_unknown_start(const RecordPlace& place) {
    const Gaps* gaps = rank_.parts.find<Gaps>();
    if (gaps != nullptr && gaps->chunks > 0 && place.enter <= gaps->window.end && place.time >= gaps->window.begin)
        rank_.parts.get<Gaps>().in_doubt = true;
}

void OperationTracker::send(const RecordPlace& place, const Address& to, std::uint64_t bytes) {
    if (!valid(to)) return;
    Transfer transfer = transfer_at(place, to, limited(bytes));
    transfer.record_offset = offset_of(place.time - place.enter);
    rank_.sends.push_back(transfer);
}

void OperationTracker::start_send(const RecordPlace& place, const Address& to, std::uint64_t bytes,
                                  std::uint64_t request) {
    Transfer transfer = transfer_at(place, to, limited(bytes));
    transfer.record_offset = offset_of(place.time - place.enter);
    transfer.done = no_step;
    if (!valid(to)) transfer.state = Transfer::cancelled;
    open_request(request, rank_.sends.size(), Request::Kind::send);
    rank_.sends.push_back(transfer);
}

void OperationTracker::complete_send(const RecordPlace& place, std::uint64_t request) {
    if (Request open{}; close_request(request, open, Request::Kind::send)) {
        rank_.sends.update(open.row, [&](Transfer& transfer) { complete_at(transfer, place); });
    } else {
        note_unknown_start(place);
    }
}

void OperationTracker::receive(const RecordPlace& place, const Address& from, std::uint64_t bytes) {
    PerThread& thread = threads_[place.thread];
    const std::uint64_t probe = std::exchange(thread.probe, no_row);
    if (!valid(from)) return;
    if (probe != no_row && !definitions_.from_mpirecord) explain_probe(probe, from);
    if (!definitions_.from_mpirecord) thread.received.push_back({rank_.receives.size(), place.time});
    rank_.receives.push_back(transfer_at(place, from, bytes));
}

void OperationTracker::post_receive(const RecordPlace& place, std::uint64_t request) {
    const std::uint64_t probe =
        definitions_.from_mpirecord ? no_row : std::exchange(threads_[place.thread].probe, no_row);
    if (probe != no_row) probes_of_receives_[rank_.receives.size()] = probe;
    open_request(request, rank_.receives.size(), Request::Kind::receive, probe != no_row);
    rank_.receives.push_back(posted_at(place));
}

void OperationTracker::complete_receive(const RecordPlace& place, const Address& from, std::uint64_t bytes,
                                        std::uint64_t request) {
    Request open{};
    if (!close_request(request, open, Request::Kind::receive)) {
        note_unknown_start(place);
        return receive(place, from, bytes);
    }
    const bool is_valid = valid(from);
    rank_.receives.update(open.row, [&](Transfer& transfer) {
        complete_at(transfer, place);
        address_to(transfer, from, is_valid ? Transfer::message : Transfer::cancelled);
        transfer.bytes = std::min(bytes, most_message_bytes);
    });
    if (!definitions_.from_mpirecord) threads_[place.thread].received.push_back({open.row, place.time});
    if (std::uint64_t probe = 0; open.follows_probe && probes_of_receives_.take(open.row, probe) && is_valid)
        explain_probe(probe, from);
}

/// mpirecord writes its receive records at the leave. In other traces they come earlier.
void OperationTracker::date_receives(PerThread& thread, Time leave) {
    for (const Received& received : thread.received) {
        rank_.receives.update(received.row,
                              [&](Transfer& transfer) { transfer.record_offset = offset_of(leave - received.time); });
    }
    thread.received.clear();
}

void OperationTracker::cancel(std::uint64_t request) {
    Request open{};
    if (!requests_.take(request, open) || (open.kind != Request::Kind::send && open.kind != Request::Kind::receive))
        return;
    Column<Transfer>& column = open.kind == Request::Kind::send ? rank_.sends : rank_.receives;
    column.update(open.row, [](Transfer& transfer) { transfer.state = Transfer::cancelled; });
}

void OperationTracker::begin_probe(const RecordPlace& place) {
    threads_[place.thread].probe = rank_.receives.size();
    Transfer probe = posted_at(place);
    probe.done = place.step;
    probe.state = Transfer::cancelled;
    rank_.receives.push_back(probe);
}

void OperationTracker::explain_probe(std::uint64_t row, const Address& from) {
    rank_.receives.update(row, [&](Transfer& transfer) { address_to(transfer, from, Transfer::probe); });
}

void OperationTracker::probed(const RecordPlace& place, const Address& from, std::uint64_t message) {
    // The receive that Improbe posts may come first. That probe then has no row, which would look at the next message.
    if (place.role == CallRole::immediate_probe && !posted_in(place)) begin_probe(place);
    const std::uint64_t row = std::exchange(threads_[place.thread].probe, no_row);
    if (row != no_row && valid(from)) explain_probe(row, from);
    if (message == UINT64_MAX) return;
    if (rows_of_messages_.size() == limits::open_requests_per_rank)
        forgotten_requests_ += std::exchange(rows_of_messages_, {}).size();
    rows_of_messages_[message] = rank_.receives.size();
    Transfer receive = posted_at(place);
    address_to(receive, from, from.communicator != none<CommId> ? Transfer::posted : Transfer::cancelled);
    rank_.receives.push_back(receive);
}

void OperationTracker::start_matched_receive(std::uint64_t message, std::uint64_t request) {
    if (std::uint64_t row = 0; rows_of_messages_.take(message, row)) open_request(request, row, Request::Kind::receive);
}

void OperationTracker::complete_matched_receive(const RecordPlace& place, bool is_request, std::uint64_t id,
                                                std::uint64_t bytes) {
    std::uint64_t row = no_row;
    if (Request open{}; is_request && close_request(id, open, Request::Kind::receive)) row = open.row;
    if (!is_request && !rows_of_messages_.take(id, row)) ++unknown_requests_;
    if (row == no_row) return;
    rank_.receives.update(row, [&](Transfer& transfer) {
        complete_at(transfer, place);
        // A damaged trace may complete a plain receive in this way, which names no sender.
        transfer.state = transfer.communicator != none<CommId> ? Transfer::message : Transfer::cancelled;
        transfer.bytes = std::min(bytes, most_message_bytes);
    });
    threads_[place.thread].received.push_back({row, place.time});
}

bool OperationTracker::posted_in(const RecordPlace& place) const {
    if (rank_.receives.empty()) return false;
    const Transfer last = rank_.receives.at(rank_.receives.size() - 1);
    return last.start == place.step && last.start_thread == place.thread;
}

std::uint64_t OperationTracker::add_collective(const RecordPlace& place, bool nonblocking) {
    const Time begin = nonblocking ? place.enter : place.time;
    rank_.collectives.push_back({begin, begin, begin, 0, place.step, no_step, none<CommId>, none<RankId>, place.thread,
                                 place.thread, Pattern::independent, false, nonblocking});
    return threads_[place.thread].last_started = rank_.collectives.size() - 1;
}

void OperationTracker::name_sources(std::uint16_t thread, StringId list) {
    if (threads_[thread].last_started != no_row) sources_of_rows_[threads_[thread].last_started] = list;
}

/// Whether the collective in that row has named sources.
bool OperationTracker::take_sources(std::uint64_t row, CommId communicator) {
    StringId list{};
    if (!sources_of_rows_.take(row, list)) return false;
    sources_.try_emplace(communicator, list);
    return true;
}

void OperationTracker::finish_collective(std::uint64_t row, const RecordPlace& place, const CollectiveOutcome& outcome,
                                         bool among_neighbours) {
    Pattern pattern = place.role == CallRole::file ? Pattern::loose : outcome.pattern;
    if (take_sources(row, outcome.communicator)) {
        pattern = pattern == Pattern::sparse ? Pattern::sparse_neighbours : Pattern::neighbours;
    } else if (among_neighbours) {
        pattern = Pattern::independent;
        ++unknown_neighbours_;
    }
    rank_.collectives.update(row, [&](Collective& collective) {
        if (collective.start != place.step || collective.start_thread != place.thread) {
            collective.waiting_from = place.enter;
        } else {
            collective.nonblocking = false;
        }
        collective.end = place.time;
        collective.bytes_sent = outcome.sent;
        collective.done = place.step;
        collective.communicator = outcome.communicator;
        collective.root = outcome.root;
        collective.done_thread = place.thread;
        collective.pattern = pattern;
        collective.receives = outcome.received > 0;
    });
}

void OperationTracker::begin_collective(const RecordPlace& place) {
    threads_[place.thread].collective = add_collective(place, false);
}

void OperationTracker::end_collective(const RecordPlace& place, const CollectiveOutcome& outcome) {
    std::uint64_t row = std::exchange(threads_[place.thread].collective, no_row);
    if (row == no_row) row = add_collective({place.thread, place.role, place.step, place.enter, place.enter}, false);
    finish_collective(row, place, outcome, place.role == CallRole::neighbourhood);
}

void OperationTracker::abandon_collective(const RecordPlace& place, CommId communicator) {
    std::uint64_t row = std::exchange(threads_[place.thread].collective, no_row);
    if (row == no_row) {
        // It is a nonblocking one: the earliest that is still open and has no communicator yet.
        requests_.each([&](std::uint64_t, const Request& request) {
            const bool is_collective =
                request.kind == Request::Kind::collective || request.kind == Request::Kind::neighbourhood;
            if (is_collective && request.row < row && rank_.collectives.at(request.row).communicator == none<CommId>)
                row = request.row;
        });
    }
    if (row == no_row) return;
    rank_.collectives.update(row, [&](Collective& collective) {
        collective.communicator = communicator;
        if (take_sources(row, communicator)) collective.pattern = Pattern::neighbours;
    });
}

void OperationTracker::start_collective(const RecordPlace& place, std::uint64_t request) {
    open_request(request, add_collective(place, true),
                 place.role == CallRole::neighbourhood ? Request::Kind::neighbourhood : Request::Kind::collective);
}

void OperationTracker::complete_collective(const RecordPlace& place, const CollectiveOutcome& outcome,
                                           std::uint64_t request) {
    const Request* known = requests_.find(request);
    const bool neighbourhood = known && known->kind == Request::Kind::neighbourhood;
    Request open{};
    if (!close_request(request, open, neighbourhood ? Request::Kind::neighbourhood : Request::Kind::collective)) return;
    finish_collective(open.row, place, outcome, neighbourhood);
}

void OperationTracker::begin_file_collective(const RecordPlace& place, CommId files, std::uint64_t id) {
    const std::uint64_t row = add_collective(place, false);
    rank_.collectives.update(row, [&](Collective& collective) { collective.communicator = files; });
    file_operations_[{number(files), id}] = row;
}

void OperationTracker::complete_file_operation(const RecordPlace& place, CommId files, std::uint64_t id) {
    if (std::uint64_t row = 0; file_operations_.take({number(files), id}, row)) {
        finish_collective(row, place, {Pattern::loose, files, none<RankId>, 0, 0});
    }
}

void OperationTracker::synchronize_group(const RecordPlace& place, CommId window, const Group& group) {
    if (place.role == CallRole::window_start) {
        open_epochs_[number(window)] = place;
        return;
    }
    RecordPlace start = place;
    if (place.role == CallRole::window_complete) open_epochs_.take(number(window), start);
    for (const RankId peer : group.members()) {
        if (place.role == CallRole::window_post) {
            rank_.sends.push_back(transfer_at(place, {window, peer, window_posted_tag}, 0));
        } else if (place.role == CallRole::window_complete) {
            Transfer posted = transfer_at(start, {window, peer, window_posted_tag}, 0);
            complete_at(posted, place);
            rank_.receives.push_back(posted);
            rank_.sends.push_back(transfer_at(place, {window, peer, window_completed_tag}, 0));
        } else if (place.role == CallRole::window_wait || place.role == CallRole::window_test) {
            rank_.receives.push_back(transfer_at(place, {window, peer, window_completed_tag}, 0));
        }
    }
}

void OperationTracker::lock(const RecordPlace& place, CommId window, RankId target, bool exclusive) {
    // A request and the grant that follows it are one epoch.
    const std::uint64_t row = held_locks_.find_or_add(joined(number(window), number(target)), rank_.locks.size());
    if (row == rank_.locks.size())
        rank_.locks.push_back({place.step, no_step, window, target, place.thread, place.thread, exclusive});
}

void OperationTracker::unlock(const RecordPlace& place, CommId window, RankId target) {
    if (std::uint64_t row = 0; held_locks_.take(joined(number(window), number(target)), row)) {
        rank_.locks.update(row, [&](LockEpoch& epoch) {
            epoch.unlock = place.step;
            epoch.unlock_thread = place.thread;
        });
    }
}

void OperationTracker::finish() {
    std::uint64_t open = 0;
    requests_.each(
        [&](std::uint64_t, const Request& request) { open += request.kind == Request::Kind::receive ? 1 : 0; });
    // Their other halves are in the gaps.
    if (const Gaps* gaps = rank_.parts.find<Gaps>(); gaps != nullptr && gaps->chunks > 0) open = unknown_requests_ = 0;
    rank_.anomalies.add(open_receives, open);
    rank_.anomalies.add(invalid_peers, invalid_addresses_);
    rank_.anomalies.add(unknown_requests, unknown_requests_);
    rank_.anomalies.add(unknown_neighbours, unknown_neighbours_);
    if (forgotten_requests_ > 0)
        rank_.anomalies.add(forgotten_requests, forgotten_requests_, explain(limits::Limit::most_open_requests));
    if (oversized_messages_ > 0)
        rank_.anomalies.add(oversized_messages, oversized_messages_, explain(limits::Limit::largest_message));
    rank_.sends.seal();
    rank_.receives.seal();
    rank_.collectives.seal();
    rank_.locks.seal();
}

}  // namespace analyzer
