// What shared cores, retransmits and counters say about the critical path. All of it is collective, with the result
// on the leader.
#pragma once

#include "analyzer/analyses/kernel/kernel.hpp"

namespace analyzer {

std::vector<PreemptedCore> find_preempted_cores(const Trace& trace, const KernelVocabulary& vocabulary);

/// Needs no privilege: it compares when the path was preempted with when the job's other threads ran on that CPU.
std::vector<SharedCore> find_shared_cores(const Trace& trace, const KernelVocabulary& vocabulary);

std::vector<RetransmitDelay> find_retransmit_delays(const Trace& trace, const KernelVocabulary& vocabulary);

/// A counter is taken to rise evenly between two of its values. Levels are left out.
std::vector<PathCounter> count_on_path(const Trace& trace);

}  // namespace analyzer
