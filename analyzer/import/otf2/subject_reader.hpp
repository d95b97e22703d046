// How a subject reads its own records: it is shown the events that are not MPI's or the timeline's.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "analyzer/import/otf2/location.hpp"
#include "analyzer/import/otf2/timeline_builder.hpp"

namespace analyzer {

/// What all threads of a trace are read with.
struct ReadPlan {
    ReadPlan(const Archive& opened, const Definitions& defined, bool keep_times);

    const Archive& archive;
    const Definitions& definitions;
    Timer timer;
    bool keep_event_times;

    AttributeId call_site, call_stack, stack_has_leaf, call_count, call_time, unfinished, peer, tag, communicator;
    ParameterId awaits, sources, probed, lost;
};

/// A location that is being read, at its current event.
class EventAtHand {
public:
    EventAtHand(const ReadPlan& plan, Rank& rank, std::uint16_t index)
        : plan_(plan), thread_(rank.threads[index]), index_(index), timeline_(plan.definitions, thread_) {}

    Time time() const { return time_; }
    Thread& thread() { return thread_; }
    /// In Rank::threads.
    std::uint16_t thread_index() const { return index_; }
    TimelineBuilder& timeline() { return timeline_; }

    const std::vector<EventAttribute>& attributes() const { return attributes_; }
    AttributeId attribute_id(const EventAttribute& attribute) const {
        return plan_.archive.attributes[global(OTF2_MAPPING_ATTRIBUTE, attribute.attribute)];
    }
    /// Null if the event lacks it.
    const EventAttribute* attribute(AttributeId id) const {
        for (const EventAttribute& candidate : attributes_) {
            if (id != none<AttributeId> && attribute_id(candidate) == id) return &candidate;
        }
        return nullptr;
    }

    /// The archive's id for one of the location's.
    std::uint32_t global(OTF2_MappingType type, std::uint32_t local) const { return local_.global(type, local); }
    StringId string(std::uint32_t local) const { return plan_.archive.strings[global(OTF2_MAPPING_STRING, local)]; }
    ContextId context(std::uint32_t local) const {
        return plan_.archive.contexts[global(OTF2_MAPPING_CALLING_CONTEXT, local)];
    }

protected:
    const ReadPlan& plan_;
    Thread& thread_;
    std::uint16_t index_;
    TimelineBuilder timeline_;
    LocalDefinitions local_;
    Time time_ = earliest_time;
    std::vector<EventAttribute> attributes_;
};

/// One is made for each rank, and sees the events of all its threads in the order of time. It keeps what it reads in
/// Rank::parts. Ranks are read side by side.
class SubjectReader {
public:
    virtual ~SubjectReader() = default;

    /// Any record but Enter, Leave, parameters, messages and blocking collectives.
    virtual void read(EventAtHand& /*event*/, EventType /*type*/, Fields /*fields*/) {}
    /// True takes it. One that no subject takes becomes an Instant. A string's value is a StringId.
    virtual bool read_parameter(EventAtHand& /*event*/, ParameterId /*parameter*/, std::uint64_t /*value*/) {
        return false;
    }
    /// After an Enter that has other attributes than its call site and stack.
    virtual void entered(EventAtHand& /*event*/) {}
    /// Before a Leave that has attributes.
    virtual void leaving(EventAtHand& /*event*/) {}
    /// The timelines are whole. It seals its columns and adds its anomalies.
    virtual void finish() {}
};

using SubjectReaders = std::vector<std::unique_ptr<SubjectReader>>;

/// The list, in subject_readers.cpp.
SubjectReaders make_subject_readers(const ReadPlan& plan, Rank& rank);

}  // namespace analyzer
