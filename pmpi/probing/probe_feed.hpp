#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "kernelbridge/uprobes.hpp"
#include "otf2writer/definition_log.hpp"
#include "otf2writer/record.hpp"
#include "pmpi/core/constants.hpp"
#include "pmpi/core/source.hpp"
#include "probes/calls.hpp"
#include "probes/spec.hpp"

namespace pmpi {

/// What the records of a probe refer to.
struct ProbeIdentity {
    probes::ProbeId id = 0;
    probes::Action action = probes::Action::count;
    std::uint32_t name = otf2writer::no_id;  // a string; none for the places where exceptions land
    std::uint32_t region = otf2writer::no_id;
};

/// One thread's traps, and the records that their hits become. Thread-safe.
class ProbeFeed final : public Feed {
public:
    /// These are called under the lock of the feed and its stream, and must not wait.
    struct Signals {
        std::function<void(probes::ProbeId)> too_hot;
        std::function<void(probes::ProbeId, std::uint64_t)> returns_to;  // where the probe has no trap
        std::function<void()> lost;
    };
    struct Trap {
        probes::Site site;
        std::uint64_t return_address;
        support::Descriptor event;
    };
    struct Totals {
        std::uint64_t calls = 0;
        std::uint64_t time = 0;
    };

    ProbeFeed(pid_t thread, double trap_rate, otf2writer::DefinitionLog& log, Signals signals);

    pid_t thread() const { return thread_; }

    /// Makes the ring if there is none. Throws std::runtime_error, as does `counters`.
    void open(std::size_t ring_size);
    /// Of the ring, or -1.
    int descriptor();
    /// The group for the traps of a probe that reads counters.
    int counters();

    /// Enables the traps. A probe may get more later.
    void add(const ProbeIdentity& probe, std::vector<Trap> traps);
    /// Ends the probe's calls, and hands over its events, which are slow to close. Frees the ring after the last.
    Totals remove(probes::ProbeId probe, bool too_hot, std::vector<support::Descriptor>& events);
    Totals totals(probes::ProbeId probe);

    std::span<const otf2writer::Record> read(const otf2writer::TickScale& now, bool last) override;
    bool encloses() const override { return true; }

private:
    struct Probe {
        ProbeIdentity identity;
        Totals totals{};
        bool silent = false;
    };
    struct Source {
        Probe* probe;
        Trap trap;
        std::uint64_t hits = 0;     // that have been accounted for
        std::uint64_t counted = 0;  // by the kernel, when it was last asked
    };

    void finish();
    void take_hits();
    static void ask_count(Source& source);
    void add_missed(Source& source, std::uint64_t under_way);
    void silence(Probe& probe);
    void translate_notes();
    void mark(std::string_view parameter, const Probe& probe, std::uint64_t time);
    void attribute(std::string_view name, std::uint64_t value, std::uint64_t time);
    void put(otf2writer::Record record);

    pid_t thread_;
    otf2writer::DefinitionLog& log_;
    Signals signals_;

    std::mutex mutex_;
    std::optional<kernelbridge::HitRing> ring_;
    std::optional<kernelbridge::ProbeCounters> counters_;
    std::map<probes::ProbeId, Probe> probes_;
    std::map<std::uint64_t, Source> sources_;  // by event id
    probes::Calls calls_;
    probes::TrapBudget budget_;
    probes::Calls::Notes notes_;
    Constants constants_{log_};
    std::vector<otf2writer::Record> records_;
    std::vector<otf2writer::Record> given_;
    std::uint64_t last_time_ = 0;
    probes::ProbeId last_hit_ = 0;
    bool has_lost_ = false;
    bool finished_ = false;
};

}  // namespace pmpi
