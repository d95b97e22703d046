#include "pmpi/probing/probes.hpp"

#include <cstdlib>

#include "pmpi/base/loaded_module.hpp"
#include "pmpi/core/imports.hpp"
#include "pmpi/core/recorder.hpp"
#include "pmpi/core/thread.hpp"

namespace pmpi {
namespace {

/// From malloc, since the program may have an operator new of its own.
struct Start {
    void* (*function)(void*);
    void* argument;
};

void* start_with_location(void* data) {
    const Start start = *static_cast<Start*>(data);
    std::free(data);
    if (const Visit visit; Thread* thread = visit.thread())
        guarded([&] { thread->recorder().source<Probes>().start_thread(*thread); });
    return start.function(start.argument);
}

int create_thread(pthread_t* thread, const pthread_attr_t* attributes, void* (*function)(void*), void* argument) {
    Recorder* const recorder = Recorder::existing();
    // Threads that MPI or the recorder starts are not the program's.
    const bool wanted = here.active == nullptr && mode != Mode::stopped && recorder != nullptr &&
                        recorder->source<Probes>().wants_threads();
    auto* const start = wanted ? static_cast<Start*>(std::malloc(sizeof(Start))) : nullptr;
    if (start == nullptr) return pthread_create(thread, attributes, function, argument);
    *start = {function, argument};
    const int error = pthread_create(thread, attributes, start_with_location, start);
    if (error != 0) std::free(start);
    return error;
}

}  // namespace

void intercept_thread_starts(CodeMap& code) {
    static std::atomic<std::uint64_t> done;
    std::unique_lock no_fork(code.loader_mutex());
    const std::uint64_t loaded = LoaderCounts::now().loaded;
    no_fork.unlock();
    const Redirection redirection{"pthread_create", reinterpret_cast<void*>(create_thread)};
    if (done.exchange(loaded) != loaded) redirect_imports(code, {&redirection, 1});
}

}  // namespace pmpi
