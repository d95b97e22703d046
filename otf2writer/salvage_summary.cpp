// The part of recovery that makes a summary.
#include <fcntl.h>

#include <algorithm>
#include <cstring>
#include <system_error>

#include "otf2writer/condense.hpp"
#include "otf2writer/definition_log.hpp"
#include "otf2writer/journal.hpp"
#include "otf2writer/names.hpp"
#include "otf2writer/process_ranks.hpp"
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

void add_property(RankSummary& rank, std::string_view name, std::string value) {
    rank.texts.emplace_back(name);
    rank.texts.push_back(std::move(value));
    rank.properties.push_back({rank.texts.size() - 1, rank.texts.size()});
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
    if (sums->closed == 0 && image->head - sums->consumed <= JournalImage::capacity)
        std::make_unique<Summarizer>(*sums)->merge(image->ring, image->head, TickScale(sums->scale), {}, true);
    return sums;
}

SalvagedSummary salvage_summary(const Directory& from, bool running) {
    SalvagedSummary salvaged;
    const Directory::Listing listing = from.list_journals();
    const auto is_summed = [&](Location location) { return holds_sums(from.journal(location)); };
    if (std::none_of(listing.locations.begin(), listing.locations.end(), is_summed)) return salvaged;
    const auto read_log = [&](std::uint32_t number) {
        return std::string(DefinitionLog::body_of(support::read_if_present(from.definition_log(number))));
    };
    for (const Placement& place : place_journals(listing, read_log)) {
        // Of the programs that a process ran one after the other, the last stands for it.
        if (place.first_thread != 0) continue;
        std::vector<std::unique_ptr<Sums>> threads;
        Ending ending = Ending::unknown;
        int error = 0;
        auto location = std::lower_bound(listing.locations.begin(), listing.locations.end(), Location{place.number, 0});
        for (; location != listing.locations.end() && location->rank == place.number; ++location) {
            if (!is_summed(*location)) continue;
            Ending of_thread{};
            const std::string journal = read_journal(from.journal(*location)).value_or("");
            auto sums = sums_in_journal(journal, of_thread);
            if (!sums) continue;
            if (error == 0) std::memcpy(&error, &journal[offsetof(JournalImage, error)], sizeof error);
            if (location->thread == 0) ending = of_thread;
            salvaged.follows_trace = salvaged.follows_trace || sums->follows_trace != 0;
            threads.push_back(std::move(sums));
        }
        // After the journals: in a running job, the log then has every definition that they use.
        auto rank = condense(place.renumber(read_log(place.number)), threads, ending_name(ending, running));
        if (!rank) continue;
        if (place.ranks != 0)
            add_property(*rank, names::rank_property::first_of_world,
                         place.is_mpi_rank ? std::to_string(place.first_of_world) : "none");
        if (error != 0)
            add_property(*rank, names::rank_property::loss,
                         std::string("The sums end where a write failed: ") + std::strerror(error) + ".");
        if (salvaged.bytes.empty()) salvaged.bytes = summary_heading;
        salvaged.bytes += rank->serialized();
    }
    return salvaged;
}

}  // namespace otf2writer
