#include "kernelbridge/counters.hpp"

#include <dlfcn.h>
#include <link.h>
#include <papi.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <system_error>

#include "kernelbridge/perf.hpp"
#include "support/elf_view.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace kernelbridge {
namespace {

/// Loads a copy of the library that shares no variable with the program's. Returns null on failure.
///
/// In the copy, DT_SYMBOLIC takes the place of the soname. It then binds its own symbols to itself, and all others as
/// the program does. RTLD_DEEPBIND would also bind it to the C library's free, past a preloaded allocator.
void* load_private_copy(const char* path) {
    const support::Mapping original = support::map_file(path);
    const support::ElfView elf(original.bytes());
    const Elf64_Phdr segment = elf.segment(PT_DYNAMIC);
    const auto tags = elf.array<Elf64_Dyn>(segment.p_offset, segment.p_filesz / sizeof(Elf64_Dyn));
    const auto soname = std::find_if(tags.begin(), tags.end(), [](const auto& tag) { return tag.d_tag == DT_SONAME; });
    if (soname == tags.end()) return nullptr;

    // The loader knows the copy by this descriptor's number, so it stays open for good.
    const int copy = memfd_create("libpapi", MFD_CLOEXEC);
    if (copy < 0) return nullptr;
    void* library = nullptr;
    try {
        const Elf64_Dyn symbolic{DT_SYMBOLIC, {0}};
        support::write_at(copy, original.data(), original.size(), 0);
        support::write_at(copy, &symbolic, sizeof symbolic,
                          segment.p_offset + (soname - tags.begin()) * sizeof symbolic);
        library = dlopen(("/proc/self/fd/" + std::to_string(copy)).c_str(), RTLD_NOW | RTLD_LOCAL);
    } catch (const std::system_error&) {
        library = nullptr;  // as under a low ulimit -f
    }
    if (library == nullptr) close(copy);
    return library;
}

/// Null if PAPI is not installed. The library is never unloaded.
void* load_papi() {
    // Loading it by name first lets the usual search find it, and gives that name to the program's own copy.
    void* shared = dlopen(MPIANALYZE_PAPI_SONAME, RTLD_LAZY | RTLD_LOCAL);
    if (shared == nullptr) shared = dlopen(MPIANALYZE_PAPI_PATH, RTLD_LAZY | RTLD_LOCAL);
    link_map* map = nullptr;
    if (shared == nullptr || dlinfo(shared, RTLD_DI_LINKMAP, &map) != 0) return nullptr;
    void* copy = load_private_copy(map->l_name);
    return copy != nullptr ? copy : shared;
}

/// The functions of PAPI that we call.
struct Papi {
    Papi() {
        if (!library) problem = MPIANALYZE_PAPI_SONAME " was not found; install PAPI, or add it to LD_LIBRARY_PATH";
        if (!problem.empty()) return;
        int status = library_init(PAPI_VER_CURRENT);
        if (status == PAPI_VER_CURRENT) status = thread_init([] { return static_cast<unsigned long>(gettid()); });
        if (status != PAPI_OK) problem = "PAPI does not start: " + explain(status);
    }

    void* find(const char* name) {
        void* function = library != nullptr ? dlsym(library, name) : nullptr;
        if (function == nullptr) problem = std::string("this PAPI has no ") + name;
        return function;
    }

    std::string explain(int status) const {
        const char* text = strerror(status);
        return text != nullptr ? text : "error " + std::to_string(status);
    }

    void* library = load_papi();
    std::string problem;
    std::mutex set_up;  // PAPI's tables of event names are not safe for threads
// NOLINTNEXTLINE(bugprone-macro-parentheses): `name` is being declared
#define MPIANALYZE_BIND(name) decltype(&PAPI_##name) name = reinterpret_cast<decltype(name)>(find("PAPI_" #name))
    MPIANALYZE_BIND(library_init);
    MPIANALYZE_BIND(thread_init);
    MPIANALYZE_BIND(register_thread);
    MPIANALYZE_BIND(unregister_thread);
    MPIANALYZE_BIND(strerror);
    MPIANALYZE_BIND(event_name_to_code);
    MPIANALYZE_BIND(get_event_info);
    MPIANALYZE_BIND(get_component_index);
    MPIANALYZE_BIND(get_component_info);
    MPIANALYZE_BIND(create_eventset);
    MPIANALYZE_BIND(cleanup_eventset);
    MPIANALYZE_BIND(destroy_eventset);
    MPIANALYZE_BIND(add_event);
    MPIANALYZE_BIND(multiplex_init);
    MPIANALYZE_BIND(set_multiplex);
    MPIANALYZE_BIND(start);
    MPIANALYZE_BIND(stop);
    MPIANALYZE_BIND(read);
#undef MPIANALYZE_BIND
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

/// Cause and cure for an event that PAPI rejects. PAPI itself says only that the event does not exist, even if
/// perf_event is denied or the event's component is disabled.
std::string explain_rejection(const std::string& name, std::string cause) {
    const std::size_t prefix = name.find(":::");
    const std::string component = prefix != std::string::npos ? name.substr(0, prefix) : "perf_event";
    if (std::string refusal = perf_refusal(); !refusal.empty() && component.starts_with("perf_event")) return refusal;
    const int index = papi().get_component_index(component.c_str());
    const PAPI_component_info_t* info = index >= 0 ? papi().get_component_info(index) : nullptr;
    if (info != nullptr && info->disabled != 0) {
        cause = "PAPI has disabled its component " + support::printable(component) + " (" +
                support::printable(support::trim(info->disabled_reason)) + ")";
    }
    return cause + "; papi_avail and papi_native_avail list this machine's events";
}

/// PAPI counts in user mode unless told otherwise, and only the tracepoints of system calls occur there.
bool needs_kernel_mode(const std::string& name, const PAPI_event_info_t& info) {
    const std::string lower = support::lower_case(name);
    return std::string_view(info.long_descr).starts_with("tracepoint") &&
           lower.find("syscalls:") == std::string::npos && lower.find(":k=") == std::string::npos &&
           !lower.ends_with(":k");
}

}  // namespace

class PapiCounters::EventSet final : public CounterSet {
public:
    ~EventSet() override {
        if (handle_ == PAPI_NULL) return;
        std::vector<long long> totals(counters.size());
        if (!totals.empty()) papi().stop(handle_, totals.data());
        papi().cleanup_eventset(handle_);
        papi().destroy_eventset(&handle_);
    }

