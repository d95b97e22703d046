// A journal and a definition log of any content must recover or be refused.
#include "otf2writer/journal.hpp"

#include <cstring>
#include <memory>
#include <stdexcept>

#include "otf2writer/catalog.hpp"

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

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
    try_journal({data, size});
    try_definitions({data, size});
    return 0;
}
