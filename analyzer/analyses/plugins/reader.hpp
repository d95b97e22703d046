// Turns the columns of a rank into the records of <mpianalyze/plugin.h>, one at a time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>

#include "analyzer/core/match/messages.hpp"

namespace analyzer::plugins {

enum class RecordKind : std::uint8_t { step, call, message, collective, wait, critical_step };

std::size_t size_of(RecordKind kind);

/// Takes a record, which it may change.
using Emit = std::function<void(void* record)>;

/// `matching` is needed for messages alone. A record holds no pointer, so that it can go to another process.
void emit_records(const Trace& trace, const MessageMatching* matching, const Rank& rank, RecordKind kind,
                  const Emit& emit);

/// Gives a record its pointers, in the process that is to read it.
void complete_record(RecordKind kind, void* record);

/// Lets the leader read the records of any rank, whichever process holds them, with one batch in memory at a time.
///
/// The other processes `serve`: they do what the leader's orders say. One that has sent a batch serves again from
/// inside its loop over the records, until it is told to go on or to stop. So readings can nest.
class Reader {
public:
    explicit Reader(const Trace& trace) : trace_(trace) {}

    /// Returns whether to go on.
    using Visit = std::function<bool(const void* record)>;

    /// For the leader: the records of the ranks from `first` to before `end`.
    void read(RecordKind kind, std::uint32_t first, std::uint32_t end, const Visit& visit);
    /// For the leader: makes `serve` return.
    void finish();

    /// For the others.
    void serve() { obey(); }

private:
    struct Order {
        enum Verb : std::uint8_t { match, start, go_on, stop, leave } verb;
        RecordKind kind{};
        std::size_t process = 0;
        std::uint32_t first = 0;
        std::uint32_t end = 0;
    };

    Order share(const Order& order) const;
    Bytes pass_batch(Bytes batch, std::size_t from) const;
    bool read_own(const Order& order, const std::function<bool(void*)>& visit) const;
    bool read_other(Order order, const Visit& visit) const;
    bool obey();
    void send(const Order& order);

    const Trace& trace_;
    std::optional<MessageMatching> matching_;  // made when messages are first asked for
};

}  // namespace analyzer::plugins
