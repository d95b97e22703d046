#include "pmpi/job/handshake.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <thread>

#include "otf2writer/definitions.hpp"
#include "pmpi/core/clock.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace pmpi {
namespace {

using namespace std::chrono_literals;
namespace fs = std::filesystem;

constexpr const char* invitation = "invitation";
constexpr const char* remedy = "If all ranks are recorded, set MPIRECORD_HANDSHAKE=off.";

/// MPICH's launcher sets no variable for the job. Its proxy, at the other end of PMI_FD, has one in its arguments.
std::string hydra_job() {
    ucred proxy{};
    socklen_t size = sizeof proxy;
    const std::string fd = support::environment_variable("PMI_FD");
    if (fd.empty() || getsockopt(std::atoi(fd.c_str()), SOL_SOCKET, SO_PEERCRED, &proxy, &size) != 0) return {};
    std::string job;
    // Slurm's daemon does not let the user read this.
    const std::string words = support::read_if_present("/proc/" + std::to_string(proxy.pid) + "/cmdline");
    for (const std::string_view option : {"--control-port", "--upstream-port", "--pgid"}) {
        const std::size_t at = words.find(option);
        if (at != std::string::npos && at + option.size() < words.size()) job += &words[at + option.size() + 1];
    }
    return job;
}

/// A key is a symbolic link, which appears with its value in one step.
class DirectoryStore final : public KeyValueStore {
public:
    DirectoryStore(std::string output, std::string job) : output_(std::move(output)), job_(std::move(job)) {}

    bool put(const std::string& key, const std::string& value) override {
        mkdir(folder().c_str(), 0777);
        return symlink(value.c_str(), (folder() / key).c_str()) == 0;
    }
    std::string get(const std::string& key) override {
        // NFS remembers that a name was missing, until its directory is opened.
        const support::Descriptor parent(open(folder().parent_path().c_str(), O_RDONLY | O_CLOEXEC));
        const support::Descriptor own(open(folder().c_str(), O_RDONLY | O_CLOEXEC));
        std::error_code missing;
        return fs::read_symlink(folder() / key, missing);
    }
    void erase(const std::string& key) override {
        unlink((folder() / key).c_str());
        rmdir(folder().c_str());
    }
    std::string doubt() const override { return "the ranks do not share " + folder().parent_path().string(); }

private:
    /// Found at its first use, so that ranks that meet in the name service leave the file system alone.
    const fs::path& folder() const {
        if (!folder_.empty()) return folder_;
        std::error_code ignored;
        const fs::path wanted =
            fs::weakly_canonical(fs::absolute(output_.empty() ? "default" : output_, ignored), ignored);
        fs::path parent = (wanted.has_filename() ? wanted : wanted.parent_path()).parent_path();
        while (parent.has_relative_path() && !fs::is_directory(parent, ignored)) parent = parent.parent_path();
        if (access(parent.c_str(), W_OK) != 0 && !output_.empty()) parent = wanted;
        return folder_ = parent / (".mpirecord-handshake-" + job_);
    }

    std::string output_;
    std::string job_;
    mutable fs::path folder_;
};

bool works(KeyValueStore& store, const std::string& key) {
    if (!store.put(key, "1")) return false;
    const bool found = !store.get(key).empty();
    store.erase(key);
    return found;
}

/// Looks less and less often, since all ranks of a large job ask the same server.
template <class Test>
bool wait_until(Test test, std::chrono::nanoseconds limit) {
    for (const auto start = std::chrono::steady_clock::now();;) {
        const std::chrono::nanoseconds waited = std::chrono::steady_clock::now() - start;
        if (test(waited)) return true;
        if (waited >= limit) return false;
        std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>({100us + waited / 4, 2s, limit - waited}));
    }
}

}  // namespace

std::string job_identity() {
    constexpr auto variable = support::environment_variable;
    std::string job = variable("PMIX_NAMESPACE") + variable("OMPI_MCA_orte_precondition_transports");
    if (job.empty()) job = hydra_job();
    if (job.empty()) job = variable("I_MPI_HYDRA_UUID") + variable("PALS_APID") + variable("ALPS_APP_ID");
    if (job.empty() && !variable("SLURM_STEP_ID").empty())
        job = variable("SLURM_JOB_ID") + "." + variable("SLURM_STEP_ID") + "." + variable("SLURM_RESTART_COUNT");
    return job.empty() ? job : std::to_string(otf2writer::checksum(job.data(), job.size()));
}

std::unique_ptr<KeyValueStore> store_in_directory(const std::string& output, const std::string& job) {
    return std::make_unique<DirectoryStore>(output, job);
}

