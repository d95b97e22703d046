#include "analyzer/import/otf2/timeline_builder.hpp"

#include "analyzer/model/processes.hpp"

namespace analyzer {

TimelineBuilder::TimelineBuilder(const Definitions& definitions, Thread& thread)
    : definitions_(definitions), thread_(thread) {}

void TimelineBuilder::start(Time time) {
    const bool is_stream = definitions_.threads[thread_.id].is_stream;
    node_for({.region = is_stream ? definitions_.idle_stream_region : root_region_of(definitions_, thread_.id)});
    thread_.times.push_back(time);
    step_begin_ = time;
    // A thread's first step stands for its start, so the pause before the first operation needs another.
    if (is_stream) split(time);
}

NodeId TimelineBuilder::node_for(const CallPath& path) {
    if (paths_.size() == limits::call_paths_per_thread && !nodes_.find(key_of(path)))
        limits::throw_exceeded(limits::Limit::most_call_paths);
    const NodeId node = nodes_.find_or_add(key_of(path), static_cast<NodeId>(paths_.size()));
    if (number(node) == paths_.size()) paths_.push_back(path);
    return node;
}

[[gnu::noinline]] TimelineBuilder::Entry TimelineBuilder::make_entry(const CallPath& entered) {
    const RegionId region = entered.region;
    if (region == none<RegionId>) return {};
    const Region& defined = definitions_.regions[region];
    const auto parent = static_cast<PathId>(node_);
    if (defined.kind == RegionKind::kernel) return {.kind = Entry::Kind::kernel, .region = region};
    // A call of a GPU's driver is one step, and so is a pause of a stream.
    if (this->region().kind == RegionKind::gpu_call && defined.kind != RegionKind::mpi) return {};
    if (definitions_.threads[thread_.id].is_stream && defined.does != Does::on_device) return {};
    if (defined.kind == RegionKind::gpu_call && !in_call_) {
        return {.kind = Entry::Kind::region,
                .node = node_for({parent, region, none<RegionId>, entered.site, entered.stack}),
                .lead_up = node_for({parent, paths_[number(node_)].region, region, entered.site, entered.stack}),
                .region = region};
    }
    if (!defined.is_call()) {
        if (in_call_) return {};
        return {.kind = Entry::Kind::region,
                .is_barrier = defined.construct == Construct::barrier,
                .node = node_for({parent, region}),
                .lead_up = names_code_before(defined)
                               ? node_for({parent, paths_[number(node_)].region, region, defined.address})
                               : none<NodeId>,
                .region = region};
    }
    if (defined.kind == RegionKind::file_call) {
        if (in_call_) return {};
        return {.kind = Entry::Kind::call,
                .node = node_for({parent, region, none<RegionId>, entered.site, entered.stack}),
                .region = region,
                .is_file_call = true};
    }
    const NodeId lead_up =
        in_call_ ? none<NodeId> : node_for({parent, paths_[number(node_)].region, region, entered.site, entered.stack});
    const NodeId call = node_for({parent, region, none<RegionId>, entered.site, entered.stack});
    return {Entry::Kind::call, defined.role, false, defined.kind == RegionKind::mpi, call, lead_up, region};
}

/// Serial code is named after the parallel region that follows it. A loop that GCC schedules without the runtime is
/// named after its barrier, unless that is the one of the parallel region.
bool TimelineBuilder::names_code_before(const Region& construct) const {
    if (construct.construct == Construct::parallel) return stack_.empty() || stack_.back().region != team_frame;
    const Region& around = definitions_.regions[paths_[number(node_)].region];
    return construct.construct == Construct::barrier && around.construct == Construct::parallel &&
           construct.address != none<StringId> && construct.address != around.address;
}

NodeId TimelineBuilder::copy_path(const TimelineBuilder& other, NodeId node) {
    // The root becomes the place to be idle, and a master's root of the same name gets a node of its own.
    if (paths_[0].region == thread_region && !thread_.acts_for_rank(definitions_)) {
        NodeId root{};
        nodes_.take(key_of(paths_[0]), root);
        paths_[0].region = idle_region;
        nodes_.find_or_add(key_of(paths_[0]), root);
    }
    std::vector<CallPath> chain;
    for (auto at = static_cast<PathId>(node); at != none<PathId>; at = chain.back().parent)
        chain.push_back(other.paths_[number(at)]);
    PathId copy = none<PathId>;
    for (; !chain.empty(); chain.pop_back())
        copy = static_cast<PathId>(
            node_for({copy, chain.back().region, none<RegionId>, chain.back().site, chain.back().stack}));
    return static_cast<NodeId>(copy);
}

void TimelineBuilder::note_fork(Time fork, Time time) {
    if (in_call_ || gap_ != none<NodeId> || fork < step_begin_ || fork == time) return;
    const NodeId outer = std::exchange(node_, node_for({static_cast<PathId>(node_), waking_region}));
    begin_step(fork, true);
    node_ = outer;
    begin_step(time, false);
    resume_code();
}

void TimelineBuilder::resume_code() {
    if (step() - 2 != resumed_at_) interrupted_at_ = step() - 2;
    resumed_at_ = step();
}

void TimelineBuilder::name_interrupted_code(NodeId lead_up) {
    for (StepIndex at = interrupted_at_; at < resumed_at_; at += 2) {
        thread_.steps.update(at, [&](Step& before) {
            if (before.node() == node_) before.node_number = number(lead_up);
        });
    }
}

void TimelineBuilder::begin_work(Time fork, Time time, NodeId under) {
    if (stack_.size() == limits::nesting) limits::throw_exceeded(limits::Limit::deepest_nesting);
    thread_.is_worker = true;
    // The time that it took to create the thread is its own too.
    if (step() == 0 && fork < step_begin_) thread_.times.update(0, [&](Time& start) { start = step_begin_ = fork; });
    stack_.push_back({team_frame, node_, Entry::Kind::region, role_, in_call_});
    node_ = node_for({static_cast<PathId>(under), waking_region});
    begin_step(std::clamp(fork, step_begin_, time), true);
    node_ = under;
}

void TimelineBuilder::enter_kernel(Time time, RegionId region) {
    const auto depth = static_cast<std::uint32_t>(open_kernel_spans_.size());
    open_kernel_spans_.push_back(thread_.kernel_spans.size());
    thread_.kernel_spans.push_back({time, time, region, depth});
}

void TimelineBuilder::leave_kernel(Time time) {
    thread_.kernel_spans.update(open_kernel_spans_.back(), [&](KernelSpan& span) { span.end = time; });
    open_kernel_spans_.pop_back();
}

void TimelineBuilder::unwind(Time time, std::uint32_t region) {
    // A search of the whole stack for each stray Leave could take quadratic time.
    constexpr std::size_t deepest_search = 256;
    for (std::size_t inner = 0; inner < std::min(stack_.size(), deepest_search); ++inner) {
        if (stack_[stack_.size() - 1 - inner].region != region) continue;
        for (std::size_t left = 0; left <= inner; ++left) pop(time);
        return;
    }
}

void TimelineBuilder::pause(Time time, RegionId region) {
    paused_at_ = gap_ == none<NodeId> && !in_call_ ? step() + 1 : no_step;
    gap_ = node_for({PathId{0}, region});
    if (!in_call_) begin_step(time, true);
}

void TimelineBuilder::resume(Time time) {
    gap_ = none<NodeId>;
    if (in_call_) return;
    const bool was_one_step = step() == paused_at_;
    begin_step(time, false);
    if (was_one_step) resume_code();
}

std::vector<CallPath> TimelineBuilder::finish(Time time) {
    if (thread_.times.empty()) return {};
    if (in_call_ && !in_c_library()) thread_.last_call_unfinished = true;
    while (!open_kernel_spans_.empty()) leave_kernel(time);
    thread_.steps.push_back({number(open_node_), open_entered_});
    thread_.times.push_back(time);
    return std::move(paths_);
}

}  // namespace analyzer
