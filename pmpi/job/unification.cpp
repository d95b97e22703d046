#include "pmpi/job/unification.hpp"

#include <unistd.h>

#include <algorithm>
#include <stdexcept>

#include "otf2writer/archive.hpp"
#include "otf2writer/compact.hpp"
#include "pmpi/core/guard.hpp"
#include "pmpi/core/recorder.hpp"
#include "pmpi/core/storage.hpp"
#include "probes/requests.hpp"

namespace pmpi {
namespace {

using otf2writer::Kind;
using otf2writer::Location;
using otf2writer::Renumbering;

class Unification {
public:
    Unification(Peers& peers, const otf2writer::Directory& directory, Storage& storage)
        : peers_(peers), directory_(directory), storage_(storage) {}

    std::optional<std::string> run(const std::optional<std::string>& definitions, bool complete) {
        good_ = definitions.has_value();
        const bool all_plain = peers_.all_agree(!is_compact()), all_compact = peers_.all_agree(is_compact());
        if (!all_plain && !all_compact) attempt([] { throw std::runtime_error("the ranks differ in their --mode"); });
        attempt([&] { own_ = merge(*definitions); });
        gather();
        std::uint64_t chunk_size = otf2writer::definition_chunk_size(catalog_);
        peers_.broadcast(&chunk_size, sizeof chunk_size);
        scatter();
        attempt([&] { write(chunk_size, complete); });

        good_ = peers_.all_agree(good_);
        if (all_compact) {
            attempt([&] { storage_.deliver_node(); });
            good_ = peers_.all_agree(good_);
        }
        if (peers_.rank() == 0) attempt([&] { publish(); });
        scratch_.reset();
        if (!peers_.all_agree(good_)) return failure_;
        remove_journals();
        return std::nullopt;
    }

private:
    bool is_compact() const { return storage_.mode() == otf2writer::RecordingMode::compact; }

    template <class Work>
    void attempt(Work work) {
        try {
            if (good_) work();
        } catch (const std::exception& failure) {
            good_ = false;
            failure_ = failure.what();
        }
    }

    /// No bytes stand for a failure, here or further along.
    template <class Make>
    void send(std::uint32_t to, Make make) {
        std::string bytes;
        attempt([&] { bytes = make(); });
        const std::uint64_t size = bytes.size();
        peers_.send(to, &size, sizeof size);
        for (std::size_t at = 0; at < size; at += piece_size)
            peers_.send(to, &bytes[at], std::min(piece_size, size - at));
    }

    std::string receive(std::uint32_t from) {
        std::uint64_t size = 0;
        peers_.receive(from, &size, sizeof size);
        std::string bytes;
        for (std::size_t at = 0; at < size; at += piece_size) {
            const std::size_t count = std::min(piece_size, size - at);
            peers_.receive(from, piece_.data(), count);
            attempt([&] { bytes.append(piece_.data(), count); });
        }
        good_ &= size > 0;
        return bytes;
    }

    Renumbering merge(std::string_view bytes) {
        Renumbering renumbering = catalog_.merge(bytes);
        if (!bytes.empty()) throw std::runtime_error("a rank's definitions are damaged");
        return renumbering;
    }

    std::uint32_t parent() const { return peers_.rank() & (peers_.rank() - 1); }

    void gather() {
        for (std::uint32_t bit = 1; (peers_.rank() & bit) == 0 && peers_.rank() + bit < peers_.size(); bit *= 2) {
            const std::string bytes = receive(peers_.rank() + bit);
            children_.emplace_back(peers_.rank() + bit, Renumbering());
            attempt([&] { children_.back().second = merge(bytes); });
        }
        if (peers_.rank() != 0) send(parent(), [&] { return catalog_.serialized(); });
    }

    void scatter() {
        std::optional<Renumbering> upward;
        if (peers_.rank() != 0) {
            const std::string bytes = receive(parent());
            attempt([&] { upward = Renumbering::parse(bytes); });
        }
        const auto unified = [&](const Renumbering& ids) { return upward ? ids.then(*upward) : ids; };
        std::reverse(children_.begin(), children_.end());  // the largest subtree first
        for (const auto& child : children_) {
            send(child.first, [&] { return unified(child.second).serialized(); });
        }
        attempt([&] { unified_ = unified(own_); });
    }

    std::vector<Location> locations() const {
        std::vector<Location> list(own_[Kind::location].size(), {peers_.rank(), 0});
        for (std::uint32_t thread = 0; thread < list.size(); ++thread) list[thread].thread = thread;
        return list;
    }

    /// libotf2 writes whole archives only, so each rank makes one aside and takes its files from there.
    void write(std::uint64_t chunk_size, bool complete) {
        const std::string parent = is_compact() ? directory_.scratch : directory_.journals();
        const otf2writer::Directory& aside = scratch_.emplace(parent + "/aside.").directory();
        otf2writer::Archive archive(aside, chunk_size);
        const std::vector<otf2writer::ClockOffset> offsets = clock_offsets(catalog_, own_);
        for (const Location location : locations()) archive.write_local_definitions(location, unified_, offsets);
        if (peers_.rank() == 0) archive.write_global_definitions(catalog_, complete);
        archive.close();
        if (is_compact()) return storage_.index_locations(locations(), aside);

        otf2writer::make_directories(directory_.locations());
        for (const Location location : locations()) {
            otf2writer::move_file(aside.local_definitions(location), directory_.local_definitions(location));
            otf2writer::link_file(directory_.growing_events(location), directory_.events(location));
        }
    }

    void publish() {
        if (is_compact()) {
            const std::string draft = directory_.journals() + "/anchor";
            otf2writer::write_compact_anchor(scratch_->directory(), draft);
            return otf2writer::move_file(draft, directory_.compact_anchor());
        }
        otf2writer::move_file(scratch_->directory().global_definitions(), directory_.global_definitions());
        otf2writer::move_file(scratch_->directory().anchor(), directory_.anchor());
    }

    void remove_journals() {
        for (const Location location : locations()) {
            unlink(directory_.journal(location).c_str());
            if (!is_compact()) unlink(directory_.growing_events(location).c_str());
        }
        unlink(directory_.definition_log(peers_.rank()).c_str());
        if (peers_.rank() == 0) unlink(directory_.speaking_token().c_str());
        if (peers_.rank() == 0) probes::remove_requests(directory_.journals());
        if (!is_compact()) rmdir(directory_.journals().c_str());  // succeeds for the last rank
    }

    /// A rank that has failed, perhaps for lack of memory, must still take whole what it is sent.
    static constexpr std::size_t piece_size = 32 << 10;
    std::array<char, piece_size> piece_{};

    Peers& peers_;
    const otf2writer::Directory& directory_;
    Storage& storage_;
    bool good_ = true;
    std::string failure_;
    otf2writer::Catalog catalog_;  // of this rank's subtree
    Renumbering own_;              // from this rank's ids to the catalog's
    Renumbering unified_;          // from this rank's ids to the trace's
    std::vector<std::pair<std::uint32_t, Renumbering>> children_;
    std::optional<otf2writer::Scratch> scratch_;
};

}  // namespace

std::optional<std::string> unify(Peers& peers, const otf2writer::Directory& directory, Storage& storage,
                                 const std::optional<std::string>& definitions, bool complete) {
    const HarmlessWrites harmless;  // libotf2 does not look at the limit
    return Unification(peers, directory, storage).run(definitions, complete);
}

}  // namespace pmpi
