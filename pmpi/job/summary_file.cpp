#include "pmpi/job/summary_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "otf2writer/summary.hpp"
#include "pmpi/core/guard.hpp"
#include "pmpi/core/recorder.hpp"
#include "pmpi/summary/summaries.hpp"
#include "probes/requests.hpp"

namespace pmpi {
namespace {

class SummaryFile {
public:
    SummaryFile(Peers& peers, Recorder& recorder)
        : peers_(peers), recorder_(recorder), summaries_(recorder.source<Summaries>()) {}

    std::optional<std::string> write(bool is_closed) {
        good_ = is_closed;
        attempt([&] { block_ = summaries_.block(); });
        const bool is_whole = !peers_.all_agree(!summaries_.is_whole());
        summaries_.limit().tidy();
        if (!is_whole && peers_.all_agree(block_.empty())) return std::nullopt;
        if (!peers_.all_agree(good_)) return failure_;

        const otf2writer::Directory& directory = recorder_.directory();
        if (peers_.rank() == 0) {
            gather(directory.journals() + "/summary", is_whole ? directory.summary() : directory.rest());
        } else {
            send();
        }
        if (!peers_.all_agree(good_)) return failure_;
        if (is_whole) remove_journals(directory);
        return std::nullopt;
    }

private:
    template <class Work>
    void attempt(Work work) {
        try {
            if (good_) work();
        } catch (const std::exception& failure) {
            good_ = false;
            failure_ = failure.what();
        }
    }

    /// Rank 0 asks each in turn, so that it never holds more than a piece of one block.
    void gather(const std::string& growing, const std::string& finished) {
        support::Descriptor file;
        std::string pending(otf2writer::summary_heading);
        std::uint64_t written = 0;
        const auto flush = [&] {
            support::write_at(file.get(), pending.data(), pending.size(), written);
            written += std::exchange(pending, {}).size();
        };
        attempt([&] {
            file = support::open_file(growing, O_WRONLY | O_CREAT | O_EXCL);
            pending += block_;
        });
        for (std::uint32_t rank = 1; rank < peers_.size(); ++rank) {
            std::uint64_t size = 0;
            peers_.send(rank, &size, sizeof size);
            peers_.receive(rank, &size, sizeof size);
            for (std::size_t at = 0; at < size; at += piece_.size()) {
                const std::size_t count = std::min(piece_.size(), size - at);
                peers_.receive(rank, piece_.data(), count);
                attempt([&] { pending.append(piece_.data(), count); });
            }
            if (pending.size() >= bytes_per_write) attempt(flush);
        }
        attempt([&] {
            flush();
            file.close();
            otf2writer::move_file(growing, finished);
        });
    }

    void send() {
        std::uint64_t size = 0;
        peers_.receive(0, &size, sizeof size);
        size = block_.size();
        peers_.send(0, &size, sizeof size);
        for (std::size_t at = 0; at < size; at += piece_.size())
            peers_.send(0, &block_[at], std::min(piece_.size(), size - at));
    }

    /// The journals that a node keeps go with their folder.
    void remove_journals(const otf2writer::Directory& directory) {
        if (peers_.rank() == 0) {
            unlink(directory.speaking_token().c_str());
            probes::remove_requests(directory.journals());
        }
        if (!directory.scratch.empty()) return;
        const std::uint32_t threads = recorder_.threads().size();
        for (std::uint32_t thread = 0; thread < threads; ++thread)
            unlink(directory.journal({peers_.rank(), thread}).c_str());
        unlink(directory.definition_log(peers_.rank()).c_str());
        rmdir(directory.journals().c_str());  // succeeds for the last rank
    }

    static constexpr std::size_t bytes_per_write = 1 << 20;
    std::array<char, 32 << 10> piece_{};

    Peers& peers_;
    Recorder& recorder_;
    Summaries& summaries_;
    std::string block_;
    bool good_ = true;
    std::string failure_;
};

}  // namespace

std::optional<std::string> write_summary(Peers& peers, Recorder& recorder, bool is_closed) {
    const HarmlessWrites harmless;
    return SummaryFile(peers, recorder).write(is_closed);
}

}  // namespace pmpi
