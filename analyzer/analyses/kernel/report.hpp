// The kernel's part of the JSON and text reports.
#pragma once

#include "analyzer/analyses/kernel/kernel.hpp"
#include "analyzer/base/text/json_writer.hpp"
#include "analyzer/base/text/wording.hpp"
#include "analyzer/core/profile/summary.hpp"

namespace analyzer {

/// The keys "kernel" and "counters" of the critical path, and the lines for its section.
void write_kernel_on_path(JsonWriter& json, const Trace& trace, Symbols& symbols, const Summary& summary,
                          const KernelResult& kernel);
void write_kernel_on_path(Page& page, const Trace& trace, Symbols& symbols, const Summary& summary,
                          const KernelResult& kernel);

/// One measure of the notes of a kind, by name. Faults go by function.
Shares notes_by_name(const KernelResult& kernel, const Trace& trace, Symbols& symbols, NoteKind kind,
                     Duration NoteRow::*measure);

}  // namespace analyzer
