// Each rank is a process, numbered from 1 since 0 is special to Perfetto. The critical path is one more.
#include "analyzer/export/report.hpp"

#include <fmt/core.h>

#include <cmath>
#include <iterator>
#include <map>

#include "analyzer/base/store/flat_map.hpp"
#include "analyzer/base/text/json_writer.hpp"
#include "analyzer/core/match/messages.hpp"
#include "analyzer/model/devices.hpp"

namespace analyzer {
namespace {

constexpr std::size_t batch_bytes = 1 << 20;

std::string quoted(std::string_view text) {
    JsonWriter json;
    json.value(text);
    const std::string line = json.finish();
    return line.substr(0, line.size() - 1);
}

/// The format counts in microseconds.
std::string microseconds(Duration time) {
    return fmt::format("{}{}.{:03}", time < 0 ? "-" : "", std::abs(time / 1000), std::abs(time % 1000));
}

struct Track {
    std::uint64_t process;
    std::uint64_t thread;
};

/// Each event starts with a comma.
class Events {
public:
    Events(const Trace& trace, Symbols& symbols, std::function<void(std::string_view)> write)
        : symbols_(symbols), trace_(trace), write_(std::move(write)), members_(trace_.paths.size()) {}

    void add_rank(const Rank& rank, const MessageMatching& messages) {
        const Definitions& definitions = trace_.definitions;
        const Track first = track_of(rank.threads[0].id);
        const std::string& node = definitions.nodes[definitions.ranks[rank.id].node];
        name("process_name", first, fmt::format("rank {} on {}", number(rank.id), node));
        add('M', first, trace_.extent.begin,
            fmt::format(R"("name":"process_sort_index","args":{{"sort_index":{}}})", first.process));
        for (const Thread& thread : rank.threads) {
            if (thread.steps.empty()) continue;
            const std::uint32_t index = definitions.index_in_rank(thread.id);
            name("thread_name", track_of(thread.id), definitions.name_of(thread.id));
            add_regions(thread);
            add_kernel(thread, index);
            add_counters(thread);
            const std::string label = fmt::format(R"("name":"rank {}","cat":"critical_path")", number(rank.id));
            for (const Interval& segment : thread.critical_path) add_slice(path_track(), segment, label);
        }
        add_messages(rank, messages);
        add_launches(rank);
    }

    Track path_track() const { return {trace_.rank_count() + 1, 2 * trace_.definitions.threads.size() + 1}; }

    void name(std::string_view what, Track track, std::string_view text) {
        add('M', track, trace_.extent.begin, fmt::format(R"("name":"{}","args":{{"name":{}}})", what, quoted(text)));
    }

    void flush() {
        write_(text_);
        text_.clear();
    }

private:
    /// The next thread number is for its kernel states.
    Track track_of(ThreadId thread) const {
        return {number(trace_.definitions.rank_of(thread)) + 1, 2 * std::uint64_t{number(thread)} + 1};
    }

    void add(char phase, Track track, Time time, std::string_view members = {}) {
        text_ +=
            fmt::format(",\n{{\"ph\":\"{}\",\"pid\":{},\"tid\":{},\"ts\":{}{}{}}}", phase, track.process, track.thread,
                        microseconds(time - trace_.extent.begin), members.empty() ? "" : ",", members);
        if (text_.size() >= batch_bytes) flush();
    }

    void add_slice(Track track, Interval interval, std::string_view members) {
        add('X', track, interval.begin, fmt::format(R"("dur":{},{})", microseconds(interval.length()), members));
    }

    /// Perfetto sorts ends before begins of the same time. So a begin is held back until the time moves on, and a slice
    /// without length is written as one event.
    void begin_slice(Track track, Time time, std::string members) {
        if (time != held_at_) write_held(track);
        held_at_ = time;
        held_.push_back({std::move(members)});
    }

    void end_slice(Track track, Time time) {
        const auto open = std::find_if(held_.rbegin(), held_.rend(), [](const Held& one) { return !one.has_ended; });
        if (time == held_at_ && open != held_.rend()) {
            open->has_ended = true;
            return;
        }
        write_held(track);
        add('E', track, time);
    }

