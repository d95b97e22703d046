#include "pmpi/python/snapshots.hpp"

namespace pmpi::python {

void Snapshots::look() {
    memory_.refresh();
    if (!runs_in(runtime_, memory_, state_, id_)) state_ = find_thread_state(runtime_, memory_, id_);
    has_walked_ = state_ != 0 && reader_.walk(runtime_, memory_, state_);
}

void Snapshots::keep(std::uint64_t time) {
    std::optional<PythonStack> stack;
    if (state_ == 0) stack.emplace();
    if (has_walked_) stack = reader_.name(runtime_, memory_);
    if (!stack) return;
    const std::lock_guard lock(mutex_);
    if (waiting_.size() == most_waiting) waiting_.pop_front();
    waiting_.push_back({time, std::move(*stack)});
}

std::optional<Snapshots::Match> Snapshots::at(std::uint64_t time) {
    const std::lock_guard lock(mutex_);
    for (; !waiting_.empty() && waiting_.front().time < time; waiting_.pop_front())
        earlier_ = std::move(waiting_.front());
    const std::uint64_t before = earlier_ ? time - earlier_->time : UINT64_MAX;
    const std::uint64_t after = !waiting_.empty() ? waiting_.front().time - time : UINT64_MAX;
    if (std::min(before, after) > near) return std::nullopt;
    const PythonStack& stack = after <= same_moment || after <= before ? waiting_.front().stack : earlier_->stack;
    const bool has_stayed = std::max(before, after) <= near && earlier_->stack == waiting_.front().stack;
    return Match{stack, after <= same_moment || has_stayed};
}

}  // namespace pmpi::python
