// The back end's door: libmpirecord.so asks here for the wrapper of each function that the program calls.
#include <algorithm>
#include <mutex>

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

}  // namespace

bool is_mpi_binding(std::string_view file) {
    static constexpr std::array<std::string_view, 8> libraries{"libmpi_mpifh", "libmpi_usempi", "libmpi_cxx",
                                                               "libmpifort",   "libmpicxx",     "libmpichfort",
                                                               "libmpichcxx",  "libfmpich"};
    return std::ranges::any_of(libraries, [&](std::string_view name) { return file.starts_with(name); });
}

extern "C" void* mpirecord_find_wrapper(const char* name, FindReal finder) {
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
        if (wrapper == all.end() || wrapper->function->name != name) return;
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
