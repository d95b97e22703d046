// The back end's door: libmpirecord.so asks here for the wrapper of each function that the program calls.
#include <algorithm>
#include <mutex>

#include "pmpi/base/start_notice.hpp"
#include "pmpi/core/recorder.hpp"
#include "pmpi/job/call_classes.hpp"
#include "pmpi/mpi/wrappers.hpp"

namespace pmpi {

RealFunctions real;
FindReal find_real;

#ifdef OPEN_MPI
void* look_up_variable(const char* name) noexcept {
    void* address = nullptr;
    guarded([&] { address = find_real(name); });
    return address;
}
#endif

namespace {

void warn_of_misspelt_filters(Recorder& recorder) {
    std::vector<std::string_view> names;
    names.reserve(wrappers().size());
    for (const Wrapper& wrapper : wrappers()) names.push_back(wrapper.function->name);
    for (const std::string& problem : check_filter(recorder.filter(), names)) recorder.warn(problem);
}

void tell_of_unknown_function(Recorder& recorder, const std::string& name) {
    static std::atomic<bool> said;
    const std::string sentence =
        "The program calls " + name +
        ", which this build of the recorder does not know, so what it communicates is missing.";
    recorder.note(otf2writer::names::rank_property::loss, sentence);
    if (said.exchange(true) || !is_first_rank()) return;
    say("the trace is incomplete. " + sentence +
        (name.starts_with("MPI_") ? " Build mpianalyze against this MPI library." : ""));
}

}  // namespace

bool is_mpi_binding(std::string_view file) {
    static constexpr std::array<std::string_view, 10> libraries{
        "libmpi_ilp64", "libmpichf90", "libmpi_mpifh", "libmpi_usempi", "libmpi_cxx",
        "libmpifort",   "libmpicxx",   "libmpichfort", "libmpichcxx",   "libfmpich"};
    return std::ranges::any_of(libraries, [&](std::string_view name) { return file.starts_with(name); });
}

extern "C" void* mpirecord_find_wrapper(const char* name, FindReal finder, bool may_communicate) {
    static std::once_flag prepared;
    // The program's own instrumented code, such as its operator new, may run meanwhile.
    const void* const before = std::exchange(here.active, never_recorded);
    void* entry = nullptr;
    guarded([&] {
        std::call_once(prepared, [&] {
            find_real = finder;
            find_real_functions();
            warn_of_misspelt_filters(Recorder::get());
        });
        const std::span<const Wrapper> all = wrappers();
        const auto wrapper = std::partition_point(all.begin(), all.end(),
                                                  [&](const Wrapper& other) { return other.function->name < name; });
        if (wrapper == all.end() || wrapper->function->name != name) {
            if (may_communicate && before == nullptr) tell_of_unknown_function(Recorder::get(), name);
            return;
        }
        if (find_real(("P" + std::string(name)).c_str()) == nullptr) return;
        // A local query has nothing to track, so one that is not recorded costs only the jump.
        const std::string_view call_class = wrapper->function->call_class;
        const bool shares_tools =
            wrapper->function->name == "MPI_T_init_thread" || wrapper->function->name == "MPI_T_finalize";
        if (call_class != Filter::local || shares_tools || Recorder::get().filter().records(name, call_class))
            entry = wrapper->entry;
    });
    here.active = before;
    return entry;
}

}  // namespace pmpi