Handshake::Handshake(Stores stores, std::uint32_t rank, std::uint32_t ranks, std::chrono::milliseconds patience)
    : stores_(std::move(stores)), rank_(rank), ranks_(ranks), patience_(patience) {}

bool Handshake::run() {
    const bool all_here = rank_ == 0 ? invite() : accept();
    if (!all_here) tidy();
    return all_here;
}

void Handshake::tidy() {
    for (const std::string& key : std::exchange(own_keys_, {})) store_->erase(key);
}

/// The first call chooses the store.
bool Handshake::put(const std::string& key, const std::string& value) {
    const auto takes = [&](const std::unique_ptr<KeyValueStore>& store) {
        return store_ == nullptr ? store->put(key, value) && store->get(key) == value
                                 : store_ == store.get() && store->put(key, value);
    };
    const auto store = std::ranges::find_if(stores_, takes);
    if (store == stores_.end()) return false;
    store_ = store->get();
    own_keys_.push_back(key);
    return true;
}

std::string Handshake::absence_of(std::uint32_t rank) const {
    const std::string absent = "rank " + std::to_string(rank) + " runs without the recorder";
    const std::string doubt = store_ != nullptr ? store_->doubt() : "the ranks have no way to find each other";
    return doubt.empty() ? absent + ". Record all ranks." : absent + ", or " + doubt + ". " + remedy;
}

bool Handshake::invite() {
    const auto start = std::chrono::steady_clock::now();
    const std::string nonce = std::to_string(read_clock(CLOCK_REALTIME));
    bool invited = put(invitation, nonce);
    if (!invited) {
        // A job that was killed at this point has left its own, and the launcher has used its port again.
        for (const auto& store : stores_) store->erase(invitation);
        invited = put(invitation, nonce);
    }
    if (!invited) {
        complaint_ = "the launcher has no name service, and the ranks cannot meet beside the output either. " +
                     std::string(remedy);
        return false;
    }
    for (std::uint32_t rank = 1; rank < ranks_; ++rank) {
        const auto has_accepted = [&](auto) { return !store_->get(nonce + "." + std::to_string(rank)).empty(); };
        if (wait_until(has_accepted, patience_)) continue;
        complaint_ = absence_of(rank);
        return false;
    }
    if (std::chrono::steady_clock::now() - start < patience_ * ranks_) return put(nonce + ".start", "1");
    complaint_ = "the ranks took too long to find each other. " + std::string(remedy);
    return false;
}

bool Handshake::accept() {
    std::string nonce;
    std::optional<bool> first_works;
    const auto is_invited = [&](std::chrono::nanoseconds waited) {
        // The file system is spared while the invitation may still turn up in the first store, and for longer if that
        // works.
        if (waited >= 20ms && !first_works)
            first_works = stores_.size() > 1 && works(*stores_[0], "test." + std::to_string(rank_));
        const bool spared = !first_works || (*first_works && waited < patience_ / 4);
        for (std::size_t at = 0; at < (spared ? 1 : stores_.size()) && at < stores_.size(); ++at) {
            nonce = stores_[at]->get(invitation);
            if (!nonce.empty()) return store_ = stores_[at].get(), true;
        }
        return false;
    };
    if (!wait_until(is_invited, patience_)) {
        complain_of_rank_0();
        return false;
    }
    bool started = false;
    const auto has_verdict = [&](auto) {
        started = !store_->get(nonce + ".start").empty();
        return started || store_->get(invitation) != nonce;
    };
    // A rank 0 that is there decides long before the limit, so that is only for an invitation that an earlier job left.
    constexpr std::uint32_t margin = 6;
    if (put(nonce + "." + std::to_string(rank_), "1")) wait_until(has_verdict, patience_ * (ranks_ + margin));
    const std::string latest = started ? "" : store_->get(invitation);
    return started || (!latest.empty() && latest != nonce && accept());
}

/// All ranks give up at about the same time. Stores keep either the first or the last of their values.
void Handshake::complain_of_rank_0() {
    const std::string key = "speaker", own = std::to_string(rank_);
    if (std::ranges::any_of(stores_, [&](const auto& store) { return !store->get(key).empty(); })) return;
    const auto takes = [&](const auto& store) { return store->put(key, own) || !store->get(key).empty(); };
    if (const auto store = std::ranges::find_if(stores_, takes); store != stores_.end()) store_ = store->get();
    std::this_thread::sleep_for(patience_ / 10);
    if (store_ != nullptr ? store_->get(key) != own : rank_ + 1 < ranks_) return;
    complaint_ = absence_of(0);
    if (store_ == nullptr) return;
    std::this_thread::sleep_for(patience_ / 10);
    own_keys_.push_back(key);
}

}  // namespace pmpi
