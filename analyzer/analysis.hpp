// The stages of the analysis, in order, and what they find.
#pragma once

#include <string>
#include <vector>

#include "analyzer/clocks/clocks.hpp"
#include "analyzer/delay/detail.hpp"
#include "analyzer/efficiency/efficiency.hpp"
#include "analyzer/endings/endings.hpp"
#include "analyzer/findings/finding.hpp"
#include "analyzer/kernel/kernel.hpp"
#include "analyzer/model/trace.hpp"
#include "analyzer/mpit/library.hpp"
#include "analyzer/plugins/output.hpp"
#include "analyzer/probes/probes.hpp"
#include "analyzer/profile/counter_samples.hpp"
#include "analyzer/profile/profile.hpp"
#include "analyzer/profile/summary.hpp"
#include "analyzer/settings.hpp"
#include "analyzer/symbols/symbols.hpp"
#include "analyzer/threads/threads.hpp"
#include "analyzer/traffic/traffic.hpp"
#include "analyzer/waits/waits.hpp"

namespace analyzer {

/// All that the reports show. Only the leader's is filled in.
struct Results {
    Clocks clocks;
    MessageTotals messages;
    Profile profile;
    Summary summary;
    std::vector<CounterSamples> counter_samples;
    Threads threads;
    KernelResult kernel;
    std::vector<DelayDetail> delay_details;
    Efficiency efficiency;
    std::vector<ProbeTotal> probes;
    Traffic traffic;
    MpiLibrary library;
    Findings findings;
    Endings endings;
    std::vector<plugins::Output> plugins;
    std::vector<Anomaly> anomalies;
    bool complete = true;
};

struct Analysis {
    /// Collective. Runs every stage on the trace with that anchor file.
    Analysis(const Team& team, const std::string& anchor, const Settings& settings);

    Trace trace;
    mutable Symbols symbols;
    Results results;
};

}  // namespace analyzer
