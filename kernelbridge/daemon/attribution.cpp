#include "kernelbridge/daemon/attribution.hpp"

#include <algorithm>
#include <utility>

namespace kernelbridge::daemon {
namespace {

constexpr std::uint64_t sector_size = 512;

/// Requests to a stacked device never complete under its number, so they would pile up.
constexpr std::size_t most_requests = 16384;
constexpr std::uint64_t longest_request = 30'000'000'000;

/// A flush has no sector, so it is filed under one that no device has.
constexpr std::uint64_t flush_sector = UINT64_MAX - 1;

}  // namespace

void Attribution::watch(pid_t thread, bool wakeups, bool block) {
    forget(thread);
    threads_[thread] = {wakeups, block};
}

void Attribution::forget(pid_t thread) {
    const auto found = threads_.find(thread);
    if (found == threads_.end()) return;
    local_ids_.erase(found->second.global);
    threads_.erase(found);
    for (auto& [cpu, queue] : queues_) std::erase_if(queue, [&](const Wait& wait) { return wait.thread == thread; });
    std::erase_if(requests_, [&](const auto& request) { return request.second.thread == thread; });
}

void Attribution::add(const NodeEvent& event, std::vector<Observation>& observations) {
    std::visit([&](const auto& what) { on(event, what, observations); }, event.what);
}

void Attribution::reset() {
    for (auto& [id, thread] : threads_) thread = {thread.wakeups, thread.block, thread.global};
    queues_.clear();
    requests_.clear();
}

std::optional<std::vector<GlobalId>> Attribution::global_ids() const {
    std::vector<GlobalId> ids;
    for (const auto& [id, thread] : threads_) {
        if (!thread.wakeups) continue;
        if (thread.global == GlobalId::idle) return std::nullopt;
        ids.push_back(thread.global);
    }
    std::sort(ids.begin(), ids.end());
    return ids;
}

void Attribution::on(const NodeEvent& /*event*/, const NodeEvent::ThreadEnd& end,
                     std::vector<Observation>& /*observations*/) {
    forget(end.thread);
}

void Attribution::on(const NodeEvent& event, const NodeEvent::Switch& change, std::vector<Observation>& observations) {
    if (auto* next = find(change.next)) {
        Thread& thread = next->second;
        dequeue(*next, event.time);
        if (thread.wakeup) {
            thread.wakeup->end = event.time;
            observations.push_back(*std::exchange(thread.wakeup, std::nullopt));
        }
        thread.state = State::running;
    }

    std::vector<Wait>& queue = queues_[event.cpu];
    for (Wait& wait : queue) {
        const std::int64_t end = wait.end.value_or(event.time);
        if (event.task.global != GlobalId::idle && event.task.thread != wait.thread &&
            time_between(wait.begin, end) >= shortest_turn) {
            observations.push_back({wait.thread, Kind::ran_instead, wait.begin, end,
                                    static_cast<std::uint64_t>(event.cpu), event.task, change.name});
        }
        wait.begin = event.time;
    }
    std::erase_if(queue, [](const Wait& wait) { return wait.end.has_value(); });

    const auto leaving = threads_.find(event.task.thread);
    if (leaving == threads_.end() || !leaving->second.wakeups) return;
    if (leaving->second.global != event.task.global) {
        local_ids_.erase(leaving->second.global);
        leaving->second.global = event.task.global;
        local_ids_[event.task.global] = leaving->first;
    }
    dequeue(*leaving, event.time);
    leaving->second.state = State::blocked;
    if (change.stays_ready) enqueue(*leaving, event.cpu, event.time);
}

void Attribution::on(const NodeEvent& event, const NodeEvent::Waking& waking, std::vector<Observation>&) {
    auto* woken = find(waking.woken);
    if (woken == nullptr || woken->second.state != State::blocked) return;
    woken->second.wakeup = {
        woken->first, Kind::woken_by, event.time, event.time, 0, waking.in_interrupt ? Task{} : event.task};
    enqueue(*woken, waking.cpu, event.time);
}

void Attribution::on(const NodeEvent& event, const NodeEvent::Migration& migration, std::vector<Observation>&) {
    auto* moved = find(migration.moved);
    if (moved == nullptr || moved->second.state != State::ready || moved->second.cpu == migration.cpu) return;
    dequeue(*moved, event.time);
    enqueue(*moved, migration.cpu, event.time);
}

void Attribution::on(const NodeEvent& event, const NodeEvent::BlockRequest& request,
                     std::vector<Observation>& observations) {
    const std::uint64_t sector = request.sectors == 0 ? flush_sector : request.sector;
    if (request.completed) {
        // Neighbouring requests are merged, and complete as one.
        const std::pair end(request.device, sector + std::max<std::uint64_t>(request.sectors, 1));
        for (auto next = requests_.lower_bound({request.device, sector});
             next != requests_.end() && next->first < end;) {
            next->second.end = event.time;
            observations.push_back(std::move(next->second));
            next = requests_.erase(next);
        }
        return;
    }
    const auto thread = threads_.find(event.task.thread);
    if (thread == threads_.end() || !thread->second.block) return;
    if (requests_.size() >= most_requests) {
        std::erase_if(requests_,
                      [&](const auto& old) { return time_between(old.second.begin, event.time) > longest_request; });
        if (requests_.size() > most_requests / 2) requests_.clear();
    }
    requests_[{request.device, sector}] = {
        thread->first,     Kind::block_io, event.time, event.time, request.sectors * sector_size, {},
        request.operation, request.device};
}

std::pair<const pid_t, Attribution::Thread>* Attribution::find(GlobalId id) {
    const auto local = local_ids_.find(id);
    return local != local_ids_.end() ? &*threads_.find(local->second) : nullptr;
}

void Attribution::enqueue(std::pair<const pid_t, Thread>& entry, int cpu, std::int64_t time) {
    entry.second.state = State::ready;
    entry.second.cpu = cpu;
    queues_[cpu].push_back({entry.first, time, std::nullopt});
}

/// Ends the thread's wait on a run queue. The entry is kept until that CPU's next switch shows which task ran
/// meanwhile.
void Attribution::dequeue(std::pair<const pid_t, Thread>& entry, std::int64_t time) {
    if (entry.second.state != State::ready) return;
    std::vector<Wait>& queue = queues_[entry.second.cpu];
    for (Wait& wait : queue) {
        if (wait.thread == entry.first && !wait.end) wait.end = time;
    }
    std::erase_if(queue,
                  [](const Wait& wait) { return wait.end && time_between(wait.begin, *wait.end) < shortest_turn; });
}

}  // namespace kernelbridge::daemon