    int add(int code, int component) {
        int status = handle_ == PAPI_NULL ? papi().create_eventset(&handle_) : PAPI_OK;
        if (status == PAPI_OK) status = papi().add_event(handle_, code);
        // perf_event's refusal of a group that is too large reaches us as any of these.
        const bool is_full = status == PAPI_ECNFLCT || status == PAPI_ECOUNT || status == PAPI_EINVAL;
        if (!is_full || counters.empty() || is_estimated) return status;
        // Unless the kernel does it, PAPI multiplexes from a timer's signal, which would disturb the program.
        const PAPI_component_info_t* info = papi().get_component_info(component);
        if (info == nullptr || info->kernel_multiplex == 0) return status;
        is_estimated = papi().multiplex_init() == PAPI_OK && papi().set_multiplex(handle_) == PAPI_OK;
        return is_estimated ? papi().add_event(handle_, code) : status;
    }

    std::string start() override {
        const std::lock_guard lock(papi().set_up);
        highest_.resize(counters.size());
        const int status = papi().start(handle_);
        return status == PAPI_OK ? "" : explain_rejection(counters[0].name, papi().explain(status));
    }

    bool read(std::int64_t* values) override {
        static_assert(sizeof(long long) == sizeof(std::int64_t));
        if (papi().read(handle_, reinterpret_cast<long long*>(values)) != PAPI_OK) return false;
        // PAPI scales a whole count anew at each read, so an estimate can fall, which would read as a new start.
        for (std::size_t i = 0; is_estimated && i < highest_.size(); ++i)
            values[i] = highest_[i] = std::max(highest_[i], values[i]);
        return true;
    }

private:
    int handle_ = PAPI_NULL;
    std::vector<std::int64_t> highest_;
};

PapiCounters::PapiCounters() : problem_(papi().problem) {
    if (!problem_.empty()) return;
    const std::lock_guard lock(papi().set_up);
    // PAPI 7 crashes when a thread that it does not know looks an event up.
    const int status = papi().register_thread();
    if (status != PAPI_OK) problem_ = "PAPI rejects some threads: " + papi().explain(status);
}

PapiCounters::~PapiCounters() {
    if (!problem_.empty()) return;
    const std::lock_guard lock(papi().set_up);
    sets_.clear();
    papi().unregister_thread();
}

std::string PapiCounters::add(const std::string& name) {
    if (!problem_.empty()) return problem_;
    const std::lock_guard lock(papi().set_up);
    int code = 0;
    const auto info = std::make_unique<PAPI_event_info_t>();  // 7 KiB
    int status = papi().event_name_to_code(name.c_str(), &code);
    if (status == PAPI_OK) status = papi().get_event_info(code, info.get());
    if (status == PAPI_OK && needs_kernel_mode(name, *info))
        status = papi().event_name_to_code((name + ":k=1").c_str(), &code);
    if (status != PAPI_OK) return explain_rejection(name, "PAPI does not know it here");

    std::unique_ptr<EventSet>& set = sets_[info->component_index];
    if (!set) set = std::make_unique<EventSet>();
    status = set->add(code, info->component_index);
    if (status != PAPI_OK) return explain_rejection(name, "it is unavailable in PAPI (" + papi().explain(status) + ")");
    set->counters.push_back({name, unit_of(name, *info), info->long_descr});
    return {};
}

std::vector<CounterSet*> PapiCounters::sets() const {
    std::vector<CounterSet*> all;
    all.reserve(sets_.size());
    for (const auto& [component, set] : sets_) all.push_back(set.get());
    return all;
}

}  // namespace kernelbridge
