#include "analyzer/core/waits/stream_rules.hpp"

namespace analyzer {
namespace {

/// Linux's default. A pipe whose pages are partly used is full at half of that, and a socket holds more.
constexpr std::uint64_t pipe_capacity = 65'536;
/// A Unix socket is also full with some hundreds of small messages.
constexpr std::uint64_t fewest_filling_writes = 128;
/// A write that nobody is seen to read has waited if it took this long.
constexpr Duration longest_copy = 1'000'000;
/// Of the reads and writes that are kept, which bounds the memory.
constexpr std::size_t most_remembered_uses = 1 << 16;

}  // namespace

void StreamRules::take(const ChannelUse& use) {
    switch (use.action) {
    case Action::write:
        if (unread_.size() == most_remembered_uses) retire_write();
        unread_.push_back({use, written_ += use.bytes, unread_.size()});
        latest_ = use;
        break;
    case Action::ready: wake(use); break;
    case Action::read: read(use); break;
    case Action::close: latest_ = closed_ = use; break;
    case Action::connect: connected_ = use; break;
    case Action::accept:
        is_served_ = true;
        depend(use, std::exchange(connected_, std::nullopt));
        break;
    default: break;
    }
}

void StreamRules::finish() {
    while (!unread_.empty()) retire_write();
}

/// Another thread may have read the data by the time that the poll returns.
void StreamRules::wake(const ChannelUse& poll) {
    const std::optional<ChannelUse> cause = unread_.empty() ? latest_ : unread_.front().use;
    if (cause && cause->call.enter > poll.call.enter) depend(poll, cause);
}

void StreamRules::read(const ChannelUse& use) {
    if (use.bytes == 0) {
        if (closed_) {
            read_ = written_;
            finish();
        }
        return depend(use, closed_);
    }
    const bool is_seen = !unread_.empty() && unread_.front().end - unread_.front().use.bytes <= read_;
    depend(use, is_seen ? std::optional(unread_.front().use) : std::nullopt);
    if (reads_.size() == most_remembered_uses) reads_.pop_front();
    // Several readers may return in another order than they came.
    if (reads_.empty() || reads_.back().call.enter <= use.call.enter) reads_.push_back({use.call.start(), read_});
    read_ = std::min(written_, read_ + use.bytes);
    while (!unread_.empty() && unread_.front().end <= read_) retire_write();
}

void StreamRules::depend(const ChannelUse& waiter, const std::optional<ChannelUse>& cause) {
    // A thread that tends a pipe waits for work, and so does a launcher that passes on what its ranks print.
    const bool tends = (waiter.by_helper && medium_of(waiter.channel) == Medium::pipe) ||
                       (cause && cause->by_mpi_rank && !waiter.by_mpi_rank);
    const bool is_idle = is_served_ || tends;
    if (!cause) return found_.add_unended(is_idle ? WaitKind::idle : WaitKind::wait_outside, waiter.call);
    if (cause->call.thread == waiter.call.thread) return;
    const WaitKind kind = is_idle ? WaitKind::idle : WaitKind::wait_for_data;
    const Call& call = waiter.waiter_for(cause->call.enter);
    CallStart ready = cause->call.start();
    // What is left of the clocks' error must not make the data come after the read.
    ready.enter = std::min(ready.enter, call.leave);
    found_.link(kind, call, ready);
    if (&call == &waiter.poll && waiter.call.leave - waiter.call.enter >= shortest_unended_wait)
        found_.link(kind, waiter.call, ready);
}

const StreamRules::Read* StreamRules::last_read_in(const Call& call) const {
    if (!call.exists()) return nullptr;
    const auto after =
        std::ranges::partition_point(reads_, [&](const Read& one) { return one.call.enter < call.leave; });
    if (after == reads_.begin()) return nullptr;
    const Read& last = *std::prev(after);
    return last.call.enter > call.enter && last.call.thread != call.thread ? &last : nullptr;
}

void StreamRules::retire_write() {
    const Write write = unread_.front();
    unread_.pop_front();
    const ChannelUse& use = write.use;
    const Medium medium = medium_of(use.channel);
    if (reads_.empty()) {
        if (use.call.leave - use.call.enter >= longest_copy) found_.add_unended(WaitKind::wait_outside, use.call);
        return;
    }
    const auto waited_in = [&](const Call& call, std::uint64_t filled_to) {
        const Read* read = last_read_in(call);
        const bool was_full = read && (filled_to > read->first + pipe_capacity / 2 ||
                                       (medium == Medium::unix_socket && write.queued >= fewest_filling_writes));
        if (was_full) found_.link(WaitKind::wait_for_room, call, read->call);
        return was_full;
    };
    if (waited_in(use.call, write.end) || waited_in(use.poll, write.end - use.bytes)) return;
    // A faster writer would have waited for this read.
    if (medium != Medium::pipe || write.end <= pipe_capacity) return;
    const auto after =
        std::ranges::partition_point(reads_, [&](const Read& one) { return one.first < write.end - pipe_capacity; });
    if (after == reads_.begin()) return;
    if (const CallStart& read = std::prev(after)->call; read.enter <= use.call.enter && read.thread != use.call.thread)
        found_.link(WaitKind::wait_for_room, use.call, read);
}

}  // namespace analyzer
