#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <unordered_map>
#include <vector>

#include "pmpi/core/thread.hpp"
#include "pmpi/openmp/worker_feed.hpp"

namespace pmpi::openmp {

enum class Construct : std::uint8_t {
    parallel,
    loop,
    sections,
    single,
    workshare,
    master,
    barrier,
    implicit_barrier,
    task,
    taskwait,
    taskgroup,
    critical,
    critical_block,
    ordered,
    ordered_block,
    set_lock,
    test_lock,
    unset_lock,
};

/// One thread's knowledge of the places where constructs stand.
class Constructs {
public:
    struct Entry {
        std::uint32_t region = otf2writer::no_id;  // stays so if the filter leaves it out
        bool in_program = false;                   // its address tells where it stands
        bool may_fail = false;                     // a lock was asked for here and not taken
        std::uint32_t epoch = 0;
    };

    explicit Constructs(Recorder& recorder) : recorder_(recorder) {}

    /// `address` is where the call into the runtime returns to. If the runtime gives none or one of its own, as it
    /// does after a tail call, the construct is named after `fallback`.
    Entry& at(Construct construct, const void* address, const void* fallback);

    /// Any address in the runtime's library.
    static void set_runtime(const void* address);

private:
    Entry& find(Construct construct, const void* address);

    Recorder& recorder_;
    std::unordered_map<std::uint64_t, Entry> entries_;
};

/// One holding of a lock: which lock of the process it is, and how many had it before.
struct Holding {
    std::uint32_t lock;
    std::uint32_t order;
};

/// Call it while holding the lock. Nothing if the process has too many.
std::optional<Holding> count_holding(std::uint64_t wait_id);

/// What the master of a parallel region tells its workers. It lasts until the region ends.
struct Team {
    std::uint32_t id = otf2writer::no_id;  // its communicator
    std::uint32_t region = otf2writer::no_id;
    const void* address = nullptr;
    std::vector<WorkerFeed*> workers;  // by position; each puts itself there
};

/// Writes one thread's OpenMP events, well nested whatever the runtime leaves unreported.
///
/// A parallel region is recorded for all of its threads or for none, so that their barriers match across a pause.
class Member {
public:
    Member(Thread& thread, WorkerFeed& feed) : thread_(thread), feed_(feed), constructs_(thread.recorder()) {}

    const Thread& thread() const { return thread_; }

    /// Returns null if the region is not to be recorded.
    Team* fork(unsigned threads, const void* address, bool wanted);
    void join();
    /// `team` is what `fork` returned on the master, whose position is 0.
    void begin_team(Team* team, unsigned position);
    void end_team();
    /// Writes that the worker left its last team, unless that is written.
    void catch_up();

    void begin_work(Construct construct, const void* address);
    void end_work();
    void begin_barrier(Construct construct, const void* address);
    /// `last` says that the barrier ends the parallel region.
    void end_barrier(bool last);

    /// The region of a task that is being created, or `no_id`.
    std::uint32_t task_region(const void* address);
    /// The thread turns from one task to another, of that region or of none.
    void switch_task(const void* from, bool finished, const void* to, std::uint32_t region);
    void begin_task_wait(Construct construct, const void* address);
    void end_task_wait();

    void ask_for_lock(Construct construct, std::uint64_t wait_id, const void* address);
    /// `again` says that the thread had the lock already.
    void take_lock(bool again);
    void release_lock(std::uint64_t wait_id, const void* address);

private:
    /// The thread's part in one parallel region.
    struct Level {
        std::uint32_t team = otf2writer::no_id;  // stays so if the region is not recorded
        std::uint32_t parallel = otf2writer::no_id;
        const void* address = nullptr;
        std::uint32_t work = otf2writer::no_id;  // these two are open regions
        std::uint32_t barrier = otf2writer::no_id;
        bool is_master = false;
        bool begun = false;
    };

    struct RunningTask {
        const void* task;
        const void* interrupted;
        std::uint32_t region;
    };

    struct Request {
        Construct construct;
        std::uint64_t wait_id;
        const void* address;
        Constructs::Entry* site;
        std::uint32_t entered;
    };

    struct HeldLock {
        std::uint64_t wait_id;
        std::optional<Holding> holding;
        std::uint32_t outer;  // the open regions of a critical or ordered construct
        std::uint32_t block;
    };

    /// The innermost, if it is recorded.
    Level* level();
    bool recording();
    Constructs::Entry& site(Construct construct, const void* address);
    std::uint32_t team_id(unsigned threads);
    /// Returns the region, or `no_id` if it was not entered.
    std::uint32_t enter(std::uint32_t region);
    /// Makes `region` `no_id`.
    void leave(std::uint32_t& region);
    void drop_request();

    Thread& thread_;
    WorkerFeed& feed_;
    Constructs constructs_;
    std::vector<Level> levels_;
    std::deque<Team> teams_;                                              // by level
    std::map<std::pair<std::size_t, unsigned>, std::uint32_t> team_ids_;  // by level and size
    std::set<std::pair<std::uint32_t, unsigned>> joined_;                 // team and position
    std::vector<RunningTask> tasks_;
    std::vector<std::uint32_t> task_waits_;
    std::optional<Request> request_;
    std::vector<HeldLock> held_;
};

}  // namespace pmpi::openmp
