// The kernel's part of the JSON and text reports.
#pragma once

#include <map>

#include "analyzer/kernel/kernel.hpp"
#include "analyzer/profile/summary.hpp"

namespace analyzer {

struct Analysis;
class JsonWriter;
class Page;

/// The key "kernel".
void write_kernel(JsonWriter& json, const Analysis& analysis);

/// The keys "kernel" and "counters" of the critical path.
void write_kernel_on_path(JsonWriter& json, const Analysis& analysis);

/// Lines for the critical path's section.
void write_kernel_on_path(Page& page, const Analysis& analysis);

/// Leaves out those that are not positive.
Shares largest_first(const std::map<std::string, Duration>& named);

/// One measure of the notes of a kind, by name. Faults go by function.
Shares notes_by_name(const KernelResult& kernel, const Trace& trace, Symbols& symbols, NoteRow::Kind kind,
                     Duration (*measure)(const NoteRow&));

}  // namespace analyzer
