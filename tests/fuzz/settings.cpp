// Any text as the value or the name of a setting.
#include "pmpi/job/call_classes.hpp"
#include "pmpi/kernel/kernel_events.hpp"
#include "support/text.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
    const std::string text(data, size);
    pmpi::Recorder recorder("/", pmpi::all_sources);
    std::vector<std::string> entries{"MPIRECORD_" + text};
    for (const pmpi::Option& option : recorder.options()) entries.push_back(option.variable() + "=" + text);
    std::vector<const char*> environment(entries.size() + 1);
    for (std::size_t i = 0; i < entries.size(); ++i) environment[i] = entries[i].c_str();

    recorder.configure(environment.data());
    const std::array<std::string_view, 1> functions{"MPI_Send"};
    pmpi::check_filter(recorder.filter(), functions);
    recorder.filter().records(text, "");
    const std::string shown = support::printable(text);
    if (recorder.source<pmpi::KernelEvents>().settings().sample_period <= 0 || support::printable(shown) != shown)
        std::abort();
    return 0;
}
