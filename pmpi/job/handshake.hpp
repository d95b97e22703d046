// Finds out whether all ranks have the recorder, without a message. A rank that lacks it would take the recorder's
// collectives for the program's, and the job would hang or compute with the wrong data.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace pmpi {

/// Short texts that all ranks of one job can read.
class KeyValueStore {
public:
    virtual ~KeyValueStore() = default;

    /// False if it was not stored.
    virtual bool put(const std::string& key, const std::string& value) = 0;
    /// Empty if there is none.
    virtual std::string get(const std::string& key) = 0;
    virtual void erase(const std::string& key) = 0;
    /// What else keeps a recorded rank from being seen here, after "or"; empty if nothing does.
    virtual std::string doubt() const { return {}; }
};

/// The same on all ranks of a job, and on no other's; empty under a launcher that is not known.
std::string job_identity();

/// Keeps its keys beside the recording that is to go to `output`.
std::unique_ptr<KeyValueStore> store_in_directory(const std::string& output, const std::string& job);

/// A two-phase commit, so that ranks reach the same verdict however slow any of them is.
///
/// Rank 0 puts an invitation into the first store that takes it. A rank that sees it accepts, and from then on waits
/// for the verdict for longer than rank 0 allows itself to reach one. Rank 0 says "start" when all have accepted, and
/// withdraws the invitation if one stays silent.
class Handshake {
public:
    using Stores = std::vector<std::unique_ptr<KeyValueStore>>;

    Handshake(Stores stores, std::uint32_t rank, std::uint32_t ranks,
              std::chrono::milliseconds patience = std::chrono::seconds(10));

    /// Whether all ranks are here.
    bool run();
    /// After a `run` that failed: why, on one of the ranks, and empty on the others.
    const std::string& complaint() const { return complaint_; }
    /// Removes this rank's keys. After a `run` that succeeded, all ranks must have finished theirs.
    void tidy();

private:
    bool invite();
    bool accept();
    void complain_of_rank_0();
    std::string absence_of(std::uint32_t rank) const;
    bool put(const std::string& key, const std::string& value);

    Stores stores_;
    std::uint32_t rank_;
    std::uint32_t ranks_;
    std::chrono::milliseconds patience_;
    KeyValueStore* store_ = nullptr;
    std::vector<std::string> own_keys_;
    std::string complaint_;
};

}  // namespace pmpi
