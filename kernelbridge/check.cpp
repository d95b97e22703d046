#include "kernelbridge/check.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "kernelbridge/classes.hpp"
#include "kernelbridge/counters.hpp"
#include "kernelbridge/thread_events.hpp"
#include "kernelbridge/uprobes.hpp"
#include "probes/helper.hpp"
#include "probes/mappings.hpp"

namespace kernelbridge {
namespace {

std::string row(std::string_view name, bool available, std::string_view gives) {
    std::string line = "  " + std::string(name);
    line.resize(std::max<std::size_t>(line.size() + 1, 20), ' ');
    return line.append(available ? "yes  " : "no   ").append(gives).append("\n");
}

std::string cures(const std::vector<std::string>& warnings) {
    std::string text;
    for (const std::string& warning : warnings) text.append("  * ").append(warning).append(".\n");
    return text;
}

/// Opens a probe on this very function, and returns why that failed, or nothing.
std::string try_probe(const std::string& daemon_program, const std::string& daemon_socket) {
    const probes::Helper helper(std::filesystem::path(daemon_program).parent_path().parent_path());
    try {
        const probes::Mappings mappings;
        const auto place = mappings.place_of(reinterpret_cast<std::uintptr_t>(&try_probe)).value_or(probes::Place());
        const support::Descriptor file = support::open_file(mappings.files()[place.file], O_RDONLY);
        if (helper.absence().empty()) get_uprobes({gettid(), file.get(), {&place.offset, 1}}, daemon_socket);
        return helper.absence();
    } catch (const std::runtime_error& failure) {
        return failure.what();
    }
}

}  // namespace

std::string check_classes(EventSettings settings) {
    settings.classes = {};
    for (const ClassInfo& info : all_classes) settings.classes.add(info.id);
    ThreadEvents events(settings);
    std::string report = "Kernel classes (--kernel)\n";
    for (const ClassInfo& info : all_classes) report += row(info.name, events.classes().has(info.id), info.gives);
    std::vector<std::string> notes = events.take_warnings();
    if (!events.classes().empty() && !perf_refusal().empty())
        notes.emplace_back("the kernel forbids you perf_event, so mpirecordd lends these events");
    if (support::read_if_present("/proc/self/mounts").find(",hidepid=") != std::string::npos)
        notes.emplace_back("/proc hides other users' processes (hidepid), which takes nothing from a recording");
    return report + cures(notes);
}

std::string check_probes(const EventSettings& settings) {
    const std::string no_probes = try_probe(settings.daemon_program, settings.daemon_socket);
    const std::string report =
        "Dynamic probes (--probe)\n" + row("probes", no_probes.empty(), "count and time the program's functions");
    return no_probes.empty() ? report : report + cures({no_probes});
}

std::string check_counters() {
    std::string report = "Counters (--papi)\n";
    std::vector<std::string> warnings;
    for (const auto& [name, gives] :
         {std::pair("perf::TASK-CLOCK", "software events"), std::pair("PAPI_TOT_INS", "hardware events")}) {
        const Counters counters(name);
        report += row(name, !counters.counters().empty(), gives);
        if (warnings.empty()) warnings = counters.warnings();
    }
    return report + cures(warnings);
}

}  // namespace kernelbridge
