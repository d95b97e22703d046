#include "pmpi/probing/probe_set.hpp"

#include <fcntl.h>
#include <otf2/OTF2_Definitions.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <stdexcept>

#include "pmpi/core/recorder.hpp"
#include "pmpi/core/thread.hpp"
#include "pmpi/kernel/kernel_events.hpp"

namespace pmpi {
namespace {

using probes::Action;
using probes::ProbeId;

/// Descriptors are the program's first.
std::size_t most_events() {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    return std::min<rlim_t>(limit.rlim_cur / 3, 4096);
}

bool is_alive(pid_t thread) {
    return tgkill(getpid(), thread, 0) == 0;
}

}  // namespace

std::string ProbeSet::add(const probes::Spec& spec, const probes::Plan& plan, const probes::Mappings& mappings,
                          Events& old) {
    const std::lock_guard lock(mutex_);
    Probe probe{{spec, plan, {}}, {next_id_++, plan.name.empty() ? Action::count : spec.action}, {}, {}, {}};
    std::string replaced;
    for (const probes::Site& site : plan.sites) {
        const bool identifies = (site.roles & probes::Site::entry) != 0 || plan.name.empty();
        const std::uint64_t address = mappings.address_of(site.place);
        const auto other = std::find_if(probes_.begin(), probes_.end(), [&](const auto& entry) {
            const Description& known = entry.second.description;
            return identifies && known.plan.name.empty() == plan.name.empty() && known.entries.contains(address);
        });
        if (other != probes_.end()) {
            if (plan.name.empty()) continue;
            const Probe& known = other->second;
            const bool has_all = std::all_of(plan.sites.begin(), plan.sites.end(), [&](const probes::Site& each) {
                return (each.roles & probes::Site::entry) == 0 ||
                       known.description.entries.contains(mappings.address_of(each.place));
            });
            const std::string& name = known.description.plan.name;
            if (has_all && known.identity.action == spec.action) return name + " is probed already";
            replaced += (replaced.empty() ? " in place of " : " and ") + name + " (" +
                        std::string(name_of(known.identity.action)) + ")";
            erase(other->first, false, old);
        }
        if (identifies) probe.description.entries.insert(address);
        probe.sites.push_back(locate(probe, site, mappings));
    }
    if (probe.sites.empty()) return {};

    otf2writer::DefinitionLog& log = recorder_.log();
    if (!plan.name.empty()) probe.identity.name = log.string(plan.name);
    if (probe.identity.action != Action::count) {
        const std::string address = recorder_.code().locate(mappings.address_of(plan.start)).text();
        probe.identity.region = log.region(plan.name, address, otf2writer::names::source_file::probe,
                                           OTF2_REGION_ROLE_FUNCTION, OTF2_PARADIGM_USER);
    }
    const ProbeId id = probe.identity.id;
    Probe& added = probes_[id] = std::move(probe);
    empty_ = false;
    try {
        for (Thread* thread : recorder_.threads()) place(added, *thread);
    } catch (const std::runtime_error&) {
        const bool was_known = former_.contains(plan.name);
        erase(id, false, old);
        if (!was_known) former_.erase(plan.name);
        erase_needless_unwinding(old);
        throw;
    }
    return plan.name.empty() ? "" : "added " + plan.name + " (" + std::string(name_of(spec.action)) + ")" + replaced;
}

ProbeSet::Site ProbeSet::locate(Probe& probe, const probes::Site& site, const probes::Mappings& mappings) {
    const std::string& path = mappings.files().at(site.place.file);
    if (!probe.files.contains(path)) probe.files[path] = support::open_file(path, O_RDONLY);
    return {site, path, site.return_offset == 0 ? 0 : mappings.address_of({site.place.file, site.return_offset})};
}

/// Null while the location is free.
std::shared_ptr<ProbeFeed> ProbeSet::feed_of(Thread& thread) {
    const pid_t id = thread.id();
    if (id == 0) return nullptr;
    std::shared_ptr<ProbeFeed>& feed = feeds_[&thread];
    if (feed && feed->thread() == id) return feed;
    if (feed) thread.stream().replace_feed(feed.get(), nullptr);
    feed = std::make_shared<ProbeFeed>(id, static_cast<double>(trap_limit), recorder_.log(), signals_);
    thread.stream().add_feed(feed);
    return feed;
}

void ProbeSet::place(Probe& probe, Thread& thread) {
    const std::shared_ptr<ProbeFeed> feed = feed_of(thread);
    if (!feed || std::find(probe.feeds.begin(), probe.feeds.end(), feed) != probe.feeds.end()) return;
    probe.feeds.push_back(feed);
    try {
        // Room for 25 ms of hits at the highest rate, where most probes are hit.
        const std::size_t ring_size = feed->thread() == getpid() ? 1 << 20 : 256 << 10;
        feed->open(ring_size);
        recorder_.housekeeper().watch(feed->descriptor(), thread.stream());
        open_traps(probe, probe.sites, *feed);
    } catch (const std::runtime_error&) {
        if (is_alive(feed->thread())) throw;
    }
}

void ProbeSet::open_traps(Probe& probe, std::span<const Site> sites, ProbeFeed& feed) {
    if (events_ + sites.size() > most_events()) {
        full_ = true;
        throw std::runtime_error("a rank's probes may have " + std::to_string(most_events()) +
                                 " traps over all its threads, a third of ulimit -n and at most 4096");
    }
    const int group = probe.identity.action == Action::counters ? feed.counters() : -1;
    std::vector<ProbeFeed::Trap> traps;
    for (const auto& [path, file] : probe.files) {
        std::vector<std::uint64_t> offsets;
        const std::size_t first = traps.size();
        for (const Site& site : sites) {
            if (site.file != path) continue;
            offsets.push_back(site.site.place.offset);
            traps.push_back({site.site, site.return_address, {}});
        }
        Events events = kernelbridge::get_uprobes({feed.thread(), file.get(), offsets, group},
                                                  recorder_.source<KernelEvents>().settings().daemon_socket);
        for (std::size_t at = 0; at < offsets.size(); ++at) traps[first + at].event = std::move(events.at(at));
    }
    events_ += traps.size();
    probe.events += traps.size();
    feed.add(probe.identity, std::move(traps));
}

void ProbeSet::cover(Thread& thread) {
    if (empty_) return;
    const std::lock_guard lock(mutex_);
    for (auto& [id, probe] : probes_) {
        try {
            place(probe, thread);
        } catch (const std::runtime_error& failure) {
            recorder_.warn(std::string("some threads have no probes, so their calls are missing: ") + failure.what());
        }
    }
}

void ProbeSet::watch_rings() {
    const std::lock_guard lock(mutex_);
    for (const auto& [thread, feed] : feeds_) recorder_.housekeeper().watch(feed->descriptor(), thread->stream());
}

void ProbeSet::expect_return(ProbeId id, std::uint64_t address) {
    const std::lock_guard lock(mutex_);
    const auto found = probes_.find(id);
    if (found == probes_.end()) return;
    Probe& probe = found->second;
    try {
        const probes::Mappings mappings;
        const std::optional<probes::Place> place = mappings.place_of(address);
        if (!place) return;
        probe.sites.push_back(
            locate(probe, {*place, probes::Site::landing, 0, probes::Site::always, place->offset}, mappings));
    } catch (const std::runtime_error&) {
        return;  // the report counts the calls that are cut short
    }
    for (const std::shared_ptr<ProbeFeed>& feed : probe.feeds) {
        try {
            if (is_alive(feed->thread())) open_traps(probe, std::span(probe.sites).last(1), *feed);
        } catch (const std::runtime_error&) {
            probe.sites.pop_back();
            return;
        }
    }
}

std::vector<std::string> ProbeSet::remove(const std::function<bool(const Description&)>& chosen, Events& events) {
    const std::lock_guard lock(mutex_);
    std::vector<std::string> names;
    for (auto next = probes_.begin(); next != probes_.end();) {
        const auto& [id, probe] = *next++;
        if (probe.description.plan.name.empty() || !chosen(probe.description)) continue;
        names.push_back(probe.description.plan.name);
        erase(id, false, events);
    }
    erase_needless_unwinding(events);
    return names;
}

void ProbeSet::remove_as_too_hot(ProbeId id, Events& events) {
    const std::lock_guard lock(mutex_);
    const auto found = probes_.find(id);
    if (found == probes_.end()) return;
    const std::string name = found->second.description.plan.name;
    recorder_.warn(name.empty()
                       ? "probes stopped following exceptions and longjmp, which came too often. A call that "
                         "they end is timed until the thread's next hit"
                       : "the probe on " + name + " was removed, because it was hit so often that it " +
                             "distorted the run. Its figures end there. Probe a caller, or raise --probe-limit");
    erase(id, true, events);
    erase_needless_unwinding(events);
}

void ProbeSet::erase(ProbeId id, bool too_hot, Events& events) {
    const Probe probe = std::move(probes_.extract(id).mapped());
    probes::Answer::Status& former = former_[probe.description.plan.name];
    former.state = too_hot ? "removed: hit too often" : "removed";
    // The traps stay in the code until those of the living threads are closed, so they go first.
    for (const bool alive : {true, false}) {
        for (const std::shared_ptr<ProbeFeed>& feed : probe.feeds) {
            if (alive && !is_alive(feed->thread())) continue;
            const ProbeFeed::Totals totals = feed->remove(id, too_hot, events);
            former.calls += totals.calls;
            former.time += totals.time;
        }
    }
    events_ -= probe.events;
    full_ = false;
    empty_ = probes_.empty();
}

void ProbeSet::erase_needless_unwinding(Events& events) {
    if (std::any_of(probes_.begin(), probes_.end(), [](auto& p) { return p.second.identity.action != Action::count; }))
        return;
    for (auto next = probes_.begin(); next != probes_.end();) {
        const auto& [id, probe] = *next++;
        if (probe.description.plan.name.empty()) erase(id, false, events);
    }
}

std::vector<probes::Answer::Status> ProbeSet::status() {
    const std::lock_guard lock(mutex_);
    std::map<std::string, probes::Answer::Status> all = former_;
    for (const auto& [id, probe] : probes_) {
        probes::Answer::Status& status = all[probe.description.plan.name];
        status.state = name_of(probe.identity.action);
        for (const std::shared_ptr<ProbeFeed>& feed : probe.feeds) {
            const ProbeFeed::Totals totals = feed->totals(id);
            status.calls += totals.calls;
            status.time += totals.time;
        }
    }
    std::vector<probes::Answer::Status> list;
    for (const auto& [name, status] : all) {
        if (!name.empty()) list.push_back({name, status.state, status.calls, status.time});
    }
    return list;
}

}  // namespace pmpi
