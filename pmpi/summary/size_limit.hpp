#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "pmpi/core/options.hpp"

namespace pmpi {

class Recorder;

/// Decides when a recording has taken all the room that it may: `--max-size`, or what the reserve of free space leaves.
///
/// Ranks cannot talk while the program runs, so each keeps within an equal share. The first to use up its own leaves a
/// file among the journals, and the others follow when they see it. The number of processes without MPI is not known,
/// so those add what they write to a common count. Any thread may call any function.
class SizeLimit {
public:
    explicit SizeLimit(Recorder& recorder) : recorder_(recorder) {}

    Option option();

    /// The bytes that an ordinary user may still write there; UINT64_MAX if that cannot be told.
    static std::uint64_t free_space(const std::string& path);
    /// Throws std::runtime_error if the least that a job of that size leaves there would take the reserve.
    void check_room(const std::string& output, std::uint32_t ranks) const;
    /// Before `begin`, so that only one rank of a job has to ask the file system.
    void set_free_space(std::uint64_t bytes) { free_at_start_ = bytes; }
    /// The process has attached.
    void begin();
    /// Each has a chunk that is still to be written, and a journal.
    void add_location() { ++locations_; }
    /// Its last chunk has been written.
    void close_location();

    /// Looks at this rank's own share, which is quick.
    bool is_reached();
    /// On the housekeeper: looks at the free space, and for word from other ranks.
    void look_around();
    /// Once it is reached: why, to follow "because".
    std::string reason();
    /// Whether any process of the recording with these journals has reached it.
    static bool was_reached(const std::string& journals);
    /// Once no rank records any more.
    void tidy() const;

private:
    std::uint64_t used() const;
    std::uint64_t reserve_of(std::uint64_t free) const;
    std::uint64_t share_of(std::uint64_t bytes) const;
    void add_to_common_count();
    void reach(const std::string& reason, bool tells_other_nodes);

    Recorder& recorder_;
    bool enabled_ = true;
    std::optional<std::uint64_t> max_size_;
    std::optional<std::uint64_t> free_at_start_;
    std::uint64_t reserve_ = 0;
    std::atomic<std::uint64_t> locations_ = 0;
    std::atomic<std::uint64_t> allowed_ = UINT64_MAX;  // what `used` may come to before another look
    std::atomic<bool> reached_ = false;
    std::uint64_t next_look_ = 0;
    std::atomic<bool> counts_in_common_ = false;
    std::atomic<std::uint64_t> counted_ = 0;  // of that count's units
    std::atomic<std::uint64_t> written_when_counted_ = 0;

    std::mutex mutex_;
    std::string reason_;
    std::vector<std::string> notices_;  // that this rank has left
};

}  // namespace pmpi
