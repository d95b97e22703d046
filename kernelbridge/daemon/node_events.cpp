#include "kernelbridge/daemon/node_events.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "kernelbridge/protocol.hpp"

namespace kernelbridge::daemon {
namespace {

constexpr std::size_t ring_size = 512 << 10;
constexpr std::size_t longest_filter = 4000;

enum Which : std::size_t { sched_switch, sched_waking, sched_migrate, bio_queue, request_complete, retransmit };

struct Row {
    Class of;
    const char* name;
    std::array<const char*, 4> fields;
};

constexpr Row table[] = {
    {Class::wakeups, "sched:sched_switch", {"prev_comm", "prev_state", "next_pid", ""}},
    {Class::wakeups, "sched:sched_waking", {"pid", "target_cpu", "common_flags", ""}},
    {Class::wakeups, "sched:sched_migrate_task", {"pid", "dest_cpu", "", ""}},
    {Class::block, "block:block_bio_queue", {"dev", "sector", "nr_sector", "rwbs"}},
    {Class::block, "block:block_rq_complete", {"dev", "sector", "nr_sector", "rwbs"}},
    {Class::tcp, "tcp:tcp_retransmit_skb", {"saddr_v6", "sport", "daddr_v6", "dport"}},
};
constexpr std::size_t common_type = 4;
constexpr std::size_t common_pid = 5;

constexpr std::int64_t sleeping_states = 0xff;  // the bit above them marks preemption
constexpr std::int64_t interrupt_flags = 0x18;  // hard and soft

const char* operation(std::string_view flags, std::int64_t sectors) {
    if (sectors == 0) return "flush";
    if (flags.find('W') != std::string_view::npos) return "write";
    return flags.find('R') != std::string_view::npos ? "read" : "discard";
}

}  // namespace

std::vector<std::string> node_tracepoints(Class id) {
    std::vector<std::string> names;
    for (const Row& row : table) {
        if (row.of == id) names.emplace_back(row.name);
    }
    return names;
}

std::string NodeEvents::open(Class id) {
    for (std::size_t which = 0; which < std::size(table); ++which) {
        const Row& row = table[which];
        if (row.of != id || opened_.contains(which)) continue;
        Opened opened;
        opened.tracepoint = tracepoints_.find(row.name);
        if (opened.tracepoint == nullptr) return tracepoints_.explain_absence(row.name);
        for (const char* name : row.fields) opened.fields.push_back(opened.tracepoint->field(name));
        for (const char* name : {"common_type", "common_pid"}) opened.fields.push_back(opened.tracepoint->field(name));
        if (!open_rings() || !open_everywhere(opened, "")) return explain_failure(errno);
        opened_[which] = std::move(opened);
    }
    return {};
}

bool NodeEvents::open_rings() {
    if (!rings_.empty()) return true;
    perf_event_attr owner = event_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    owner.task = 1;
    std::map<int, Ring> rings;
    for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); ++cpu) {
        Ring ring(owner, -1, cpu, ring_size);
        if (!ring && errno != ENODEV) return false;  // which is an offline CPU
        if (ring) rings[cpu] = std::move(ring);
    }
    rings_ = std::move(rings);
    return !rings_.empty();
}

/// An event's filter cannot be changed, so a new filter needs new events. They overlap with the old ones for a moment,
/// and the duplicate records are harmless.
bool NodeEvents::open_everywhere(Opened& opened, const std::string& filter) {
    perf_event_attr attributes = event_attributes(PERF_TYPE_TRACEPOINT, opened.tracepoint->id);
    attributes.sample_type |= PERF_SAMPLE_TID | PERF_SAMPLE_RAW;
    std::vector<support::Descriptor> events;
    for (const auto& [cpu, ring] : rings_) {
        const support::Descriptor& event = events.emplace_back(open_event(attributes, -1, cpu));
        if (!event) return false;
        if (!filter.empty() && ioctl(event.get(), PERF_EVENT_IOC_SET_FILTER, filter.c_str()) != 0) return false;
        if (!ring.attach(event.get())) return false;
    }
    opened.events = std::move(events);
    return true;
}

