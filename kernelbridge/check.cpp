// `mpirecord --check`. Each class is tried in the way that a recording would open it.
#include <algorithm>

#include "kernelbridge/classes.hpp"
#include "kernelbridge/counters.hpp"
#include "kernelbridge/thread_events.hpp"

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

}  // namespace

std::string check_report(const std::string& daemon_program, const std::string& daemon_socket) {
    EventSettings settings{.daemon_socket = daemon_socket, .daemon_program = daemon_program};
    for (const ClassInfo& info : all_classes) settings.classes.add(info.id);
    ThreadEvents events(settings);
    std::string report = "Kernel classes (--kernel)\n";
    for (const ClassInfo& info : all_classes) report += row(info.name, events.classes().has(info.id), info.gives);
    report += cures(events.take_warnings());

    report += "Counters (--papi)\n";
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
