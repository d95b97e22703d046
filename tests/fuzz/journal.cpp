// A journal and a definition log of any content must recover or be refused.
#include "otf2writer/journal.hpp"

#include <cstring>
#include <memory>
#include <stdexcept>

#include "otf2writer/catalog.hpp"
#include "otf2writer/names.hpp"
#include "otf2writer/process_names.hpp"
#include "otf2writer/process_ranks.hpp"

namespace {

using namespace otf2writer;

/// The input is the first bytes of the image and then its ring. Checksums are put right, to get past them.
void try_journal(std::string_view input) {
    static const auto image = std::make_unique<JournalImage>();
    auto* bytes = reinterpret_cast<char*>(image.get());
    std::memset(bytes, 0, offsetof(JournalImage, chunk));
    const auto take = [&](void* into, std::size_t size) {
        input.remove_prefix(input.copy(static_cast<char*>(into), size));
    };
    MergeState& state = image->checkpoints[0].state;
    take(&image->head, 1);
    take(&image->awaited_count, sizeof image->awaited_count + 2 * sizeof(Awaited));
    take(&state, offsetof(MergeState, open_regions));
    take(image->ring.data(), sizeof image->ring);
    image->magic = JournalImage::current_magic;
    image->checkpoints[0].checksum = checksum(&state, sizeof state);

    PerKind<std::uint32_t> defined{};
    defined.fill(1 << 30);
    try {
        const JournalContents contents = parse_journal({bytes, sizeof(JournalImage)}, defined);
        Merger merger([](const void*, std::size_t, std::uint64_t) {}, image->chunk, contents.state);
        merger.merge(contents.ring, contents.head, contents.state.scale, {}, true);
        merger.mark_awaited(contents.awaited);
        merger.leave_all(true);
        merger.close();
    } catch (const std::runtime_error&) {
        // Refused.
    }
}

/// As it is, and as the body of one definition with the right length and checksum.
void try_definitions(std::string_view input) {
    const std::string_view body = input.substr(0, 127);
    const auto sum = static_cast<std::uint32_t>(checksum(body.data(), body.size()));
    std::string framed;
    for (const Definition& definition : standard_definitions()) serialize(definition, framed);
    framed.append(1, static_cast<char>(body.size()))
        .append(body)
        .append(reinterpret_cast<const char*>(&sum), sizeof sum);
    for (std::string_view bytes : {input, std::string_view(framed)}) {
        Catalog catalog;
        catalog.merge(bytes);
        const std::string again = catalog.serialized();
        std::string_view rest = again;
        Catalog().merge(rest);
        if (!rest.empty()) std::abort();
    }
}

/// Each three lines are what a program says of its process, its MPI job and its clock.
void try_processes(std::string_view input) {
    std::vector<std::string> logs;
    Directory::Listing listing;
    while (!input.empty()) {
        Catalog log;
        log.add({Kind::rank, {log.string("node"), log.string("boot")}, {logs.size(), 0, 0, 0}});
        for (const std::string_view name :
             {names::process_property::origin, names::process_property::world, names::rank_property::clock_pairs}) {
            const std::string_view line = input.substr(0, input.find('\n'));
            input.remove_prefix(std::min(input.size(), line.size() + 1));
            log.add({Kind::property, {log.string(name), log.string(line)}, {logs.size()}});
        }
        listing.ranks.push_back(logs.size());
        logs.push_back(log.serialized());
    }
    for (const Placement& place : place_journals(listing, [&](std::uint32_t number) { return logs[number]; })) {
        const std::string renumbered = place.renumber(logs[place.number]);
        std::string_view rest = renumbered;
        Catalog().merge(rest);
        if (!rest.empty()) std::abort();
    }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
    try_journal({data, size});
    try_definitions({data, size});
    try_processes({data, size});
    return 0;
}
