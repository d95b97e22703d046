// Turns a thread's Enter and Leave events into its timeline.
#pragma once

#include <cstdint>
#include <vector>

#include "analyzer/base/store/flat_map.hpp"
#include "analyzer/import/otf2/limits.hpp"
#include "analyzer/import/otf2/record_file.hpp"
#include "analyzer/model/trace.hpp"

namespace analyzer {

/// Regions are known here by the location's own ids, so that the usual event costs one lookup. The last step stays
/// open until the next begins, since only then is it known whether it leads up to an MPI call.
class TimelineBuilder {
public:
    /// What an Enter does.
    struct Entry {
        enum class Kind : std::uint8_t { region, call, kernel, looked_through };

        Kind kind = Kind::looked_through;
        CallRole role = CallRole::other;
        bool is_barrier = false;
        bool is_mpi = false;
        NodeId node{};
        NodeId lead_up = none<NodeId>;  // of a call that no other call encloses, or of a construct
        RegionId region{};
        bool is_file_call = false;
    };

    TimelineBuilder(const Definitions& definitions, Thread& thread);

    /// Must come before any other event.
    void start(Time time);

    /// `resolve()` returns a CallPath with our ids of the region, the site and the stack. It is called the first time
    /// that they are needed.
    template <class Resolve>
    const Entry& enter(Time time, std::uint32_t region, std::uint32_t site, std::uint32_t stack, Resolve resolve) {
        const WideKey key{joined(stack, number(node_)), joined(region, site)};
        const Entry* entry = entries_.find(key);
        if (!entry) [[unlikely]]
            entry = &entries_.find_or_add(key, make_entry(resolve()));
        if (stack_.size() == limits::nesting) [[unlikely]]
            limits::throw_exceeded(limits::Limit::deepest_nesting);
        stack_.push_back({region, node_, entry->kind, role_, in_call_});
        if (entry->kind == Entry::Kind::kernel) {
            enter_kernel(time, entry->region);
        } else if (entry->kind != Entry::Kind::looked_through) {
            if (entry->lead_up != none<NodeId>) lead_up_to(entry->lead_up);
            node_ = entry->node;
            role_ = entry->role;
            in_call_ = entry->kind == Entry::Kind::call;
            begin_step(time, true);
            if (entry->is_mpi) thread_.last_call = step();
            if (entry->is_file_call) after_file_call_ = step() + 1;
        }
        return *entry;
    }

    /// Whether leaving `region` would end the current MPI call.
    bool ends_call(std::uint32_t region) const {
        return !stack_.empty() && stack_.back().region == region && stack_.back().kind == Entry::Kind::call;
    }

    /// False if `region` is not the innermost. Then all regions inside it are left too, or none if it is not open.
    bool leave(Time time, std::uint32_t region) {
        if (stack_.empty() || stack_.back().region != region) [[unlikely]] {
            unwind(time, region);
            return false;
        }
        pop(time);
        return true;
    }

    /// Starts a step in the same place, to set a record apart that has no MPI call around it.
    void split(Time time) { begin_step(time, false); }

    /// Between the two, time outside MPI calls is spent in `region`.
    void pause(Time time, RegionId region);
    void resume(Time time);

    /// A node of this thread for a call path of another.
    NodeId copy_path(const TimelineBuilder& other, NodeId node);
    /// The thread forked a team, and has now begun its own part.
    void note_fork(Time fork, Time time);
    /// Between the two, the thread works in a team whose master forked it at `under`.
    void begin_work(Time fork, Time time, NodeId under);
    void end_work(Time time) { leave(time, team_frame); }

    /// Closes what is open. Returns the thread's call paths, whose parents are NodeIds.
    std::vector<CallPath> finish(Time time);

    StepIndex step() const { return thread_.steps.size(); }
    Time step_begin() const { return step_begin_; }
    NodeId node() const { return node_; }
    bool in_call() const { return in_call_; }
    /// The innermost region.
    const Region& region() const { return definitions_.regions[paths_[number(node_)].region]; }
    bool in_blocking_call() const { return region().kind == RegionKind::blocking; }
    bool in_c_library() const { return in_blocking_call() || region().kind == RegionKind::file_call; }
    CallRole role() const { return role_; }

private:
    /// Stands on the stack in the place of a region.
    static constexpr std::uint32_t team_frame = UINT32_MAX - 1;

    struct Frame {
        std::uint32_t region;
        NodeId outer_node;
        Entry::Kind kind;
        CallRole outer_role;
        bool outer_in_call;
    };

    void begin_step(Time time, bool entered) {
        if (thread_.steps.size() == limits::steps_per_thread) [[unlikely]]
            limits::throw_exceeded(limits::Limit::most_steps);
        thread_.steps.push_back({number(open_node_), open_entered_});
        thread_.times.push_back(time);
        open_node_ = gap_ == none<NodeId> || in_call_ ? node_ : gap_;
        open_entered_ = entered;
        step_begin_ = time;
    }

    void lead_up_to(NodeId lead_up) {
        if (gap_ != none<NodeId>) [[unlikely]]
            return;
        open_node_ = lead_up;
        if (step() == resumed_at_) [[unlikely]]
            name_interrupted_code(lead_up);
    }

    void pop(Time time) {
        const Frame frame = stack_.back();
        stack_.pop_back();
        if (frame.kind == Entry::Kind::kernel) {
            leave_kernel(time);
        } else if (frame.kind != Entry::Kind::looked_through) {
            node_ = frame.outer_node;
            role_ = frame.outer_role;
            in_call_ = frame.outer_in_call;
            begin_step(time, false);
            if (step() == after_file_call_) [[unlikely]]
                resume_code();
        }
    }

    Entry make_entry(const CallPath& entered);
    NodeId node_for(const CallPath& path);
    /// The step that has just begun goes on with the code that the step before it interrupted.
    void resume_code();
    void name_interrupted_code(NodeId lead_up);
    bool names_code_before(const Region& construct) const;
    void enter_kernel(Time time, RegionId region);
    void leave_kernel(Time time);
    void unwind(Time time, std::uint32_t region);

    const Definitions& definitions_;
    Thread& thread_;
    FlatMap<WideKey, Entry> entries_;
    FlatMap<WideKey, NodeId> nodes_;
    std::vector<CallPath> paths_;
    std::vector<Frame> stack_;
    std::vector<std::uint64_t> open_kernel_spans_;
    NodeId node_{};
    NodeId open_node_{};
    NodeId gap_ = none<NodeId>;
    StepIndex paused_at_ = no_step;
    StepIndex after_file_call_ = no_step;
    /// Every second step from the first of these to the other is one stretch of code, and leads up to the same call.
    /// Pauses and file I/O lie between them, so a line in a log does not give a rank's work another name.
    StepIndex interrupted_at_ = no_step;
    StepIndex resumed_at_ = no_step;
    bool open_entered_ = true;
    bool in_call_ = false;
    CallRole role_ = CallRole::other;
    Time step_begin_ = 0;
};

inline WideKey key_of(const CallPath& path) {
    // A stack implies its site, and no trace has as many strings as this bit stands for.
    constexpr std::uint32_t is_stack = 1U << 31;
    const std::uint32_t caller = path.stack == none<ContextId> ? number(path.site) : number(path.stack) | is_stack;
    return {joined(number(path.parent), number(path.region)), joined(number(path.leads_to), caller)};
}

}  // namespace analyzer
