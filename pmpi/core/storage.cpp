#include "pmpi/core/storage.hpp"

#include "pmpi/core/otf2_sink.hpp"
#include "support/text.hpp"

namespace pmpi {

using otf2writer::RecordingMode;

std::vector<Option> Storage::options() {
    const auto take_mode = [this](std::string_view value) {
        for (const RecordingMode known : {RecordingMode::trace, RecordingMode::compact, RecordingMode::summary}) {
            if (support::lower_case(value) != name_of(known)) continue;
            mode_ = known;
            return "";
        }
        return "trace, compact or summary";
    };
    return {
        {"mode", "MODE", "trace (plain OTF2, the default), compact (the same events, packed) or summary", take_mode}};
}

std::unique_ptr<Sink> Storage::make_sink() {
    if (mode_ == RecordingMode::summary) return nullptr;
    return std::make_unique<Otf2Sink>(&written_);
}

std::string Storage::open(const otf2writer::Directory& output, std::uint64_t /*job*/) {
    otf2writer::make_directories(output.journals());
    return {};
}

}  // namespace pmpi
