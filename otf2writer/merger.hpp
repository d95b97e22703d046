#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "otf2writer/event_file.hpp"
#include "otf2writer/record.hpp"
#include "otf2writer/tally.hpp"

namespace otf2writer {

/// Turns cycle-counter ticks into nanoseconds: a point on the line, and its slope times 2^32.
struct TickScale {
    std::uint64_t ticks = 0;
    std::uint64_t time = 0;
    std::uint64_t slope = std::uint64_t{1} << 32;

    std::uint64_t operator()(std::uint64_t at) const {
        // The factors are scaled so that the result is the high word of the product, which needs no shift.
        const auto since = static_cast<std::int64_t>((at - ticks) << 8);
        return time +
               static_cast<std::uint64_t>(static_cast<__int128>(since) * static_cast<std::int64_t>(slope << 24) >> 64);
    }
};

/// An operation that a blocking call needs before it can return.
struct Awaited {
    enum Kind : std::uint32_t { send, receive, collective } kind;
    std::uint32_t communicator;
    std::uint32_t peer;
    std::uint32_t tag;
};

/// Failed polls that have followed each other closely. The first one's Enter is written, and no Leave yet.
///
/// The run's time counts for the first one's stack, so polls from other stacks join it only while that one keeps
/// coming. The wait for it doubles with each run that it ends, so that a long loop or a recursive search folds too.
struct PollRun {
    struct Calls {
        std::uint32_t region;
        std::uint32_t stack;  // `no_id` if they have none, or several
        std::uint64_t count;
    };
    static constexpr std::uint64_t longest_gap = 100'000;

    std::uint64_t functions = 0;  // how many of `calls` are in use; 0 if there is no run
    std::uint64_t end = 0;
    std::uint64_t time_inside = 0;
    std::array<Calls, 4> calls{};
};

/// All that is needed to go on with a location's event file. It is stored in the journal as it is.
struct MergeState {
    static constexpr std::size_t max_depth = Tally::max_depth;
    /// Marks on an id in `open_regions`: it is a probe's, and is to be left once nothing is open above it.
    static constexpr std::uint32_t of_probe = 1U << 31U, ended = 1U << 30U;

    EventFile::State file;
    TickScale scale;
    std::uint64_t consumed = 0;  // journal records
    std::uint64_t last_enter = 0;
    PollRun run;
    std::uint32_t depth = 0;
    std::uint32_t kernel_depth = 0;  // the innermost of the open regions are the kernel's
    std::uint16_t paused = 0;
    std::uint16_t in_program = 0;
    std::uint32_t closed = 0;
    std::array<std::uint32_t, max_depth> open_regions{};
};

/// Merges a thread's journal with its kernel records by time, into a well-nested OTF2 event stream.
///
/// A thread runs none of its own code inside a kernel interval. A journal record that seems to lie in one, by
/// the few nanoseconds that the two clocks differ, is moved to the interval's end.
class Merger {
public:
    Merger(EventFile::Sink sink, EventFile::Chunk& chunk, const MergeState& state);

    /// Takes all of `kernel`, and the records from `state().consumed` to `head` of the ring (whose size is a
    /// power of two) that are not later than `scale.ticks`.
    void merge(std::span<const Record> ring, std::uint64_t head, const TickScale& scale, std::span<const Record> kernel,
               bool take_later_records = false);
    /// The same, with all of `probes`: Enters, Leaves that name their region, and parameters with attributes.
    void merge_with_probes(std::span<const Record> ring, std::uint64_t head, const TickScale& scale,
                           std::span<const Record> kernel, std::span<const Record> probes, bool take_later_records);

    /// Leaves the regions that are still open, as when a thread ends.
    void leave_all(bool unfinished);
    /// Says what the innermost call was waiting for when the job ended.
    void mark_awaited(std::span<const Awaited> awaited);
    void close();

    const MergeState& state() const { return state_; }
    const Tally& tally() const { return tally_; }

private:
    struct Batch {
        std::span<const Record> ring;
        std::uint64_t head;
        TickScale scale;
        bool take_later_records;
    };

    /// The bytes of a call's Enter and its attributes. Copying them is quicker than encoding three ids again.
    struct EncodedCall {
        std::array<std::uint32_t, 3> ids{no_id, no_id, no_id};
        std::uint32_t size = 0;
        std::array<std::uint8_t, 32> bytes{};
    };

    void write_call(Encoder& encoder, const Record& record);
    std::uint64_t write_common(std::span<const Record> ring, std::uint64_t index, std::uint64_t head,
                               std::uint64_t until);
    void write(const Record& record, std::uint64_t time);
    void write_kernel(const Record& record);
    std::uint32_t stack_at_hand(std::span<const Record> ring, std::uint64_t index, std::uint64_t head,
                                std::uint64_t time) const;
    void write_envelope(std::uint64_t time, std::uint32_t parameter, const Awaited& envelope);
    Encoder& begin(std::uint64_t time);
    void enter(std::uint64_t time, std::uint32_t region, std::uint32_t site, std::uint32_t stack = no_id);
    void leave(std::uint64_t time);
    void count_leave();
    void leave_kernel(std::uint64_t time);
    void end_implicit_task(const Record& record, std::uint64_t time);
    bool extend_run(std::uint32_t region, std::uint32_t stack, std::uint64_t enter, std::uint64_t leave);
    void end_run();
    void add_attribute(std::uint32_t id, std::uint8_t type, std::uint64_t value);

    std::uint32_t innermost_probe() const;
    void merge_until(std::uint64_t time, const Batch& batch, std::span<const Record>& kernel);
    void leave_around_probes(std::uint64_t time, const Batch& batch);
    void enter_probe(std::uint64_t time, std::uint32_t region);
    void leave_ended_probes(std::uint64_t time);
    void write_probe(const Record& record);

    EventFile file_;
    MergeState state_;
    std::size_t attribute_count_ = 0;
    std::array<Encoder::Attribute, Encoder::max_attributes> attributes_{};  // of the next event
    std::uint64_t first_polled_ = state_.run.end;    // the end of the last poll that was like the first of its run
    std::uint64_t patience_ = PollRun::longest_gap;  // how long after that its run may go on
    Tally tally_;
    std::array<EncodedCall, 256> encoded_calls_{};  // by stack
};

}  // namespace otf2writer
