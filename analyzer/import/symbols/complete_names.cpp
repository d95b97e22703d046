#include "analyzer/import/symbols/complete_names.hpp"

namespace analyzer {

naming::ArchiveNames complete_names(const Trace& trace, const std::string& anchor, const Settings& settings) {
    naming::ArchiveNames names(anchor);
    const auto each_string = [&](const naming::ArchiveNames::Visit& visit) {
        for (std::uint32_t id = 0; id < trace.definitions.strings.size(); ++id)
            visit(trace.definitions.strings[StringId{id}]);
    };
    if (trace.team.leads()) names.complete(each_string, [&] { settings.progress("waiting for names", 0); });
    trace.team.broadcast({});  // the others wait here
    return names;
}

}  // namespace analyzer