void NodeEvents::follow(const std::optional<std::vector<GlobalId>>& threads) {
    std::string filter;
    if (threads) {
        filter = "pid < 0";
        for (const GlobalId id : *threads) filter += "||pid==" + std::to_string(static_cast<int>(id));
        if (filter.size() > longest_filter) filter.clear();
    }
    if (filter == filter_ || !opened_.contains(sched_migrate)) return;
    if (open_everywhere(opened_[sched_waking], filter) && open_everywhere(opened_[sched_migrate], filter))
        filter_ = filter;
}

std::vector<int> NodeEvents::descriptors() const {
    std::vector<int> result;
    result.reserve(rings_.size());
    for (const auto& [cpu, ring] : rings_) result.push_back(ring.descriptor());
    return result;
}

NodeEvents::Batch NodeEvents::read(std::int64_t until) {
    Batch batch;
    batch.events = std::exchange(early_, {});
    for (auto& entry : rings_) entry.second.drain([&](Bytes record) { decode(entry.first, record, batch); });

    std::vector<NodeEvent>& events = batch.events;
    std::stable_sort(events.begin(), events.end(), [](const auto& a, const auto& b) { return a.time < b.time; });
    const auto later = std::ranges::partition_point(events, [&](const auto& e) { return e.time <= until; });
    early_.assign(later, events.end());
    events.erase(later, events.end());
    return batch;
}

void NodeEvents::decode(int cpu, Bytes record, Batch& batch) {
    struct Sample {
        perf_event_header header;
        std::uint64_t id;
        std::int32_t process;
        std::int32_t thread;
        std::int64_t time;
    };
    struct ForkOrExit {
        perf_event_header header;
        std::int32_t process;
        std::int32_t parent_process;
        std::int32_t thread;
        std::int32_t parent_thread;
        std::int64_t time;
    };
    const auto type = load<perf_event_header>(record, 0).type;
    if (type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT) {
        const auto task = load<ForkOrExit>(record, 0);
        batch.events.push_back({task.time, cpu, {}, NodeEvent::ThreadEnd{task.thread}});
    }
    if (type == PERF_RECORD_LOST) batch.lost += load<std::uint64_t>(record, 2 * sizeof(std::uint64_t));
    if (type != PERF_RECORD_SAMPLE || record.size() < sizeof(Sample) + sizeof(std::uint32_t)) return;
    const auto sample = load<Sample>(record, 0);
    const Bytes data = record.subspan(sizeof sample + sizeof(std::uint32_t));

    const auto source = std::find_if(opened_.begin(), opened_.end(), [&](const auto& entry) {
        return static_cast<std::uint64_t>(entry.second.fields[common_type].number(data)) == entry.second.tracepoint->id;
    });
    if (source == opened_.end()) return;
    const std::vector<Field>& fields = source->second.fields;
    const auto number = [&](std::size_t field) { return fields[field].number(data); };
    const auto id = [&](std::size_t field) { return static_cast<GlobalId>(number(field)); };
    const auto add = [&](auto what) {
        batch.events.push_back({sample.time,
                                cpu,
                                {std::max(sample.process, 0), std::max(sample.thread, 0), id(common_pid)},
                                std::move(what)});
    };
    const auto endpoint = [&](std::size_t field) {
        return protocol::endpoint_text(fields[field].bytes(data), static_cast<std::uint16_t>(number(field + 1)));
    };
    switch (source->first) {
    case sched_switch:
        return add(NodeEvent::Switch{std::string(fields[0].text(data)), (number(1) & sleeping_states) == 0, id(2)});
    case sched_waking:
        return add(NodeEvent::Waking{id(0), static_cast<int>(number(1)), (number(2) & interrupt_flags) != 0});
    case sched_migrate: return add(NodeEvent::Migration{id(0), static_cast<int>(number(1))});
    case retransmit: return batch.retransmits.push_back({sample.time, endpoint(0) + ">" + endpoint(2)});
    default:
        return add(NodeEvent::BlockRequest{source->first == request_complete, static_cast<std::uint32_t>(number(0)),
                                           static_cast<std::uint64_t>(number(1)), static_cast<std::uint32_t>(number(2)),
                                           operation(fields[3].text(data), number(2))});
    }
}

}  // namespace kernelbridge::daemon