    void write_held(Track track) {
        for (const Held& one : held_)
            one.has_ended ? add_slice(track, {held_at_, held_at_}, one.members)
                          : add('B', track, held_at_, one.members);
        held_.clear();
    }

    const std::string& members_of(PathId path) {
        std::string& members = members_[path];
        if (!members.empty()) return members;
        const Region& region = trace_.region_of(path);
        const std::string place = symbols_.locate(path).brief();
        members = fmt::format(R"("name":{},"cat":"{}")", quoted(region.name),
                              region.kind == RegionKind::mpi   ? "mpi"
                              : region.does == Does::on_device ? "gpu"
                                                               : "program");
        if (!place.empty()) members += fmt::format(R"(,"args":{{"at":{}}})", quoted(place));
        return members;
    }

    /// Turns the steps back into nested regions, with each wait inside its call.
    void add_regions(const Thread& thread) {
        const Track track = track_of(thread.id);
        Timeline timeline(thread);
        Cursor<Wait> waits(thread.waits);
        std::uint64_t next_wait = 0;
        std::vector<PathId> open;
        std::vector<PathId> wanted;
        Time end = 0;
        for (StepIndex step = 0; step < timeline.size() && timeline.begin_of(step) <= trace_.window.end; ++step) {
            if (timeline.end_of(step) < trace_.window.begin) continue;
            const Interval interval = Interval{timeline.begin_of(step), timeline.end_of(step)}.within(trace_.window);
            wanted.clear();
            for (PathId path = timeline.path(step); path != none<PathId>; path = trace_.paths[path].parent) {
                const CallPath& place = trace_.paths[path];
                if (place.leads_to == none<RegionId> && place.region != trace_.definitions.idle_stream_region)
                    wanted.push_back(path);
            }
            std::reverse(wanted.begin(), wanted.end());
            const auto may_stay = wanted.end() - (timeline.step(step).entered && !wanted.empty() ? 1 : 0);
            const std::size_t staying =
                std::mismatch(open.begin(), open.end(), wanted.begin(), may_stay).first - open.begin();
            for (; open.size() > staying; open.pop_back()) end_slice(track, interval.begin);
            while (open.size() < wanted.size()) {
                open.push_back(wanted[open.size()]);
                begin_slice(track, interval.begin, members_of(open.back()));
            }
            for (; next_wait < waits.size() && waits[next_wait].step <= step; ++next_wait)
                add_wait(track, waits[next_wait]);
            end = interval.end;
        }
        for (; !open.empty(); open.pop_back()) end_slice(track, end);
        write_held(track);
    }

    void add_wait(Track track, const Wait& wait) {
        const std::string cause =
            wait.cause == none<ThreadId>
                ? ""
                : fmt::format(R"(,"for_rank":{})", number(trace_.definitions.rank_of(wait.cause)));
        begin_slice(track, wait.begin,
                    fmt::format(R"("name":"{}","cat":"wait","args":{{"seconds":{}{}}})", describe(wait.kind).key,
                                seconds(wait.amount), cause));
        end_slice(track, wait.end);
    }

    void add_kernel(const Thread& thread, std::uint32_t index) {
        if (thread.kernel_spans.empty()) return;
        const Track track{track_of(thread.id).process, track_of(thread.id).thread + 1};
        name("thread_name", track, fmt::format("thread {} in the kernel", index));
        std::map<RegionId, std::string> names;
        for (const KernelSpan& span : thread.kernel_spans) {
            const Interval shown = Interval{span.begin, span.end}.within(trace_.window);
            if (shown.empty()) continue;
            std::string& members = names[span.region];
            if (members.empty())
                members = R"("cat":"kernel","name":)" + quoted(trace_.definitions.regions[span.region].name);
            add_slice(track, shown, members);
        }
    }

    void add_counters(const Thread& thread) {
        const std::string series = quoted(trace_.definitions.name_of(thread.id));
        std::map<CounterId, std::string> names;
        each_counter_level(trace_, thread, [&](CounterId id, Interval interval, double level) {
            const Counter& counter = trace_.definitions.counters[id];
            std::string& title = names[id];
            if (title.empty()) title = quoted(counter.name + (counter.mode == Counter::Mode::absolute ? "" : "/s"));
            if (!std::isfinite(level)) return;
            add('C', track_of(thread.id), interval.begin,
                fmt::format(R"("name":{},"args":{{{}:{:g}}})", title, series, level));
        });
    }

