#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "otf2writer/sums.hpp"

namespace otf2writer {

/// Takes the place of a Merger: adds a thread's journal and its feeds to its Sums, and keeps no event.
///
/// The sums say after each record how far the journal has been consumed, so recovery goes on from wherever a kill left
/// them. Records of which a summary keeps nothing are passed over.
class Summarizer {
public:
    /// Goes on with sums that are sound.
    explicit Summarizer(Sums& sums);

    /// Makes empty sums in the chunk that a merger has no more use for, given its state before it left its regions.
    /// Those are still open afterwards. Unless the thread's events are kept, a call in progress counts from its start.
    static Sums& begin(EventFile::Chunk& chunk, const MergeState& state, const Tally& tally,
                       const Vocabulary& vocabulary, bool follows_trace);

    /// As Merger::merge.
    void merge(std::span<const Record> ring, std::uint64_t head, const TickScale& scale, std::span<const Record> fed,
               bool take_later_records);
    /// Leaves the regions that are still open, as when a thread ends.
    void leave_all();
    /// Whatever comes into the ring from now on does not count.
    void close() { sums_.closed = 1; }

    const Sums& sums() const { return sums_; }
    /// Adds what a Merger would have counted to its state and tally, for those who watch the job.
    void describe(MergeState& state, Tally& tally) const;

private:
    struct Attributes {
        std::uint32_t stack = no_id;
        bool has_leaf = false;
        bool in_recorder = false;
        std::uint64_t duration = 0;
        std::uint64_t calls = 0;  // on a file, that the recorder has summed; `duration` is their time
    };

    using Transfer = std::pair<std::uint32_t, std::uint64_t>;  // a handle and the id of an operation

    /// The high bits are the good ones.
    [[gnu::always_inline]] static std::size_t place_among(std::size_t places, std::uint64_t value) {
        return value * 0x9e3779b97f4a7c15 >> (64 - std::countr_zero(places));
    }
    [[gnu::always_inline]] std::size_t first_place_of(const Sums::Key& key) const {
        return place_among(row_index_.size(), (std::uint64_t{key.stack} << 32 | key.site) +
                                                  (std::uint64_t{key.id} << 16) +
                                                  (std::uint64_t{static_cast<std::uint32_t>(key.of)} << 56));
    }

    std::uint32_t row_of(Sums::Key key);
    std::uint32_t find_or_add(Sums::Key key);
    bool give_up_cheapest(const Sums::Key& like);
    void index_rows();
    void index_samples();

    void enter(std::uint64_t time, std::uint32_t region, std::uint32_t site, std::uint32_t stack);
    void leave(std::uint64_t time);
    void send(const Record& record);
    std::uint64_t add_plain_calls(std::span<const Record> ring, std::uint64_t index, std::uint64_t head,
                                  std::uint64_t until);
    void add_rare(const Record& record, std::uint64_t time);
    void use_file(Sums::Of of, std::uint32_t file);
    void add_summed_calls(Sums::Of of, std::uint32_t file, std::uint64_t bytes);
    void add_fed(const Record& record);
    void add_sample(const Record& record);
    void charge_kernel(std::uint64_t time);
    std::size_t innermost_kernel() const {
        return std::min<std::size_t>(sums_.kernel_depth, sums_.open_kernel.size()) - 1;
    }
    std::uint64_t slot_end() const { return sums_.begin + (sums_.slot_count + 1) * sums_.slot_length; }
    void end_slots(std::uint64_t time);

    Sums& sums_;
    // Hash tables with linear probing. Each holds places plus 1.
    std::array<std::uint16_t, 8192> row_index_{};
    std::array<std::uint16_t, 4096> sample_index_{};
    std::array<std::uint32_t, 2 * static_cast<std::size_t>(Sums::Of::rest)> rows_in_pool_{};
    std::vector<std::uint32_t> vacant_rows_;
    std::uint64_t clearings_paid_until_ = 0;
    Sums::Of summed_transfer_ = Sums::Of::reads;  // between the two records of a feed
    bool in_transfer_ = false;                    // between the two of the thread's own
    Transfer transfer_{};
    Attributes attributes_;  // of the next record of a feed
    std::uint64_t last_poll_ = 0;
    std::uint64_t failed_polls_ = 0;
    Tally::Messages received_;
};

}  // namespace otf2writer
