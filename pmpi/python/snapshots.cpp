#include "pmpi/python/snapshots.hpp"

namespace pmpi::python {

void Snapshots::look() {
    memory_.refresh();
    if (!runs_in(runtime_, memory_, state_, id_)) state_ = find_thread_state(runtime_, memory_, id_);
    has_walked_ = state_ != 0 && reader_.walk(runtime_, memory_, state_);
}

void Snapshots::keep(std::uint64_t time, bool running) {
    std::optional<PythonStack> stack;
    if (state_ == 0) stack.emplace();
    if (has_walked_) stack = reader_.name(runtime_, memory_);
    if (!stack) return;
    const std::lock_guard lock(mutex_);
    if (waiting_.size() == most_waiting) waiting_.pop_front();
    waiting_.push_back({time, running, std::move(*stack)});
}

const Snapshots::Snapshot* Snapshots::nearest(std::uint64_t time) {
    for (; !waiting_.empty() && waiting_.front().time < time; waiting_.pop_front())
        earlier_ = std::move(waiting_.front());
    // A later one comes first, so that each is used once.
    if (!waiting_.empty() && waiting_.front().time - time <= near) return &waiting_.front();
    return earlier_ && time - earlier_->time <= near ? &*earlier_ : nullptr;
}

/// Whether the thread stopped as soon after the sample as the kernel manages that.
bool Snapshots::is_of_moment(const Snapshot& snapshot, std::uint64_t time) {
    if (snapshot.running || snapshot.time < time) return false;
    const std::uint64_t delay = snapshot.time - time;
    quickest_switch_ = std::min(quickest_switch_, delay);
    return delay <= std::min(2 * quickest_switch_ + switch_jitter, longest_switch);
}

/// Learns the native frames below the innermost Python frame, or else cuts off the unknown ones and returns false.
bool Snapshots::check_callees(std::vector<Frame>& frames, bool is_sure) {
    const auto is_python = [](const Frame& frame) { return frame.interpreted != Frame::native; };
    auto frame = std::ranges::find_if(frames, is_python);
    if (frame == frames.end()) return true;
    std::uint64_t hash = mix(1, frame->interpreted);
    for (; frame != frames.begin(); --frame) {
        hash = mix(hash, std::prev(frame)->function);
        if (is_sure && callees_.size() < most_callees) ++callees_[hash];
        const auto seen = callees_.find(hash);
        if (is_sure || (seen != callees_.end() && seen->second >= enough_sightings)) continue;
        frames.erase(frames.begin(), frame);
        return false;
    }
    return true;
}

bool Snapshots::rewrite(std::uint64_t time, std::vector<Frame>& frames, bool& complete) {
    std::unique_lock lock(mutex_);
    const Snapshot* found = nearest(time);
    if (found == nullptr) return false;
    const Snapshot snapshot = *found;
    lock.unlock();
    interleave(runtime_, snapshot.stack, frames, complete);
    return check_callees(frames, is_of_moment(snapshot, time));
}

}  // namespace pmpi::python