    /// A flow binds to the slice that is open at its time, and points from the slice that begins first. A receive may
    /// begin before its send, so a message ends in a slice of its own, a nanosecond before the end of the call.
    void add_messages(const Rank& rank, const MessageMatching& messages) {
        std::uint64_t id = number(rank.id);
        FlatMap<WideKey, bool> arrivals;
        messages.each_message(rank, [&](const Message& message) {
            if (message.kind != Message::Kind::data) return;
            if (!trace_.window.contains(message.sent) || !trace_.window.contains(message.received)) return;
            const std::string flow = fmt::format(R"("name":"message","cat":"message","id":{})", id);
            id += trace_.rank_count();
            const Time start = std::max(message.send.enter, trace_.window.begin) + 1;
            const Time end = std::max(start, std::min(message.receive.leave, trace_.window.end) - 1);
            const Track receiver = track_of(message.receive.thread);
            add('s', track_of(message.send.thread), start,
                fmt::format(R"({},"args":{{"bytes":{},"tag":{}}})", flow, message.bytes, message.tag));
            if (!std::exchange(arrivals[{receiver.thread, static_cast<std::uint64_t>(end)}], true))
                add_slice(receiver, {end, end}, R"("name":"received","cat":"message")");
            add('f', receiver, end, flow + R"(,"bp":"e")");
        });
    }

    /// An arrow from each launch to its kernel or copy.
    void add_launches(const Rank& rank) {
        const DeviceWork* work = rank.parts.find<DeviceWork>();
        if (!work) return;
        std::vector<Timeline> timelines = timelines_of(rank);
        std::uint64_t id = number(rank.id);
        for (const DeviceOperation& operation : work->operations) {
            const Call launch = timelines[operation.launch.thread].call(operation.launch.step);
            const Call run = timelines[operation.place.thread].call(operation.place.step);
            if (!launch.exists() || !trace_.window.contains(launch.enter) || !trace_.window.contains(run.enter))
                continue;
            const std::string flow = fmt::format(R"("name":"launch","cat":"launch","id":{})", id);
            id += trace_.rank_count();
            add('s', track_of(launch.thread), launch.enter + 1, flow);
            add('f', track_of(run.thread), std::max(launch.enter, run.enter) + 1, flow + R"(,"bp":"e")");
        }
    }

    struct Held {
        std::string members;
        bool has_ended = false;
    };

    Symbols& symbols_;
    const Trace& trace_;
    std::function<void(std::string_view)> write_;
    IdVector<PathId, std::string> members_;
    std::string text_;
    std::vector<Held> held_;
    Time held_at_ = 0;
};

}  // namespace

void export_perfetto(const Trace& trace, Symbols& symbols, const std::function<void(std::string_view)>& write) {
    const Team& team = trace.team;
    const MessageMatching messages(trace);
    Bytes for_leader;
    Events events(trace, symbols,
                  [&](std::string_view text) { team.leads() ? write(text) : void(for_leader += text); });
    if (team.leads()) {
        write(fmt::format(R"({{"displayTimeUnit":"ns","otherData":{{"mpianalyze_format":1}},"traceEvents":[)"
                          "\n"
                          R"({{"ph":"M","pid":{},"name":"process_sort_index","args":{{"sort_index":0}}}})",
                          events.path_track().process));
        events.name("process_name", events.path_track(), "Critical path");
        events.name("thread_name", events.path_track(), "Critical path");
    }
    // Other processes hand over one rank at a time, so that none holds much of the text.
    for (std::size_t round = 0; round * team.processes() < trace.rank_count(); ++round) {
        if (round < trace.ranks.size()) events.add_rank(trace.ranks[round], messages);
        events.flush();
        for (const Bytes& text : team.gather_bytes(std::exchange(for_leader, {}))) write(text);
    }
    if (team.leads()) write("\n]}\n");
}

}  // namespace analyzer
