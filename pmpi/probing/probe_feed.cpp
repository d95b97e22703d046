#include "pmpi/probing/probe_feed.hpp"

#include <otf2/OTF2_Definitions.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <stdexcept>

#include "otf2writer/names.hpp"
#include "pmpi/core/clock.hpp"

namespace pmpi {

namespace names = otf2writer::names;
using otf2writer::make_record;
using otf2writer::Type;
using probes::Action;
using probes::ProbeId;

namespace {

/// The events of all threads. A forked child closes its copies, which would keep a removed probe's traps in the code.
/// It can take no lock, as another thread may have held it at the fork.
std::array<std::atomic<int>, 4096> open_events;

void close_in_child() {
    for (std::atomic<int>& slot : open_events) {
        if (const int event = slot.exchange(0); event != 0) close(event);
    }
}

void replace_open_event(int from, int to) {
    static const int registered [[maybe_unused]] = pthread_atfork(nullptr, nullptr, close_in_child);
    for (std::atomic<int>& slot : open_events) {
        if (int expected = from; slot == from && slot.compare_exchange_strong(expected, to)) return;
    }
}

}  // namespace

ProbeFeed::ProbeFeed(pid_t thread, double trap_rate, otf2writer::DefinitionLog& log, Signals signals)
    : thread_(thread), log_(log), signals_(std::move(signals)), budget_(trap_rate) {}

void ProbeFeed::open(std::size_t ring_size) {
    const std::lock_guard lock(mutex_);
    if (!ring_) ring_.emplace(thread_, ring_size);
}

int ProbeFeed::descriptor() {
    const std::lock_guard lock(mutex_);
    return ring_ ? ring_->descriptor() : -1;
}

int ProbeFeed::counters() {
    const std::lock_guard lock(mutex_);
    if (!counters_) counters_.emplace(thread_);
    return counters_->group();
}

void ProbeFeed::add(const ProbeIdentity& identity, std::vector<Trap> traps) {
    const std::lock_guard lock(mutex_);
    take_hits();
    const auto [place, is_new] = probes_.try_emplace(identity.id, Probe{identity});
    Probe& probe = place->second;
    probe.silent |= finished_;
    if (is_new && !probe.silent && identity.name != otf2writer::no_id) {
        const std::uint64_t now = read_clock();
        attribute(names::attribute::action, static_cast<std::uint64_t>(identity.action), now);
        mark(names::parameter::probe_added, probe, now);
    }
    // The entries come last, so that no call begins whose end could be missed.
    std::stable_partition(traps.begin(), traps.end(),
                          [](const Trap& t) { return (t.site.roles & probes::Site::entry) == 0; });
    bool attached = true;
    for (Trap& trap : traps) {
        attached = attached && (probe.silent || (ring_ && ring_->attach(trap.event.get())));
        if (trap.return_address != 0) calls_.expect_return(identity.id, trap.return_address);
        const std::uint64_t id = kernelbridge::event_id(trap.event.get());
        replace_open_event(0, trap.event.get());
        sources_.emplace(id, Source{&probe, std::move(trap)});
    }
    if (identity.action == Action::counters) kernelbridge::wake_counter_group(thread_);
    if (!attached) throw std::runtime_error("the kernel does not send its hits to the thread's ring");
}

ProbeFeed::Totals ProbeFeed::remove(ProbeId id, bool too_hot, std::vector<support::Descriptor>& events) {
    const std::lock_guard lock(mutex_);
    const auto found = probes_.find(id);
    if (found == probes_.end()) return {};
    Probe& probe = found->second;
    silence(probe);
    if (probe.identity.name != otf2writer::no_id && too_hot) mark(names::parameter::probe_too_hot, probe, read_clock());
    for (auto& [event, source] : sources_) {
        if (source.probe != &probe) continue;
        replace_open_event(source.trap.event.get(), 0);
        events.push_back(std::move(source.trap.event));
    }
    std::erase_if(sources_, [&](const auto& entry) { return entry.second.probe == &probe; });
    const Totals totals = probe.totals;
    probes_.erase(found);
    if (probes_.empty()) ring_.reset();
    if (std::ranges::none_of(probes_, [](auto& p) { return p.second.identity.action == Action::counters; }))
        counters_.reset();
    return totals;
}

ProbeFeed::Totals ProbeFeed::totals(ProbeId id) {
    const std::lock_guard lock(mutex_);
    const auto found = probes_.find(id);
    return found == probes_.end() ? Totals() : found->second.totals;
}

void ProbeFeed::finish() {
    const std::lock_guard lock(mutex_);
    finished_ = true;
    for (auto& [id, probe] : probes_) silence(probe);
    ring_.reset();
}

void ProbeFeed::silence(Probe& probe) {
    if (std::exchange(probe.silent, true)) return;
    for (const bool entries : {true, false}) {
        for (const auto& [id, source] : sources_) {
            if (source.probe == &probe && ((source.trap.site.roles & probes::Site::entry) != 0) == entries)
                ioctl(source.trap.event.get(), PERF_EVENT_IOC_DISABLE, 0);
        }
    }
    take_hits();
    const std::uint64_t now = read_clock();
    calls_.forget(probe.identity.id, now, notes_);
    translate_notes();

    for (auto& [id, source] : sources_) {
        if (source.probe != &probe) continue;
        ask_count(source);
        add_missed(source, 0);
    }
    if (probe.identity.name != otf2writer::no_id) mark(names::parameter::probe_removed, probe, now);
}

void ProbeFeed::ask_count(Source& source) {
    if ((source.trap.site.roles & probes::Site::entry) == 0) return;
    source.counted =
        kernelbridge::count_hits(source.trap.event.get(), source.probe->identity.action == Action::counters);
}

/// The kernel's own count has the hits that a full ring dropped. The ring must have been read since it was asked.
void ProbeFeed::add_missed(Source& source, std::uint64_t under_way) {
    if (source.counted <= source.hits + under_way) return;
    const std::uint64_t missed = source.counted - source.hits - under_way;
    source.hits += missed;
    source.probe->totals.calls += missed;
    if (source.probe->identity.action != Action::count) signals_.lost();
    attribute(names::attribute::call_count, missed, last_time_);
    mark(names::parameter::probe_call, *source.probe, last_time_);
}

void ProbeFeed::take_hits() {
    if (!ring_) return;
    const auto spend = [&](std::uint64_t time, std::uint64_t traps) {
        if (const std::optional<ProbeId> culprit = budget_.spend(last_hit_, time, traps)) signals_.too_hot(*culprit);
    };
    for (auto& [id, source] : sources_) {
        if (has_lost_) ask_count(source);
    }
    const std::uint64_t lost = ring_->drain(
        [&](std::uint64_t event) {
            const auto source = sources_.find(event);
            return source != sources_.end() && source->second.probe->identity.action == Action::counters;
        },
        [&](std::uint64_t event, const probes::Hit& hit) {
            const auto found = sources_.find(event);
            if (found == sources_.end()) return;
            Source& source = found->second;
            ++source.hits;
            last_hit_ = source.probe->identity.id;
            calls_.add(last_hit_, source.probe->identity.action != Action::count, source.trap.site, hit, notes_);
            translate_notes();
            spend(hit.time, 1);
        });
    for (auto& [id, source] : sources_) add_missed(source, 1);
    has_lost_ |= lost > 0 || ring_->was_full();
    if (lost == 0) return;
    spend(last_time_, lost);
    if (std::any_of(probes_.begin(), probes_.end(), [](auto& p) { return p.second.identity.action != Action::count; }))
        signals_.lost();
}

void ProbeFeed::translate_notes() {
    using Note = probes::Calls::Note;
    for (const Note& note : notes_) {
        Probe& probe = probes_.at(note.probe);
        switch (note.kind) {
        case Note::called:
            ++probe.totals.calls;
            mark(names::parameter::probe_call, probe, note.time);
            break;
        case Note::entered:
        case Note::left: {
            otf2writer::Record record =
                make_record<Type::enter>(note.time, probe.identity.region, otf2writer::no_id, otf2writer::no_id);
            if (note.kind == Note::left) record.type = Type::leave;
            put(record);
            break;
        }
        case Note::spent:
            probe.totals.time += note.value;
            attribute(names::attribute::duration, note.value, note.time);
            for (std::size_t at = 0; note.counts && counters_ && at < counters_->size(); ++at)
                attribute(kernelbridge::ProbeCounters::names.at(at), note.counts->at(at), note.time);
            mark(names::parameter::probe_time, probe, note.time);
            break;
        case Note::cut:
            mark(names::parameter::probe_cut, probe, note.time);
            signals_.returns_to(note.probe, note.value);
            break;
        }
    }
    notes_.clear();
}

std::span<const otf2writer::Record> ProbeFeed::read(const otf2writer::TickScale& now, bool last) {
    const std::uint64_t until = now.time;
    if (last) finish();
    const std::lock_guard lock(mutex_);
    take_hits();
    calls_.catch_up(until, notes_);
    translate_notes();
    const auto later = std::ranges::partition_point(
        records_, [&](const otf2writer::Record& record) { return record.time <= until || finished_; });
    given_.assign(records_.begin(), later);
    records_.erase(records_.begin(), later);
    if (!ring_ && given_.empty()) {
        given_.shrink_to_fit();
        records_.shrink_to_fit();
    }
    return given_;
}

void ProbeFeed::mark(std::string_view parameter, const Probe& probe, std::uint64_t time) {
    put(make_record<Type::parameter_string>(time, constants_.parameter(parameter), probe.identity.name));
}

void ProbeFeed::attribute(std::string_view name, std::uint64_t value, std::uint64_t time) {
    put(make_record<Type::attribute>(time, constants_.attribute(name), OTF2_TYPE_UINT64, value));
}

void ProbeFeed::put(otf2writer::Record record) {
    last_time_ = record.time = std::max(record.time, last_time_);
    records_.push_back(record);
}

}  // namespace pmpi
