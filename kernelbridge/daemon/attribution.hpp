// Finds, among the events of a whole node, what happened to the watched threads.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

#include "kernelbridge/event.hpp"

namespace kernelbridge::daemon {

/// Tracepoints give ids of the first PID namespace, which inside a container are not ours.
enum class GlobalId : std::int32_t { idle = 0 };

/// The task that was on the CPU. Its ids are those of our namespace, or 0 if it is outside.
struct Task {
    pid_t process = 0;
    pid_t thread = 0;
    GlobalId global = GlobalId::idle;
};

struct NodeEvent {
    struct Switch {
        std::string name;  // of the task that leaves
        bool stays_ready;
        GlobalId next;
    };
    struct Waking {
        GlobalId woken;
        int cpu;
        bool in_interrupt;
    };
    struct Migration {
        GlobalId moved;
        int cpu;
    };
    struct BlockRequest {
        bool completed;
        std::uint32_t device;
        std::uint64_t sector;
        std::uint32_t sectors;
        const char* operation;
    };

    /// The id no longer stands for the thread that had it: that has ended or run a setuid program, or a new one has it.
    struct ThreadEnd {
        pid_t thread;
    };

    std::int64_t time = 0;
    int cpu = 0;
    Task task;
    std::variant<Switch, Waking, Migration, BlockRequest, ThreadEnd> what;
};

/// A note for one thread, before names have been looked up or hidden.
struct Observation {
    pid_t thread = 0;
    Kind kind = Kind::ran_instead;
    std::int64_t begin = 0;
    std::int64_t end = 0;
    std::uint64_t value = 0;
    Task other = {};           // idle for an interrupt
    std::string text = {};     // the other task's name if the event gave it, or a block operation
    std::uint32_t device = 0;  // as the kernel numbers it
};

/// Follows each watched thread from ready to running to blocked. A ready thread is in one CPU's queue at a time,
/// and whoever leaves that CPU is charged with the time that the thread has spent there since the last switch.
class Attribution {
public:
    /// Shorter turns are not worth a note.
    static constexpr std::uint64_t shortest_turn = 10'000;

    void watch(pid_t thread, bool wakeups, bool block);
    void forget(pid_t thread);

    bool watches(pid_t thread) const { return threads_.contains(thread); }

    /// Takes events in time order. A thread is forgotten at its ThreadEnd.
    void add(const NodeEvent& event, std::vector<Observation>& observations);

    /// Drops what was in progress, after events were lost.
    void reset();

    /// Those of the threads watched for wake-ups. A thread's is known once it has left a CPU; until then, nothing.
    std::optional<std::vector<GlobalId>> global_ids() const;

private:
    enum class State : std::uint8_t { running, ready, blocked };
    struct Thread {
        bool wakeups = false;
        bool block = false;
        GlobalId global = GlobalId::idle;
        State state = State::running;
        int cpu = 0;
        std::optional<Observation> wakeup = {};
    };
    struct Wait {
        pid_t thread;
        std::int64_t begin;
        std::optional<std::int64_t> end;  // set if the thread has moved to another queue
    };

    void on(const NodeEvent& event, const NodeEvent::Switch& change, std::vector<Observation>& observations);
    void on(const NodeEvent& event, const NodeEvent::Waking& waking, std::vector<Observation>& observations);
    void on(const NodeEvent& event, const NodeEvent::Migration& migration, std::vector<Observation>& observations);
    void on(const NodeEvent& event, const NodeEvent::BlockRequest& request, std::vector<Observation>& observations);
    void on(const NodeEvent& event, const NodeEvent::ThreadEnd& end, std::vector<Observation>& observations);
    std::pair<const pid_t, Thread>* find(GlobalId id);
    void enqueue(std::pair<const pid_t, Thread>& entry, int cpu, std::int64_t time);
    void dequeue(std::pair<const pid_t, Thread>& entry, std::int64_t time);

    std::unordered_map<pid_t, Thread> threads_;
    std::unordered_map<GlobalId, pid_t> local_ids_;
    std::unordered_map<int, std::vector<Wait>> queues_;
    std::map<std::pair<std::uint32_t, std::uint64_t>, Observation> requests_;  // by device and sector
};

}  // namespace kernelbridge::daemon
