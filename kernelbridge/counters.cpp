#include "kernelbridge/counters.hpp"

#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <deque>
#include <set>

#include "kernelbridge/generic_events.hpp"
#include "kernelbridge/multiplexing.hpp"
#include "kernelbridge/perf.hpp"
#include "support/text.hpp"

namespace kernelbridge {
namespace {

/// A perf_event group, which one system call reads.
class PerfGroup final : public CounterSet {
public:
    /// Returns why the event cannot be counted, or nothing.
    std::string add(const std::string& name, const GenericEvent& generic) {
        const bool leads = events_.empty();
        perf_event_attr attributes = event_attributes(generic.type, generic.config);
        attributes.sample_period = 0;
        attributes.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
        attributes.exclude_kernel = !generic.occurs_in_kernel();
        attributes.disabled = leads;
        support::Descriptor event = open_event(attributes, 0, -1, leads ? -1 : events_[0].get());
        // The kernel checks that a group fits the CPU's counters all at once.
        is_full_ = !event && !leads && errno == EINVAL;
        if (!event) return explain(errno, generic);
        events_.push_back(std::move(event));
        const bool is_clock = generic.type == PERF_TYPE_SOFTWARE && generic.config <= PERF_COUNT_SW_TASK_CLOCK;
        counters.push_back({name, is_clock ? "ns" : "#", generic.description});
        return {};
    }

    /// Whether the last event might have fitted into a group of its own.
    bool is_full() const { return is_full_; }

    std::string start() override {
        reply_.resize(first_count + events_.size());
        totals_.resize(events_.size());
        return ioctl(events_[0].get(), PERF_EVENT_IOC_ENABLE, 0) == 0 ? "" : explain_failure(errno);
    }

    bool read(std::int64_t* values) override {
        const std::size_t size = reply_.size() * sizeof reply_[0];
        if (::read(events_[0].get(), reply_.data(), size) != static_cast<ssize_t>(size)) return false;
        for (std::size_t i = 0; i < totals_.size(); ++i)
            values[i] = totals_[i].total(reply_[first_count + i], reply_[1], reply_[2]);
        is_estimated = is_estimated || reply_[2] < reply_[1];
        return true;
    }

private:
    std::string explain(int error, const GenericEvent& generic) const {
        if (std::string refusal = perf_refusal(); !refusal.empty()) return refusal;
        if (generic.occurs_in_kernel() && (error == EACCES || error == EPERM)) {
            return "it occurs in the kernel, where counting needs CAP_PERFMON or a perf_event_paranoid of 1 or less; "
                   "--kernel sched records switches and migrations without that";
        }
        if (error == ENOENT || error == EOPNOTSUPP || error == ENODEV || error == EINVAL)
            return "perf_event does not have it on this machine, as in many virtual machines";
        return explain_failure(error);
    }

    std::vector<support::Descriptor> events_;
    static constexpr std::size_t first_count = 3;
    std::vector<std::uint64_t> reply_;  // the number of events, the times enabled and running, and then the counts
    std::vector<Multiplexed> totals_;
    bool is_full_ = false;
};

/// perf_event counts context switches only with privilege. getrusage gives any thread its own count.
class ContextSwitches final : public CounterSet {
public:
    std::string start() override {
        first_ = total();
        return first_ >= 0 ? "" : "getrusage is forbidden here";
    }

    bool read(std::int64_t* values) override {
        const std::int64_t count = total();
        std::fill_n(values, counters.size(), count - first_);
        return count >= 0;
    }

private:
    std::int64_t total() { return getrusage(RUSAGE_THREAD, &usage_) == 0 ? usage_.ru_nvcsw + usage_.ru_nivcsw : -1; }

    rusage usage_{};  // a member, to keep it off the application's stack
    std::int64_t first_ = 0;
};

}  // namespace

struct Counters::Sources {
    /// Returns why the event cannot be counted, or nothing.
    std::string add(const std::string& name) {
        const std::optional<GenericEvent> generic = find_generic_event(name);
        if (generic && generic->type == PERF_TYPE_SOFTWARE) {
            if (generic->config != PERF_COUNT_SW_CONTEXT_SWITCHES) return software.add(name, *generic);
            switches.counters.push_back({name, "#", generic->description});
            return {};
        }
        if (!papi) papi = std::make_unique<PapiCounters>();
        std::string papi_reason = papi->add(name);
        if (papi_reason.empty() || !generic) return papi_reason;
        std::string reason = hardware.back().add(name, *generic);
        if (hardware.back().is_full()) reason = hardware.emplace_back().add(name, *generic);
        return reason.empty() || reason == papi_reason ? reason : reason + "; and " + papi_reason;
    }

    // Software events have a group of their own, so that a lack of hardware counters cannot stop them.
    PerfGroup software;
    std::deque<PerfGroup> hardware{1};  // the kernel lets several take turns
    ContextSwitches switches;
    std::unique_ptr<PapiCounters> papi;
};

Counters::Counters(std::string_view events) : sources_(std::make_unique<Sources>()), owner_(gettid()) {
    const auto refuse = [&](const std::string& name, const std::string& reason) {
        warnings_.push_back("PAPI event '" + support::printable(name) + "' is not counted: " + reason);
    };
    std::set<std::string> seen;
    for (const std::string& name : support::split_list(events)) {
        if (!seen.insert(support::lower_case(name)).second) continue;
        if (const std::string reason = sources_->add(name); !reason.empty()) refuse(name, reason);
    }

    const auto start = [&](CounterSet* set) {
        if (set->counters.empty()) return false;
        std::string reason = set->start();
        // This first read also has the loader bind the functions that it calls, which takes KiB of stack.
        std::vector<std::int64_t> first(set->counters.size());
        if (reason.empty() && !set->read(first.data())) reason = "it cannot be read; the CPU's counters may be in use";
        if (!reason.empty()) {
            for (const CounterInfo& counter : set->counters) refuse(counter.name, reason);
            return false;
        }
        running_.push_back(set);
        counters_.insert(counters_.end(), set->counters.begin(), set->counters.end());
        return true;
    };
    start(&sources_->software);
    start(&sources_->switches);
    for (PerfGroup& group : sources_->hardware) start(&group);
    if (!sources_->papi) return;
    for (CounterSet* set : sources_->papi->sets()) reads_through_papi_ |= start(set);
}

Counters::~Counters() {
    // PAPI lets only the thread that made an event set take it apart.
    if (owner_ != gettid()) [[maybe_unused]]
        const PapiCounters* leaked = sources_->papi.release();
}

bool Counters::has_estimates() const {
    return std::any_of(running_.begin(), running_.end(), [](const CounterSet* set) { return set->is_estimated; });
}

bool Counters::read(std::span<std::int64_t> values) {
    if (values.size() < counters_.size()) return false;
    std::int64_t* next = values.data();
    for (CounterSet* set : running_) {
        if (!set->read(next)) return false;
        next += set->counters.size();
    }
    return true;
}

}  // namespace kernelbridge
