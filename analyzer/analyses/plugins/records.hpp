// Turns the columns of a rank into the records of <mpianalyze/plugin.h>, one at a time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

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

}  // namespace analyzer::plugins
