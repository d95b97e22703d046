// Decodes one location's events, and hands each to whatever keeps its kind.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "analyzer/import/otf2/compact_files.hpp"
#include "analyzer/import/otf2/operations.hpp"
#include "analyzer/import/otf2/subject_reader.hpp"
#include "analyzer/import/otf2/team_reader.hpp"

namespace analyzer {

class ThreadReader : public EventAtHand {
public:
    ThreadReader(const ReadPlan& plan, Rank& rank, std::uint16_t index, OperationTracker& operations, TeamReader& teams,
                 const SubjectReaders& subjects);

    /// Reads some events, none of them later than `until`. False once there are none left; damage to the files ends
    /// them early, and becomes an anomaly.
    bool read_until(Time until);

    double share_read() const {
        return file_ ? static_cast<double>(std::min(file_->position(), file_->size())) /
                           static_cast<double>(file_->size() + 1)
                     : 0;
    }
    /// Whether damage or a limit ended the reading, which an anomaly then tells of.
    bool cut_short() const { return cut_short_; }
    StringId program() const { return program_; }

    /// Seals the thread's columns. Returns its call paths, whose parents are NodeIds.
    std::vector<CallPath> finish();

private:
    struct Peers {
        std::uint32_t local_ref = UINT32_MAX;
        CommId communicator = none<CommId>;
        const Group* group = nullptr;  // whose positions the events give; null if they give world ranks, or this rank
        bool alone = false;
    };

    void open();
    bool pass_over(const ChunkAhead& chunk);
    void set_time(Time time);
    void read_attributes(Fields fields);
    void read_event(EventType type, Fields fields);
    void read_rare_event(EventType type, Fields fields);

    std::uint32_t attribute_value(AttributeId id, std::size_t usual_place, std::uint32_t& local) const;
    void enter_region(std::uint32_t local);
    void enter_context(std::uint32_t local);
    void note_entry(const TimelineBuilder::Entry& entry);
    std::uint32_t context_region(std::uint32_t local) const;
    void leave(std::uint32_t region);
    void leave_call();
    void note_flush(Time end);
    void switch_recording(bool on);

    RecordPlace place();
    Peers peers_of(CommId communicator) const;
    const Peers& peers_of(std::uint32_t local_communicator);
    RankId translate(const Peers& peers, std::uint32_t position) const;
    Address address(std::uint32_t peer, std::uint32_t local_communicator, std::uint32_t tag);
    Address read_address(Fields& fields);
    CollectiveOutcome read_outcome(Fields& fields);

    void read_one_sided(EventType type, Fields& fields);
    void read_file_operation(EventType type, Fields& fields);
    void read_team_event(EventType type, Fields& fields);
    void read_parameter(EventType type, Fields fields);
    void read_operation_note(ParameterId parameter, StringId value);
    void add_instant(ParameterId parameter, std::uint64_t value, bool is_string);

    Rank& rank_;
    OperationTracker& operations_;
    TeamReader& teams_;
    const SubjectReaders& subjects_;
    std::optional<RecordFile> file_;

    Time first_time_ = 0;
    StepIndex call_from_gap_ = no_step;  // whose Enter was in the last chunk that was passed over
    Time flush_end_ = latest_time;
    Duration flushing_ = 0;
    std::uint32_t local_call_site_ = UINT32_MAX;  // the attribute's id, once it has been seen
    std::uint32_t local_call_stack_ = UINT32_MAX;
    Peers peers_;
    StringId program_ = none<StringId>;
    bool in_event_file_ = false;
    bool cut_short_ = false;
    bool recording_ = true;
    bool call_has_outcome_ = false;  // the current call has completed or found something
    bool outside_call_ = false;      // the current record has no MPI call around it

    struct {
        std::uint64_t reversed_times, stray_leaves, undefined_regions, bare_records, gaps, flushes, lost,
            untraced_collectives;
    } seen_{};
};

}  // namespace analyzer
