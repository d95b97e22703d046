#include "analyzer/import/symbols/complete_names.hpp"

#include "analyzer/import/otf2/archive.hpp"

namespace analyzer {

naming::ArchiveNames complete_names(const Trace& trace, const std::vector<std::string>& anchors,
                                    const Settings& settings) {
    naming::ArchiveNames names(anchors[0]);
    for (const std::string& anchor : anchors) {
        const auto each_string = [&](const naming::ArchiveNames::Visit& visit) {
            // A recording is to keep the names of its own code only.
            Definitions own;
            if (Anomalies ignored; anchors.size() > 1) open_archive(anchor, own, ignored);
            for (const std::string& text : (anchors.size() > 1 ? own : trace.definitions).strings) visit(text);
        };
        if (trace.team.leads())
            naming::ArchiveNames(anchor).complete(each_string, [&] { settings.progress("waiting for names", 0); });
        if (&anchor != anchors.data()) names.join(anchor);
    }
    trace.team.broadcast({});  // the others wait here
    return names;
}

}  // namespace analyzer
