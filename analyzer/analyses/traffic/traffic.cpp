#include "analyzer/analyses/traffic/traffic.hpp"

#include <bit>

#include "analyzer/base/store/flat_map.hpp"
#include "analyzer/model/timeline.hpp"

namespace analyzer {
namespace {

constexpr std::size_t size_classes = std::bit_width(most_message_bytes) + 1;

/// Indexed by the bit width of a size.
std::vector<SizeClass> all_size_classes() {
    std::vector<SizeClass> sizes;
    for (std::uint64_t end = 1; sizes.size() < size_classes; end *= 2) sizes.push_back({end / 2, end - 1});
    return sizes;
}

Traffic traffic_of(const Trace& trace, const Rank& rank) {
    Traffic traffic;
    if (rank.sends.empty()) return traffic;
    const bool whole_trace = trace.window == trace.extent;
    std::vector<Timeline> timelines = timelines_of(rank);
    FlatMap<std::uint64_t, Flow> flows;
    std::vector<SizeClass> sizes = all_size_classes();
    FlatMap<std::uint64_t, std::uint64_t> tiny_by_path;
    TinySends tiny{rank.id, none<PathId>};
    std::uint64_t most_on_one_path = 0;
    for (const Transfer& send : rank.sends) {
        Timeline& timeline = timelines[send.start_thread];
        if (send.state != Transfer::message ||
            trace.definitions.communicators[send.communicator].kind != Communicator::Kind::messages ||
            (!whole_trace && !trace.window.contains(timeline.begin_of(send.start))))
            continue;
        const std::uint64_t bytes = send.bytes;
        Flow& flow = flows.find_or_add(number(send.peer), {rank.id, send.peer});
        ++flow.messages;
        flow.bytes += bytes;
        ++sizes[std::bit_width(bytes)].messages;
        sizes[std::bit_width(bytes)].bytes += bytes;
        if (bytes > largest_tiny_message) continue;
        ++tiny.messages;
        tiny.bytes += bytes;
        const PathId path = timeline.path(send.start);
        if (++tiny_by_path[number(path)] > most_on_one_path) {
            ++most_on_one_path;
            tiny.path = path;
        }
    }
    flows.each([&](std::uint64_t, const Flow& flow) { traffic.matrix.push_back(flow); });
    std::ranges::sort(traffic.matrix, {}, &Flow::receiver);
    std::ranges::copy_if(sizes, std::back_inserter(traffic.sizes), &SizeClass::messages);
    if (tiny.messages > 0) traffic.tiny.push_back(tiny);
    return traffic;
}

}  // namespace

Traffic measure_traffic(const Trace& trace) {
    std::vector<Traffic> parts(trace.ranks.size());
    trace.team.parallel(parts.size(), [&](std::size_t at) { parts[at] = traffic_of(trace, trace.ranks[at]); });
    const auto gather = [&]<class T>(std::vector<T> Traffic::*list) {
        std::vector<T> mine;
        for (Traffic& part : parts) {
            const std::vector<T> taken = std::move(part.*list);
            mine.insert(mine.end(), taken.begin(), taken.end());
        }
        return trace.team.gather(std::move(mine));
    };
    Traffic traffic{gather(&Traffic::matrix), all_size_classes(), gather(&Traffic::tiny)};
    for (const SizeClass& part : gather(&Traffic::sizes)) {
        SizeClass& sum = traffic.sizes[std::bit_width(part.most)];
        sum.messages += part.messages;
        sum.bytes += part.bytes;
    }
    std::erase_if(traffic.sizes, [](const SizeClass& size) { return size.messages == 0; });
    return traffic;
}

}  // namespace analyzer
