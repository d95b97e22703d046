// What moving data costs each call, with shared memory or at another bandwidth.
#pragma once

#include <vector>

#include "analyzer/core/replay/predict.hpp"

namespace analyzer {

/// How a scenario changes one call.
struct TransferChange {
    StepIndex step;
    float kept;      // of its measured time without waiting
    Duration added;  // what its rank's link still has to carry when the call begins
    Duration delay;  // from when a partner is ready until its data is here
};

/// A call's time without waiting is a fixed part, which is that of the rank's small messages, and the copying of its
/// bytes. Shared memory takes away the copying for partners on the same node. A bandwidth replaces it by the time
/// that the bytes need on the rank's own link, which carries both directions at once.
class TransferChanges {
public:
    /// Collective.
    TransferChanges(const Trace& trace, Symbols& symbols, const Scenario& scenario);

    /// In the order of the steps.
    const Column<TransferChange>& of(ThreadId thread) const { return changes_.empty() ? none_ : changes_[thread]; }
    /// On the leader: the copies that shared memory saves, the longest first.
    const std::vector<SavedCopies>& saved_copies() const { return saved_copies_; }

private:
    Column<TransferChange> none_;
    IdVector<ThreadId, Column<TransferChange>> changes_;
    std::vector<SavedCopies> saved_copies_;
};

}  // namespace analyzer
