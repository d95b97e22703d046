#include "naming/keeper/strings.hpp"

#include <fcntl.h>
#include <otf2/otf2.h>

#include <algorithm>
#include <memory>

#include "otf2writer/compact.hpp"
#include "otf2writer/definition_log.hpp"
#include "otf2writer/summary.hpp"

namespace naming {

void JournalStrings::note(std::size_t ranks, Keeper& keeper) {
    for (std::size_t left = std::min(ranks, read_so_far_.size()); left > 0; --left) {
        const std::uint32_t rank = std::exchange(next_rank_, (next_rank_ + 1) % read_so_far_.size());
        const support::Descriptor log(open(directory_.definition_log(rank).c_str(), O_RDONLY | O_CLOEXEC));
        const std::uint64_t begin = otf2writer::DefinitionLog::heading.size() + read_so_far_[rank];
        if (!log) continue;
        std::string bytes;
        try {
            bytes.resize(std::max(support::file_size(log.get()), begin) - begin);
            bytes.resize(support::read_at(log.get(), bytes.data(), bytes.size(), begin));
        } catch (const std::system_error&) {
            continue;  // another node has removed it
        }
        std::string_view rest = bytes;
        while (const auto definition = otf2writer::deserialize(rest)) keeper.note(definition->text);
        read_so_far_[rank] += bytes.size() - rest.size();
    }
}

bool note_summary_strings(const otf2writer::Directory& directory, Keeper& keeper) {
    return otf2writer::read_summary(directory.summary(), [&](const otf2writer::RankSummary& rank) {
               for (const otf2writer::RankSummary::Place& place : rank.places) keeper.note(rank.code_address(place));
           }) == 0;
}

bool note_trace_strings(const otf2writer::Directory& directory, Keeper& keeper) {
    if (otf2writer::is_compact_anchor(directory.finished())) {
        const otf2writer::Scratch plain(otf2writer::temporary_directory() + "/mpirecord-");
        otf2writer::unpack_compact_anchor(directory.compact_anchor(), plain.directory());
        return note_trace_strings(plain.directory(), keeper);
    }
    const std::unique_ptr<OTF2_Reader, decltype(&OTF2_Reader_Close)> reader(
        OTF2_Reader_Open(directory.anchor().c_str()), OTF2_Reader_Close);
    const std::unique_ptr<OTF2_GlobalDefReaderCallbacks, decltype(&OTF2_GlobalDefReaderCallbacks_Delete)> callbacks(
        OTF2_GlobalDefReaderCallbacks_New(), OTF2_GlobalDefReaderCallbacks_Delete);
    if (!reader || !callbacks) return false;
    OTF2_GlobalDefReaderCallbacks_SetStringCallback(callbacks.get(), [](void* to, OTF2_StringRef, const char* text) {
        static_cast<Keeper*>(to)->note(text);
        return OTF2_CALLBACK_SUCCESS;
    });
    OTF2_Reader_SetSerialCollectiveCallbacks(reader.get());
    OTF2_GlobalDefReader* definitions = OTF2_Reader_GetGlobalDefReader(reader.get());
    // libotf2 reads a file that is cut short for ever, unless it is given a count.
    std::uint64_t declared = 0, count = 0;
    return definitions && OTF2_Reader_GetNumberOfGlobalDefinitions(reader.get(), &declared) == OTF2_SUCCESS &&
           OTF2_Reader_RegisterGlobalDefCallbacks(reader.get(), definitions, callbacks.get(), &keeper) ==
               OTF2_SUCCESS &&
           OTF2_Reader_ReadGlobalDefinitions(reader.get(), definitions, declared, &count) == OTF2_SUCCESS;
}

}  // namespace naming
