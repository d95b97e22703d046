// The part of OpenMP 5's tool interface that the recorder uses. The standard fixes these numbers and layouts. They are
// stated here because GCC comes without omp-tools.h, and the runtime is only chosen when the job starts.
#pragma once

#include <cstdint>

namespace pmpi::ompt {

union Data {
    std::uint64_t value;
    void* pointer;
};

enum class Event : int {
    thread_end = 2,
    parallel_begin = 3,
    parallel_end = 4,
    task_create = 5,
    task_schedule = 6,
    implicit_task = 7,
    sync_region_wait = 16,
    mutex_released = 17,
    work = 20,
    masked = 21,
    mutex_acquire = 26,
    mutex_acquired = 27,
    nest_lock = 28,
};

enum class Endpoint : int { begin = 1, end = 2 };

enum class Sync : int {
    barrier = 1,
    implicit_barrier = 2,
    explicit_barrier = 3,
    implementation_barrier = 4,
    taskwait = 5,
    taskgroup = 6,
    workshare_barrier = 8,
    parallel_barrier = 9,
};

/// Since OpenMP 5.2 a loop's schedule is part of its kind.
enum class Work : int { loop = 1, sections = 2, single = 3, workshare = 5, static_loop = 10, other_loop = 13 };

enum class Mutex : int {
    lock = 1,
    test_lock = 2,
    nest_lock = 3,
    test_nest_lock = 4,
    critical = 5,
    atomic = 6,
    ordered = 7
};

enum class TaskStatus : int { complete = 1, yield = 2, cancel = 3, detach = 4, switched = 7 };

inline constexpr int implicit_task_flag = 0x2;
inline constexpr int explicit_task_flag = 0x4;
inline constexpr int league_flag = 0x40000000;

using Function = void (*)();
using Lookup = Function (*)(const char* name);
/// Returns less than `sometimes` if the runtime never makes that call.
using SetCallback = int (*)(Event event, Function callback);
inline constexpr int sometimes = 3;

struct Tool {
    int (*initialize)(Lookup lookup, int initial_device, Data* tool_data);
    void (*finalize)(Data* tool_data);
    Data tool_data;
};

using StartTool = Tool* (*)(unsigned version, const char* runtime);

}  // namespace pmpi::ompt
