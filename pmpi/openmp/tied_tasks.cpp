// libmpirecord-tied.so, which is preloaded ahead of libomp for programs built with GCC.
//
// GCC's tasks cannot move between threads, and libgomp ignores the clause `untied`. libomp schedules by it, and then a
// mix of tied and untied tasks can wait for each other for ever. So the clause is dropped here.
#include <dlfcn.h>

#include <atomic>

namespace {

constexpr unsigned untied = 1;

template <class Function>
Function next(std::atomic<Function>& known, const char* name) {
    Function function = known.load(std::memory_order_relaxed);
    if (function == nullptr) known = function = reinterpret_cast<Function>(dlsym(RTLD_NEXT, name));
    return function;
}

}  // namespace

// Each ends in a tail call, so libomp still sees the program's address.
extern "C" {

void GOMP_task(void* body, void* data, void* copy, long size, long alignment, bool defer, unsigned flags, void* depend,
               int priority, void* detach) {
    static std::atomic<decltype(&GOMP_task)> known;
    next(known, "GOMP_task")(body, data, copy, size, alignment, defer, flags & ~untied, depend, priority, detach);
}

void GOMP_taskloop(void* body, void* data, void* copy, long size, long alignment, unsigned flags, long tasks,
                   int priority, long start, long end, long step) {
    static std::atomic<decltype(&GOMP_taskloop)> known;
    next(known, "GOMP_taskloop")(body, data, copy, size, alignment, flags & ~untied, tasks, priority, start, end, step);
}

void GOMP_taskloop_ull(void* body, void* data, void* copy, long size, long alignment, unsigned flags, long tasks,
                       int priority, long start, long end, long step) {
    static std::atomic<decltype(&GOMP_taskloop_ull)> known;
    next(known, "GOMP_taskloop_ull")(body, data, copy, size, alignment, flags & ~untied, tasks, priority, start, end,
                                     step);
}
}
