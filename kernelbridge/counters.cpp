#include "kernelbridge/counters.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <papi.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>

#include "kernelbridge/perf.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace kernelbridge {
namespace {

/// Loads a copy of the library that the loader takes for another file, so that its state is ours alone.
void* load_private_copy(const char* path) {
    const support::Descriptor original(open(path, O_RDONLY | O_CLOEXEC));
    // The loader knows the copy by this descriptor's number, so it stays open for good.
    const int copy = original ? memfd_create("libpapi", MFD_CLOEXEC) : -1;
    if (copy < 0) return nullptr;
    while (sendfile(copy, original.get(), nullptr, 1 << 30) > 0) {
    }
    const std::string name = "/proc/self/fd/" + std::to_string(copy);
#ifdef MPIANALYZE_SANITIZED
    constexpr int binding = 0;  // sanitizers refuse RTLD_DEEPBIND
#else
    constexpr int binding = RTLD_DEEPBIND;
#endif
    void* library = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL | binding);
    if (library == nullptr) close(copy);
    return library;
}

/// The functions of PAPI that we call. The library is never unloaded.
struct Papi {
    Papi() {
        // Loading it by name first lets the usual search find it, and gives that name to the program's own copy.
        void* shared = dlopen(MPIANALYZE_PAPI_SONAME, RTLD_LAZY | RTLD_LOCAL);
        if (shared == nullptr) shared = dlopen(MPIANALYZE_PAPI_PATH, RTLD_LAZY | RTLD_LOCAL);
        link_map* map = nullptr;
        if (shared == nullptr || dlinfo(shared, RTLD_DI_LINKMAP, &map) != 0) {
            problem = MPIANALYZE_PAPI_SONAME " was not found; install PAPI, or add it to LD_LIBRARY_PATH";
            return;
        }
        library = load_private_copy(map->l_name);
        if (library == nullptr) library = shared;

#define MPIANALYZE_BIND(function) bind(function, "PAPI_" #function)
        MPIANALYZE_BIND(library_init), MPIANALYZE_BIND(thread_init);
        MPIANALYZE_BIND(register_thread), MPIANALYZE_BIND(unregister_thread);
        MPIANALYZE_BIND(strerror), MPIANALYZE_BIND(event_name_to_code), MPIANALYZE_BIND(get_event_info);
        MPIANALYZE_BIND(create_eventset), MPIANALYZE_BIND(cleanup_eventset), MPIANALYZE_BIND(destroy_eventset);
        MPIANALYZE_BIND(add_event), MPIANALYZE_BIND(start), MPIANALYZE_BIND(stop), MPIANALYZE_BIND(read);
#undef MPIANALYZE_BIND
        if (!problem.empty()) return;

        int status = library_init(PAPI_VER_CURRENT);
        if (status == PAPI_VER_CURRENT) status = thread_init([] { return static_cast<unsigned long>(gettid()); });
        if (status != PAPI_OK) problem = "PAPI does not start: " + explain(status);
    }

    template <typename Function>
    void bind(Function& function, const char* name) {
        function = reinterpret_cast<Function>(dlsym(library, name));
        if (function == nullptr) problem = std::string("this PAPI has no ") + name;
    }

    std::string explain(int status) const {
        const char* text = strerror(status);
        return text != nullptr ? text : "error " + std::to_string(status);
    }

    void* library = nullptr;
    std::string problem;
    std::mutex set_up;  // PAPI's tables of event names are not safe for threads
    decltype(&PAPI_library_init) library_init = nullptr;
    decltype(&PAPI_thread_init) thread_init = nullptr;
    decltype(&PAPI_register_thread) register_thread = nullptr;
    decltype(&PAPI_unregister_thread) unregister_thread = nullptr;
    decltype(&PAPI_strerror) strerror = nullptr;
    decltype(&PAPI_event_name_to_code) event_name_to_code = nullptr;
    decltype(&PAPI_get_event_info) get_event_info = nullptr;
    decltype(&PAPI_create_eventset) create_eventset = nullptr;
    decltype(&PAPI_cleanup_eventset) cleanup_eventset = nullptr;
    decltype(&PAPI_destroy_eventset) destroy_eventset = nullptr;
    decltype(&PAPI_add_event) add_event = nullptr;
    decltype(&PAPI_start) start = nullptr;
    decltype(&PAPI_stop) stop = nullptr;
    decltype(&PAPI_read) read = nullptr;
};

