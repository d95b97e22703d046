// The regions and locks of a process's OpenMP code.
#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>

#include "otf2writer/record.hpp"

namespace pmpi {
class Recorder;
}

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

}  // namespace pmpi::openmp
