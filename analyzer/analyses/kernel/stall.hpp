// What the patterns about the kernel share.
#pragma once

#include "analyzer/analyses/findings/search.hpp"
#include "analyzer/analyses/kernel/crowding.hpp"
#include "analyzer/analyses/kernel/report.hpp"

namespace analyzer {

/// Time lost to the kernel in one way. A rank's loss counts only up to what the critical path lost in that way, since
/// the rest was slack.
struct KernelStall {
    /// `part(loss)` is how much of each loss belongs to it, from 0 to 1. `knock_on` is time that it cost elsewhere.
    KernelStall(const PatternSearch& search, const KernelResult& kernel,
                const std::function<double(const KernelLoss&)>& part, const std::vector<LostTime>& knock_on = {});

    /// Its share of the critical path must be well above what any machine shows.
    bool stands_out() const;

    /// "Rank 1 lost 1.0 s", followed by `how` and by how much of it is on the critical path.
    std::string sentence(std::string_view how) const;

    void report(PatternSearch& search, Finding finding) const;

    Duration path_length = 0;
    Duration on_path = 0;
    Duration time = 0;  // of the culprits
    Blame blame;
    Occurrence worst;
    Shares details;  // on the path, by system call or interrupt
};

/// "a at 70%, b at 20%": the first few of a list, or just "a" if it has nearly all.
std::string leaders_text(const Shares& shares);

using KernelPattern = void(PatternSearch& search, const KernelResult& kernel);
KernelPattern find_os_noise, find_migrations, find_page_faults, find_slow_io, find_system_calls, find_retransmits;
void find_shared_core(PatternSearch& search, const KernelResult& kernel, const Crowding& crowding);

}  // namespace analyzer
