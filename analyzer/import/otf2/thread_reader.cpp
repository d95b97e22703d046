#include "analyzer/import/otf2/thread_reader.hpp"

#include <otf2/OTF2_Events.h>

#include "analyzer/import/otf2/gaps.hpp"

namespace analyzer {
namespace {

/// The caller shows progress in the pauses.
constexpr std::uint64_t events_between_pauses = 1 << 18;

constexpr AnomalyKind damaged_file{"damaged_file", Severity::loss, ""};
constexpr AnomalyKind limit_exceeded{"limit_exceeded", Severity::loss, ""};
constexpr AnomalyKind reversed_times{
    "reversed_times", Severity::loss,
    "Events are earlier than those before them, so the file is damaged. Their times were moved up."};
constexpr AnomalyKind undefined_regions{
    "undefined_regions", Severity::loss,
    "Events name regions that the trace does not define. Their time counts for their callers."};
constexpr AnomalyKind lost_kernel_events{"lost_kernel_events", Severity::loss,
                                         "The kernel dropped events because a ring was full."};
constexpr AnomalyKind stray_leaves{"stray_leaves", Severity::note,
                                   "Regions were left in another order than they were entered."};
constexpr AnomalyKind bare_records{"records_outside_calls", Severity::warning,
                                   "MPI records have no MPI call around them, so their waiting is not known."};
constexpr AnomalyKind measurement_gaps{"measurement_gaps", Severity::note,
                                       "Recording was switched off for a while. That time is shown as (not recorded)."};
constexpr AnomalyKind recorder_pauses{
    "recorder_pauses", Severity::note,
    "Writing out events took over 2% of the time, and may have made others wait. It is shown as (recorder)."};
constexpr AnomalyKind untraced_collectives{
    "untraced_collectives", Severity::note,
    "The trace has no records for its nonblocking collectives, so their waiting is not known."};

}  // namespace

ThreadReader::ThreadReader(const ReadPlan& plan, Rank& rank, std::uint16_t index, OperationTracker& operations,
                           TeamReader& teams, const SubjectReaders& subjects)
    : EventAtHand(plan, rank, index), rank_(rank), operations_(operations), teams_(teams), subjects_(subjects) {}

[[gnu::noinline]] void ThreadReader::open() {
    const std::uint64_t location = plan_.definitions.threads[thread_.id].location;
    local_.read(plan_.archive, location, plan_.timer, thread_.clock_offsets);
    const std::size_t buffer_size =
        std::clamp<std::size_t>((std::size_t{2} << 20) / rank_.threads.size(), 4 << 10, 128 << 10);
    in_event_file_ = true;
    if (const Gaps* gaps = rank_.parts.find<Gaps>(); gaps != nullptr && index_ == 0)
        rank_.parts.get<Gaps>().window = local_window(gaps->wanted, thread_.clock_offsets);
    if (plan_.archive.compact) {
        std::function<bool(const ChunkAhead&)> filter;
        if (rank_.parts.find<Gaps>() != nullptr) filter = [this](const ChunkAhead& chunk) { return pass_over(chunk); };
        file_.emplace(compact_events(plan_.archive, location, filter));
        return;
    }
    file_.emplace(plan_.archive.file_of(location, ".evt"), RecordFile::Kind::events, plan_.archive.event_chunk_size,
                  buffer_size);
}

// In a unit this large the compiler stops inlining by itself, so the usual events' way is flattened by force.
[[gnu::flatten]] bool ThreadReader::read_until(Time until) {
    try {
        if (!file_) open();
        const std::uint64_t pause_at = thread_.events + events_between_pauses;
        const auto pauses_at = [&](Fields stamp) {
            set_time(plan_.timer.nanoseconds(stamp.fixed(8)));
            return time_ > until || thread_.events >= pause_at;
        };
        // The usual records are tried in their usual order, where each test is predicted well.
        for (Fields fields;;) {
            if (file_->take<EventType::timestamp>(fields) && pauses_at(fields)) return true;
            if (file_->take<EventType::attribute_list>(fields)) read_attributes(fields);
            EventType type = EventType::enter;
            if (file_->take<EventType::leave>(fields)) {
                type = EventType::leave;
            } else if (!file_->take<EventType::enter>(fields)) {
                Record record;
                if (!file_->next(record)) break;
                type = static_cast<EventType>(record.type);
                fields = record.fields;
                if (type == EventType::timestamp && pauses_at(fields)) return true;
                if (type == EventType::attribute_list) read_attributes(fields);
                if (type == EventType::timestamp || type == EventType::attribute_list) continue;
            }
            if (time_ == earliest_time) throw_corrupted();
            read_event(type, fields);
            attributes_.clear();
            ++thread_.events;
            if (plan_.keep_event_times) thread_.event_times.push_back(time_);
        }
    } catch (const DamagedFile& damage) {
        // A device or a sensor that saw nothing may have no file.
        const ThreadDefinition& defined = plan_.definitions.threads[thread_.id];
        if (!file_ && !defined.runs_on_cpu && defined.declared_events == 0) return false;
        cut_short_ = true;
        rank_.anomalies.add(
            damaged_file, 1,
            std::string(in_event_file_ ? "An event file " : "A definition file ") + damage.what() +
                (thread_.events > 0 ? ", so the events from there on are lost." : ", so the events are lost."));
    } catch (const limits::Exceeded& limit) {
        cut_short_ = true;
        rank_.anomalies.add(limit_exceeded, 1, limit.what());
    }
    return false;
}

inline void ThreadReader::set_time(Time time) {
    if (time_ == earliest_time) [[unlikely]] {
        first_time_ = time;
        timeline_.start(time);
    }
    if (time - first_time_ > limits::run_length) [[unlikely]]
        limits::throw_exceeded(limits::Limit::longest_run);
    if (time < time_) [[unlikely]]
        ++seen_.reversed_times;
    time_ = std::max(time_, time);
    if (time_ >= flush_end_) [[unlikely]]
        timeline_.resume(std::exchange(flush_end_, latest_time));
}

inline void ThreadReader::read_attributes(Fields fields) {
    attributes_.clear();
    for (std::uint32_t count = fields.number32(); count > 0; --count) attributes_.push_back(read_attribute(fields));
}

inline void ThreadReader::read_event(EventType type, Fields fields) {
    if (type == EventType::enter) return enter_region(fields.number32());
    if (type == EventType::leave) return leave(fields.number32());
    switch (type) {
    case EventType::send:
    case EventType::isend:
    case EventType::recv:
    case EventType::irecv: {
        const Address address = read_address(fields);
        const std::uint64_t bytes = fields.number();
        if (type == EventType::isend) {
            operations_.start_send(place(), address, bytes, fields.number());
        } else if (type == EventType::irecv) {
            operations_.complete_receive(place(), address, bytes, fields.number());
        } else if (type == EventType::send) {
            operations_.send(place(), address, bytes);
        } else {
            operations_.receive(place(), address, bytes);
        }
        break;
    }
    case EventType::isend_complete: operations_.complete_send(place(), fields.number()); break;
    case EventType::irecv_request: operations_.post_receive(place(), fields.number()); break;
    case EventType::collective_begin:
    case EventType::rma_collective_begin: operations_.begin_collective(place()); break;
    case EventType::collective_end: operations_.end_collective(place(), read_outcome(fields)); break;
    case EventType::parameter_string:
    case EventType::parameter_int:
    case EventType::parameter_unsigned: read_parameter(type, fields); break;
    default: read_rare_event(type, fields);
    }
    if (outside_call_) [[unlikely]] {
        outside_call_ = false;
        operations_.leave_call(index_, time_);
        timeline_.split(time_);
    }
}

[[gnu::noinline]] void ThreadReader::read_rare_event(EventType type, Fields fields) {
    for (const auto& subject : subjects_) subject->read(*this, type, fields);
    using enum EventType;
    switch (type) {
    case request_cancelled: call_has_outcome_ = true; return operations_.cancel(fields.number());
    case rma_complete_nonblocking: call_has_outcome_ = true; return;
    case nonblocking_collective_request: return operations_.start_collective(place(), fields.number());
    case nonblocking_collective_complete: {
        const CollectiveOutcome outcome = read_outcome(fields);
        return operations_.complete_collective(place(), outcome, fields.number());
    }
    case probe: {
        const Address from = read_address(fields);
        return operations_.probed(place(), from, fields.number());
    }
    case mrecv:
    case imrecv_request:
    case imrecv: {
        const std::uint64_t id = fields.number();
        if (type == imrecv_request) return operations_.start_matched_receive(id, fields.number());
        return operations_.complete_matched_receive(place(), type == imrecv, id, fields.number());
    }
    case rma_collective_end:
    case rma_group_sync:
    case rma_request_lock:
    case rma_acquire_lock:
    case rma_release_lock: return read_one_sided(type, fields);
    case io_begin:
    case io_complete: return read_file_operation(type, fields);
    case thread_fork:
    case thread_join:
    case team_begin:
    case team_end:
    case acquire_lock:
    case release_lock: return read_team_event(type, fields);
    case buffer_flush: return note_flush(plan_.timer.nanoseconds(fields.fixed(8)));
    case measurement_on_off: return switch_recording(fields.byte() == OTF2_MEASUREMENT_ON);
    case program_begin: program_ = string(fields.number32()); return;
    case context_enter: return enter_context(fields.number32());
    case context_leave: return this->leave(context_region(fields.number32()));
    default: return;
    }
}

/// The contexts of an Enter and its Leave may differ in their line, so it is their region that stands on the stack.
std::uint32_t ThreadReader::context_region(std::uint32_t local) const {
    return number(plan_.archive.context_regions[local_.global(OTF2_MAPPING_CALLING_CONTEXT, local)]);
}

/// UINT32_MAX if the event lacks it. `local` remembers the location's id for it, which spares the search.
inline std::uint32_t ThreadReader::attribute_value(AttributeId id, std::size_t usual_place,
                                                   std::uint32_t& local) const {
    if (attributes_.empty() || id == none<AttributeId>) return UINT32_MAX;
    const bool usual = usual_place < attributes_.size() && attributes_[usual_place].attribute == local;
    const EventAttribute* found = usual ? &attributes_[usual_place] : attribute(id);
    if (!found) return UINT32_MAX;
    local = found->attribute;
    return found->value;
}

inline void ThreadReader::enter_region(std::uint32_t local) {
    const std::uint32_t site = attribute_value(plan_.call_site, 0, local_call_site_);
    const std::uint32_t stack = attribute_value(plan_.call_stack, 1, local_call_stack_);
    note_entry(timeline_.enter(time_, local, site, stack, [&] {
        const RegionId id = plan_.archive.regions[local_.global(OTF2_MAPPING_REGION, local)];
        if (id == none<RegionId>) ++seen_.undefined_regions;
        return CallPath{.region = id, .site = string(site), .stack = context(stack)};
    }));
    if (attributes_.size() > (site != UINT32_MAX ? 1U : 0U) + (stack != UINT32_MAX ? 1U : 0U)) [[unlikely]] {
        for (const auto& subject : subjects_) subject->entered(*this);
    }
}

void ThreadReader::enter_context(std::uint32_t local) {
    const RegionId region{context_region(local)};
    note_entry(timeline_.enter(time_, number(region), local, local, [&] {
        if (region == none<RegionId>) ++seen_.undefined_regions;
        const ContextId id = context(local);
        return CallPath{.region = region, .stack = id == none<ContextId> ? id : plan_.definitions.contexts[id].parent};
    }));
}

inline void ThreadReader::note_entry(const TimelineBuilder::Entry& entry) {
    if (entry.kind != TimelineBuilder::Entry::Kind::call) {
        if (entry.is_barrier) teams_.note(TeamEvent::Kind::barrier, index_, timeline_, time_);
        return;
    }
    if (entry.role == CallRole::finalize) thread_.finalize = timeline_.step();
    if (entry.role == CallRole::probe) operations_.begin_probe(place());
    call_has_outcome_ = false;
}

inline void ThreadReader::leave(std::uint32_t region) {
    if (!attributes_.empty()) [[unlikely]] {
        for (const auto& subject : subjects_) subject->leaving(*this);
    }
    if (timeline_.ends_call(region)) leave_call();
    if (!timeline_.leave(time_, region) && seen_.gaps == 0) ++seen_.stray_leaves;
}

inline void ThreadReader::leave_call() {
    operations_.leave_call(index_, time_);
    if (!attributes_.empty() && attribute(plan_.unfinished) && !timeline_.in_c_library())
        thread_.last_call_unfinished = true;
    const CallRole role = timeline_.role();
    if (role == CallRole::init) thread_.after_init = timeline_.step() + 1;
    if (call_has_outcome_) return;
    if (role == CallRole::nonblocking_collective && !thread_.last_call_unfinished) ++seen_.untraced_collectives;
    if (role != CallRole::test && role != CallRole::immediate_probe) return;

    const EventAttribute* count = attribute(plan_.call_count);
    const EventAttribute* inside = attribute(plan_.call_time);
    const std::uint64_t length = time_ - timeline_.step_begin();
    thread_.polls.push_back({timeline_.step(),
                             count ? static_cast<std::uint32_t>(std::min<std::uint64_t>(count->value, UINT32_MAX)) : 1,
                             static_cast<Duration>(inside ? length - std::min(length, inside->value) : 0)});
}

void ThreadReader::note_flush(Time end) {
    if (end <= time_) return;
    ++seen_.flushes;
    flushing_ += end - time_;
    if (!recording_) return;
    timeline_.pause(time_, recorder_region);
    flush_end_ = end;
}

void ThreadReader::switch_recording(bool on) {
    if (on == recording_) return;
    recording_ = on;
    flush_end_ = latest_time;
    if (on) {
        timeline_.resume(time_);
    } else {
        timeline_.pause(time_, unrecorded_region);
        ++seen_.gaps;
    }
}

[[gnu::noinline]] void ThreadReader::read_parameter(EventType type, Fields fields) {
    const ParameterId parameter = plan_.archive.parameters[local_.global(OTF2_MAPPING_PARAMETER, fields.number32())];
    if (parameter == none<ParameterId>) return;
    const std::uint64_t value = fields.number();
    if (type != EventType::parameter_string) {
        if (parameter == plan_.lost) seen_.lost += value;
        return add_instant(parameter, value, false);
    }
    const StringId text = string(value);
    if (text == none<StringId>) return;
    if (parameter == plan_.sources) return operations_.name_sources(index_, text);
    if (parameter == plan_.awaits || parameter == plan_.probed) return read_operation_note(parameter, text);
    add_instant(parameter, number(text), true);
}

void ThreadReader::add_instant(ParameterId parameter, std::uint64_t value, bool is_string) {
    for (const auto& subject : subjects_) {
        if (subject->read_parameter(*this, parameter, value)) return;
    }
    Instant instant{time_, value,    parameter, static_cast<std::uint32_t>(thread_.instant_attributes.size()),
                    0,     is_string};
    for (const EventAttribute& attribute : attributes_) {
        const AttributeId id = attribute_id(attribute);
        if (id != none<AttributeId> && id == plan_.call_stack) instant.stack = context(attribute.value);
        if (id != none<AttributeId> && id == plan_.stack_has_leaf) {
            instant.stack_has_leaf = true;
            continue;
        }
        const bool is_unsigned = attribute.type >= OTF2_TYPE_UINT8 && attribute.type <= OTF2_TYPE_UINT64;
        if (id == none<AttributeId> || !is_unsigned || instant.attributes == UINT8_MAX) continue;
        thread_.instant_attributes.push_back({attribute.value, id});
        ++instant.attributes;
    }
    thread_.instants.push_back(instant);
}

/// Makes a gap of a chunk that is not next to the window, unless it has something that the window may depend on.
bool ThreadReader::pass_over(const ChunkAhead& chunk) {
    Gaps& gaps = rank_.parts.get<Gaps>();
    const auto touches = [&](Interval time) { return time.begin <= gaps.window.end && time.end >= gaps.window.begin; };
    const bool in_call = timeline_.in_call();
    if (touches(chunk.span) && in_call && timeline_.step() == call_from_gap_) gaps.in_doubt = true;
    if (touches(chunk.around) || (in_call && touches({timeline_.step_begin(), time_})) || !recording_ ||
        time_ == earliest_time)
        return false;
    const std::optional<Outline> outline = outline_of(chunk.outline(), plan_, *this);
    if (!outline || (index_ != 0 && outline->operations.size() > 0)) return false;

    for (const std::uint32_t region : outline->left) leave(region);
    outline->operations.each([&](const WideKey& key, std::uint64_t count) {
        const Channel local = Channel::of(key);
        const Address to = local.kind == Channel::collective
                               ? Address{peers_of(local.communicator).communicator, RankId{0}, 0}
                               : address(local.peer, local.communicator, local.tag);
        if (to.communicator != none<CommId>)
            gaps.add(rank_, {local.kind, number(to.peer), number(to.communicator), to.tag}, count);
    });
    timeline_.pause(time_, unrecorded_region);
    flush_end_ = time_;  // so it resumes
    set_time(chunk.span.end);
    for (const Outline::Entered& entered : outline->entered) {
        attributes_ = entered.attributes;
        enter_region(entered.region);
    }
    attributes_.clear();
    call_from_gap_ = timeline_.step();
    thread_.events += outline->events;
    ++gaps.chunks;
    return true;
}

std::vector<CallPath> ThreadReader::finish() {
    std::vector<CallPath> paths = timeline_.finish(time_);
    for (RawColumn* column : std::initializer_list<RawColumn*>{
             &thread_.times, &thread_.steps, &thread_.polls, &thread_.kernel_spans, &thread_.instants,
             &thread_.instant_attributes, &thread_.counter_values, &thread_.event_times}) {
        column->seal();
    }
    if (seen_.flushes > 0 && flushing_ > (time_ - first_time_) / 50)
        rank_.anomalies.add(recorder_pauses, seen_.flushes);
    rank_.anomalies.add(reversed_times, seen_.reversed_times);
    rank_.anomalies.add(undefined_regions, seen_.undefined_regions);
    rank_.anomalies.add(lost_kernel_events, seen_.lost);
    rank_.anomalies.add(stray_leaves, seen_.stray_leaves);
    rank_.anomalies.add(bare_records, seen_.bare_records);
    rank_.anomalies.add(measurement_gaps, seen_.gaps);
    rank_.anomalies.add(untraced_collectives, seen_.untraced_collectives);
    return paths;
}

}  // namespace analyzer