Papi& papi() {
    // Threads may still be counting while static objects are destroyed.
    static Papi* const instance = new Papi;
    return *instance;
}

std::string unit_of(const std::string& name, const PAPI_event_info_t& info) {
    if (info.units[0] != '\0') return info.units;
    const std::string lower = support::lower_case(name);
    for (const char* clock : {"task-clock", "cpu-clock", "task_clock", "cpu_clock"}) {
        if (lower.find(clock) != std::string::npos) return "ns";
    }
    return "#";
}

std::string not_counted(const std::string& name, const std::string& why) {
    return "PAPI event '" + support::printable(name) + "' is not counted: " + why;
}

/// PAPI reports a refused perf_event_open as an event that does not exist.
std::string with_cure(const std::string& cause) {
    const std::string refusal = perf_refusal();
    return refusal.empty() ? cause + "; papi_avail and papi_native_avail list this machine's events" : refusal;
}

}  // namespace

Counters::Counters(std::string_view events) : owner_(gettid()) {
    const std::vector<std::string> names = support::split_list(events);
    if (names.empty()) return;
    if (!papi().problem.empty()) {
        warnings_.push_back("no PAPI counters: " + papi().problem);
        return;
    }
    const std::lock_guard lock(papi().set_up);
    // PAPI 7 crashes when a thread that it does not know looks an event up.
    if (const int status = papi().register_thread(); status != PAPI_OK) {
        warnings_.push_back("no PAPI counters on some threads: " + papi().explain(status));
        return;
    }
    for (const std::string& name : names) add(name);
    for (EventSet& set : sets_) {
        if (set.counters.empty()) continue;
        if (const int status = papi().start(set.handle); status != PAPI_OK) {
            for (const CounterInfo& counter : set.counters) {
                warnings_.push_back(not_counted(counter.name, with_cure(papi().explain(status))));
            }
            set.counters.clear();
        }
        counters_.insert(counters_.end(), set.counters.begin(), set.counters.end());
    }
}

void Counters::add(const std::string& name) {
    int code = 0;
    int status = papi().event_name_to_code(name.c_str(), &code);
    PAPI_event_info_t info{};
    if (status == PAPI_OK) status = papi().get_event_info(code, &info);
    if (status != PAPI_OK) {
        warnings_.push_back(not_counted(name, with_cure("PAPI does not know it here")));
        return;
    }

    auto set = std::find_if(sets_.begin(), sets_.end(),
                            [&](const EventSet& candidate) { return candidate.component == info.component_index; });
    if (set == sets_.end()) {
        set = sets_.insert(set, {PAPI_NULL, info.component_index, {}});
        status = papi().create_eventset(&set->handle);
    }
    for (const CounterInfo& counter : set->counters) {
        if (support::lower_case(counter.name) == support::lower_case(name)) return;
    }
    if (status == PAPI_OK) status = papi().add_event(set->handle, code);
    if (status != PAPI_OK) {
        warnings_.push_back(not_counted(name, with_cure("it is unavailable (" + papi().explain(status) + ")")));
        return;
    }
    set->counters.push_back({name, unit_of(name, info), info.long_descr});
}

Counters::~Counters() {
    if (sets_.empty() || owner_ != gettid()) return;
    const std::lock_guard lock(papi().set_up);
    for (EventSet& set : sets_) {
        std::vector<long long> totals(set.counters.size());
        if (!totals.empty()) papi().stop(set.handle, totals.data());
        papi().cleanup_eventset(set.handle);
        papi().destroy_eventset(&set.handle);
    }
    papi().unregister_thread();
}

bool Counters::read(std::span<std::int64_t> values) {
    static_assert(sizeof(long long) == sizeof(std::int64_t));
    if (values.size() < counters_.size()) return false;
    auto* next = reinterpret_cast<long long*>(values.data());
    for (const EventSet& set : sets_) {
        if (!set.counters.empty() && papi().read(set.handle, next) != PAPI_OK) return false;
        next += set.counters.size();
    }
    return true;
}

}  // namespace kernelbridge
