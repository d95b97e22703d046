// Sampled call stacks in the folded format, from which flame graphs are drawn.
#include <algorithm>

#include "analyzer/analyses/contexts/sample_sums.hpp"
#include "analyzer/export/report.hpp"
#include "support/text.hpp"

namespace analyzer {

std::string folded_stacks(Results& results) {
    Symbols& symbols = results.get<Symbols>();
    std::map<std::string, std::uint64_t> counts;
    for (const SampleSum& sum : results.get<SampleSums>()) {
        const CallStack stack = symbols.stack(sum.code);
        std::string line = stack.complete || sum.code.stack == none<ContextId> ? "" : "[truncated]";
        for (const SourceLocation* frame : stack.frames) {
            std::string name = support::printable(frame->name());
            std::ranges::replace(name, ';', ':');
            line.append(line.empty() ? "" : ";").append(name);
        }
        counts[line.empty() ? "[unknown]" : line] += sum.count;
    }
    std::string text;
    for (const auto& [line, count] : counts) text.append(line).append(" ").append(std::to_string(count)).append("\n");
    return text;
}

}  // namespace analyzer
