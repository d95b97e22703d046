// The fields of the records that involve other ranks or threads. `read_until` inlines the usual ones, within the unit.
#include <otf2/OTF2_Events.h>

#include "analyzer/import/otf2/thread_reader.hpp"
#include "otf2writer/names.hpp"

namespace analyzer {
namespace {

Pattern pattern_of(OTF2_CollectiveOp operation) {
    switch (operation) {
    case OTF2_COLLECTIVE_OP_BARRIER: return Pattern::barrier;
    case OTF2_COLLECTIVE_OP_BCAST:
    case OTF2_COLLECTIVE_OP_SCATTER:
    case OTF2_COLLECTIVE_OP_SCATTERV: return Pattern::one_to_all;
    case OTF2_COLLECTIVE_OP_GATHER:
    case OTF2_COLLECTIVE_OP_GATHERV:
    case OTF2_COLLECTIVE_OP_REDUCE: return Pattern::all_to_one;
    case OTF2_COLLECTIVE_OP_SCAN:
    case OTF2_COLLECTIVE_OP_EXSCAN: return Pattern::scan;
    case OTF2_COLLECTIVE_OP_ALLTOALLV:
    case OTF2_COLLECTIVE_OP_ALLTOALLW: return Pattern::sparse;
    default: return operation < OTF2_COLLECTIVE_OP_CREATE_HANDLE ? Pattern::all_to_all : Pattern::independent;
    }
}

}  // namespace

RecordPlace ThreadReader::place() {
    if (!timeline_.in_call()) [[unlikely]] {
        timeline_.split(time_);
        outside_call_ = true;
        ++seen_.bare_records;
    }
    call_has_outcome_ = true;
    return {index_, timeline_.role(), timeline_.step(), timeline_.step_begin(), time_};
}

ThreadReader::Peers ThreadReader::peers_of(CommId communicator) const {
    Peers peers{.communicator = communicator};
    if (communicator == none<CommId>) return peers;
    const Definitions& definitions = plan_.definitions;
    const Communicator& defined = definitions.communicators[communicator];
    peers.alone = defined.group == none<GroupId>;
    if (peers.alone || defined.world_ranks) return peers;
    peers.group = &definitions.groups[defined.group];
    if (defined.other_group != none<GroupId> && peers.group->position(rank_.id))
        peers.group = &definitions.groups[defined.other_group];
    return peers;
}

const ThreadReader::Peers& ThreadReader::peers_of(std::uint32_t local_communicator) {
    if (local_communicator != peers_.local_ref) {
        peers_ = peers_of(plan_.archive.communicators[local_.global(OTF2_MAPPING_COMM, local_communicator)]);
        peers_.local_ref = local_communicator;
    }
    return peers_;
}

RankId ThreadReader::translate(const Peers& peers, std::uint32_t position) const {
    if (peers.group) return position < peers.group->size() ? peers.group->members()[position] : none<RankId>;
    if (peers.communicator == none<CommId> || position >= plan_.definitions.ranks.size()) return none<RankId>;
    return peers.alone ? rank_.id : RankId{position};
}

Address ThreadReader::address(std::uint32_t peer, std::uint32_t local_communicator, std::uint32_t tag) {
    const Peers& peers = peers_of(local_communicator);
    const RankId rank = translate(peers, peer);
    return rank == none<RankId> ? Address{none<CommId>, RankId{peer}, tag} : Address{peers.communicator, rank, tag};
}

Address ThreadReader::read_address(Fields& fields) {
    const std::uint32_t peer = fields.number32();
    const std::uint32_t communicator = fields.number32();
    return address(peer, communicator, fields.number32());
}

CollectiveOutcome ThreadReader::read_outcome(Fields& fields) {
    const Pattern pattern = pattern_of(fields.byte());
    const Peers& peers = peers_of(fields.number32());
    const std::uint32_t root = fields.number32();
    return {pattern, peers.communicator, root == OTF2_COLLECTIVE_ROOT_SELF ? rank_.id : translate(peers, root),
            fields.number(), fields.number()};
}

void ThreadReader::read_one_sided(EventType type, Fields& fields) {
    const auto read_window = [&] {
        return plan_.archive.windows[local_.global(OTF2_MAPPING_RMA_WIN, fields.number32())];
    };
    if (type == EventType::rma_collective_end) {
        fields.byte();    // the operation
        fields.number();  // the level of synchronization
        return operations_.end_collective(place(), {Pattern::loose, read_window(), none<RankId>, 0, 0});
    }
    if (type == EventType::rma_group_sync) fields.number();  // the level of synchronization
    const CommId window = read_window();
    if (window == none<CommId>) return;
    if (type == EventType::rma_group_sync) {
        const GroupId group = plan_.archive.groups[local_.global(OTF2_MAPPING_GROUP, fields.number32())];
        if (group != none<GroupId>) operations_.synchronize_group(place(), window, plan_.definitions.groups[group]);
        return;
    }
    const RankId target = translate(peers_of(window), fields.number32());
    if (type == EventType::rma_release_lock) return operations_.unlock(place(), window, target);
    fields.number();  // the lock's id
    operations_.lock(place(), window, target, fields.byte() == OTF2_LOCK_EXCLUSIVE);
}

void ThreadReader::read_file_operation(EventType type, Fields& fields) {
    if (!timeline_.in_call()) return;
    const CommId files = plan_.archive.file_handles[local_.global(OTF2_MAPPING_IO_HANDLE, fields.number32())];
    if (files == none<CommId>) return;
    call_has_outcome_ = true;
    if (type == EventType::io_begin) {
        fields.byte();  // the mode
        if ((fields.number32() & OTF2_IO_OPERATION_FLAG_COLLECTIVE) == 0) return;
    }
    fields.number();  // the bytes
    const std::uint64_t id = fields.number();
    if (type == EventType::io_begin) return operations_.begin_file_collective(place(), files, id);
    operations_.complete_file_operation(place(), files, id);
}

void ThreadReader::read_team_event(EventType type, Fields& fields) {
    using enum TeamEvent::Kind;
    const auto note = [&](TeamEvent::Kind kind, std::uint32_t id) { teams_.note(kind, index_, timeline_, time_, id); };
    if (type == EventType::team_begin || type == EventType::team_end)
        return note(type == EventType::team_begin ? begin : end, local_.global(OTF2_MAPPING_COMM, fields.number32()));
    if (fields.byte() != OTF2_PARADIGM_OPENMP) return;
    if (type == EventType::thread_fork || type == EventType::thread_join)
        return note(type == EventType::thread_fork ? fork : join, 0);
    note(type == EventType::acquire_lock ? acquire : release, fields.number32());
}

void ThreadReader::read_operation_note(ParameterId parameter, StringId value) {
    const auto value_of = [&](AttributeId id) {
        const EventAttribute* found = attribute(id);
        return found ? static_cast<std::uint32_t>(found->value) : otf2writer::names::attribute::any;
    };
    if (parameter == plan_.probed) {
        return operations_.probed(place(),
                                  address(value_of(plan_.peer), value_of(plan_.communicator), value_of(plan_.tag)));
    }
    if (thread_.awaited.size() == limits::awaited_per_thread) return;
    using enum Awaited::Operation;
    const std::string& name = plan_.definitions.strings[value];
    const Peers& peers = peers_of(value_of(plan_.communicator));
    thread_.awaited.push_back({name == "send"      ? send
                               : name == "receive" ? receive
                                                   : collective,
                               peers.communicator, translate(peers, value_of(plan_.peer)), value_of(plan_.tag)});
    if (thread_.awaited.back().operation == collective) operations_.abandon_collective(place(), peers.communicator);
}

}  // namespace analyzer
