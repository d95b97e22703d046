#include "pmpi/job/warning_printer.hpp"

#include <algorithm>

#include "otf2writer/definitions.hpp"
#include "pmpi/core/guard.hpp"

namespace pmpi {
namespace {

std::int64_t checksum_of(const std::string& text) {
    return static_cast<std::int64_t>(otf2writer::checksum(text.data(), text.size()));
}

}  // namespace

void WarningPrinter::print(Peers& peers, std::vector<std::string> warnings) {
    std::erase_if(warnings, [&](const std::string& warning) {
        return std::count(printed_.begin(), printed_.begin() + count_, checksum_of(warning)) > 0;
    });
    const std::int64_t speaker = peers.minimum(warnings.empty() ? peers.size() : peers.rank());
    if (speaker == peers.size()) return;
    if (speaker != peers.rank()) warnings.clear();
    for (const std::string& warning : warnings) say(warning);
    for (std::size_t index = 0; count_ < printed_.size(); ++index) {
        const std::int64_t told = peers.minimum(index < warnings.size() ? checksum_of(warnings[index]) : INT64_MAX);
        if (told == INT64_MAX) return;
        printed_[count_++] = told;
    }
}

}  // namespace pmpi
