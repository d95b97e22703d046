// The part of recovery that makes a summary.
#include <fcntl.h>

#include <algorithm>
#include <cstring>
#include <system_error>

#include "otf2writer/condense.hpp"
#include "otf2writer/definition_log.hpp"
#include "otf2writer/journal.hpp"
#include "otf2writer/names.hpp"
#include "otf2writer/summarizer.hpp"

namespace otf2writer {
namespace {

bool holds_sums(const std::string& journal) {
    const support::Descriptor file(open(journal.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    std::uint64_t magic = 0;
    if (file) support::read_at(file.get(), &magic, sizeof magic, offsetof(JournalImage, chunk));
    return magic == Sums::current_magic;
}

std::string_view ending_name(Ending ending, bool running) {
    switch (ending) {
    case Ending::aborted: return names::ending::aborted;
    case Ending::exited: return names::ending::exited;
    case Ending::finalized: return names::ending::finalized;
    default: return running ? names::ending::running : names::ending::killed;
    }
}

}  // namespace

std::unique_ptr<Sums> sums_in_journal(std::string_view journal, Ending& ending) {
    if (journal.size() < offsetof(JournalImage, chunk) + sizeof(Sums)) return nullptr;
    const auto image = std::make_unique<JournalImage>();
    std::memcpy(static_cast<void*>(image.get()), journal.data(), std::min(journal.size(), sizeof(JournalImage)));
    auto sums = std::make_unique<Sums>();
    std::memcpy(static_cast<void*>(sums.get()), image->chunk.data(), sizeof(Sums));
    if (!sums->is_sound()) return nullptr;
    ending = image->ending;
    // In a copy of a journal that is in use, the sums may be ahead of the ring.
    if (image->head - sums->consumed <= JournalImage::capacity)
        std::make_unique<Summarizer>(*sums)->merge(image->ring, image->head, TickScale(sums->scale), {}, true);
    return sums;
}

SalvagedSummary salvage_summary(const Directory& from, bool running) {
    SalvagedSummary salvaged;
    std::vector<RankSummary> ranks;
    const Directory::Listing listing = from.list_journals();
    for (const std::uint32_t rank : listing.ranks) {
        std::vector<std::unique_ptr<Sums>> threads;
        Ending ending = Ending::unknown;
        auto location = std::lower_bound(listing.locations.begin(), listing.locations.end(), Location{rank, 0});
        for (; location != listing.locations.end() && location->rank == rank; ++location) {
            if (!holds_sums(from.journal(*location))) continue;
            Ending of_thread{};
            auto sums = sums_in_journal(read_journal(from.journal(*location)).value_or(""), of_thread);
            if (!sums) continue;
            if (location->thread == 0) ending = of_thread;
            salvaged.follows_trace = salvaged.follows_trace || sums->follows_trace != 0;
            threads.push_back(std::move(sums));
        }
        if (threads.empty()) continue;
        // After the journals: in a running job, the log then has every definition that they use.
        const std::string log = support::read_file(from.definition_log(rank));
        if (auto summary = condense(DefinitionLog::body_of(log), threads, ending_name(ending, running)))
            ranks.push_back(std::move(*summary));
    }
    if (ranks.empty()) return salvaged;
    // Processes that attached by themselves have no numbers yet.
    if (ranks[0].head.ranks == 0) {
        std::stable_sort(ranks.begin(), ranks.end(), [](const auto& a, const auto& b) { return a.head.utc < b.head.utc; });
        for (std::size_t at = 0; at < ranks.size(); ++at) {
            ranks[at].head.rank = at;
            ranks[at].head.ranks = ranks.size();
        }
    }
    salvaged.bytes = summary_heading;
    for (const RankSummary& rank : ranks) salvaged.bytes += rank.serialized();
    return salvaged;
}

}  // namespace otf2writer
