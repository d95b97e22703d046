#include "analyzer/export/html/lanes.hpp"

#include <numeric>
#include <set>

#include "analyzer/analyses/kernel/states.hpp"
#include "analyzer/core/match/messages.hpp"
#include "analyzer/export/html/tracks.hpp"
#include "analyzer/model/devices.hpp"
#include "analyzer/model/files.hpp"

namespace analyzer::html {
namespace {

constexpr int most_attempts = 6;

Piece::Code code_of(const Trace& trace, PathId path) {
    const Region& region = trace.region_of(path);
    if (region.does == Does::start_or_end || region.does == Does::unknown || region.does == Does::record ||
        region.does == Does::idle)
        return Piece::starting_or_ending;
    if (region.does == Does::file_io) return Piece::file_io;
    return region.is_call() ? Piece::mpi : Piece::computing;
}

/// `piece` over another interval, all of it in the piece's state.
Piece during(Piece piece, Interval interval) {
    piece.interval = interval;
    piece.in_mpi = piece.code == Piece::mpi ? interval.length() : 0;
    const bool idles = piece.code == Piece::wait + static_cast<std::uint32_t>(WaitKind::idle);
    piece.waiting = piece.code >= Piece::wait && !idles ? interval.length() : 0;
    piece.in_start_or_end = piece.code == Piece::starting_or_ending || idles ? interval.length() : 0;
    piece.in_files = piece.code == Piece::file_io ? interval.length() : 0;
    return piece;
}

/// Those that a rank uses.
struct Labels {
    std::set<std::uint32_t> kernel;
    std::set<std::uint32_t> rivals;
    std::set<std::uint32_t> files;
};

class LaneWriter {
public:
    LaneWriter(const Trace& trace, const IdVector<PathId, std::uint32_t>& page_paths, const MessageMatching& messages,
               const Detail& detail)
        : trace_(trace),
          page_paths_(page_paths),
          messages_(messages),
          detail_(detail),
          origin_(trace.extent.begin),
          vocabulary_(trace.definitions) {}

    void write(const Rank& rank, Bytes& bytes, Labels& labels) const {
        const Definitions& definitions = trace_.definitions;
        const std::vector<Inbox> inboxes = received_by(rank);
        std::vector<OperationTrack> operations = operations_of(rank, labels);
        for (const Thread& thread : rank.threads) {
            if (thread.steps.empty()) continue;
            const std::uint32_t index = definitions.index_in_rank(thread.id);
            for (const std::uint32_t fact :
                 {number(thread.id), number(rank.id), index, definitions.ranks[rank.id].node})
                put(bytes, fact);
            put(bytes, thread.takes_part(definitions) ? 1 : 0);
            write_pieces(thread, bytes);
            write_path(thread, bytes);
            write_kernel(thread, bytes, labels);
            write_counters(thread, bytes);
            put(bytes, inboxes[index].count);
            bytes += inboxes[index].records;
            operations[index].finish(bytes);
        }
    }

private:
    struct Inbox {
        Bytes records;
        std::uint64_t count = 0;
        Time last = 0;
    };

    void write_pieces(const Thread& thread, Bytes& bytes) const {
        IdVector<NodeId, Piece> of_node;
        for (const PathId path : thread.paths) of_node.add({.code = code_of(trace_, path), .path = page_paths_[path]});
        PieceTrack track(detail_, origin_);
        Timeline timeline(thread);
        ByStep<Wait> waits(thread.waits);
        ByStep<Poll> polls(thread.polls);
        timeline.each_piece(trace_.window, [&](StepIndex step, Interval interval) {
            const Piece& call = of_node[timeline.node(step)];
            const Wait* wait = waits.find(step);
            const Poll* poll = polls.find(step);
            if (poll && poll->between_calls > 0) {
                const Duration whole = timeline.end_of(step) - timeline.begin_of(step);
                const Duration in_calls =
                    interval.length() - scaled(std::min(poll->between_calls, whole), interval.length(), whole);
                const Duration waiting = wait ? std::min(wait->amount, in_calls) : 0;
                track.add({interval, Piece::mixed, call.path, none<ThreadId>, in_calls - waiting, waiting});
            } else if (wait && wait->begin < interval.end) {
                const Interval waited = Interval{wait->begin, wait->end}.within(interval);
                const Piece waiting{{}, Piece::wait + static_cast<std::uint32_t>(wait->kind), call.path, wait->cause};
                track.add(during(call, {interval.begin, waited.begin}));
                track.add(during(waiting, waited));
                track.add(during(call, {waited.end, interval.end}));
            } else {
                track.add(during(call, interval));
            }
        });
        track.finish(bytes);
    }

    void write_path(const Thread& thread, Bytes& bytes) const {
        SpanTrack track(detail_, origin_);
        for (const Interval& segment : thread.critical_path) track.add(segment);
        track.finish(bytes);
    }

    void write_kernel(const Thread& thread, Bytes& bytes, Labels& labels) const {
        SpanTrack states(detail_, origin_);
        each_kernel_piece(vocabulary_, thread, [&](const KernelPiece& piece) {
            const Interval shown = piece.interval.within(trace_.window);
            if (shown.empty()) return;
            const bool detailed = piece.detail != none<RegionId> && piece.state != KernelState::page_faults;
            const std::uint32_t label = (detailed ? number(piece.detail) + 1 : 0) * kernel_state_count +
                                        static_cast<std::uint32_t>(piece.state);
            states.add(shown, label);
            labels.kernel.insert(label);
        });
        states.finish(bytes);

        SpanTrack rivals(detail_, origin_);
        const auto is_rival = [&](ParameterId parameter) { return parameter == vocabulary_.ran_instead; };
        each_kernel_note(vocabulary_, thread, is_rival, [&](const KernelNote& note) {
            if (!note.instant.is_string) return;
            rivals.add(note.interval.within(trace_.window), number(note.instant.string()));
            labels.rivals.insert(number(note.instant.string()));
        });
        rivals.finish(bytes);
    }

    void write_counters(const Thread& thread, Bytes& bytes) const {
        std::map<CounterId, LevelTrack> tracks;
        each_counter_level(trace_, thread, [&](CounterId counter, Interval interval, double level) {
            tracks.try_emplace(counter, detail_, origin_).first->second.add(interval, level);
        });
        put(bytes, tracks.size());
        for (auto& [counter, track] : tracks) {
            put(bytes, number(counter));
            track.finish(bytes);
        }
    }

    std::vector<Inbox> received_by(const Rank& rank) const {
        std::vector<Inbox> inboxes(rank.threads.size());
        messages_.each_message(rank, [&](const Message& message) {
            if (message.kind != Message::Kind::data) return;
            if (!detail_.touches_full({message.sent, message.sent}) &&
                !detail_.touches_full({message.received, message.received}))
                return;
            Inbox& inbox = inboxes[trace_.definitions.index_in_rank(message.receive.thread)];
            const Time arrival = message.received - origin_;
            put_signed(inbox.records, arrival - std::exchange(inbox.last, arrival));
            put_signed(inbox.records, message.received - message.sent);
            put(inbox.records, number(message.send.thread));
            put(inbox.records, message.bytes);
            put(inbox.records, message.tag);
            ++inbox.count;
        });
        return inboxes;
    }

    std::vector<OperationTrack> operations_of(const Rank& rank, Labels& labels) const {
        std::vector<OperationTrack> tracks(rank.threads.size(), {detail_, origin_});
        const FileOperations* files = rank.parts.find<FileOperations>();
        const DeviceWork* work = rank.parts.find<DeviceWork>();
        if (!files && !work) return tracks;
        std::vector<Timeline> timelines = timelines_of(rank);
        const auto shown_part = [&](std::uint16_t thread, StepIndex step) {
            if (step >= timelines[thread].size()) return Interval{};
            return Interval{timelines[thread].begin_of(step), timelines[thread].end_of(step)}.within(trace_.window);
        };
        if (files) {
            for (const FileOperation& one : files->all) {
                const Interval shown = shown_part(one.thread, one.step);
                if (shown.empty() || one.layer == FileOperation::Layer::beneath_mpi) continue;
                const std::uint64_t bytes = one.action == FileAction::open ? 0 : one.bytes;
                if (tracks[one.thread].add(shown, static_cast<std::uint32_t>(one.action), bytes, number(one.file)))
                    labels.files.insert(number(one.file));
            }
        }
        if (!work) return tracks;
        for (const DeviceOperation& one : work->operations) {
            const Interval shown = shown_part(one.place.thread, one.place.step);
            if (shown.empty()) continue;
            const Call launch = timelines[one.launch.thread].call(one.launch.step);
            tracks[one.place.thread].add(shown, OperationTrack::on_device, one.bytes,
                                         launch.exists() ? number(launch.thread) + 1 : 0,
                                         launch.exists() ? launch.enter : shown.begin);
        }
        return tracks;
    }

    const Trace& trace_;
    const IdVector<PathId, std::uint32_t>& page_paths_;
    const MessageMatching& messages_;
    const Detail& detail_;
    Time origin_;
    KernelVocabulary vocabulary_;
};

/// "blocked", or "blocked:syscall:fsync".
std::string kernel_label_text(const Definitions& definitions, std::uint32_t label) {
    std::string text(key_of(static_cast<KernelState>(label % kernel_state_count)));
    if (label < kernel_state_count) return text;
    const std::string& detail = definitions.regions[static_cast<RegionId>(label / kernel_state_count - 1)].name;
    return text + ":" + detail.substr(detail.find(':') + 1);
}

}  // namespace

Lanes encode_lanes(const Trace& trace, const IdVector<PathId, std::uint32_t>& page_paths,
                   const std::vector<Interval>& interest, std::size_t most_bytes) {
    const MessageMatching messages(trace);
    const DetailPlanner planner(trace, interest);
    Lanes lanes;
    std::vector<Bytes> bytes;
    std::vector<Labels> labels;
    // The plan rests on estimates, so one that turns out too large is made again with less room.
    double room = 0.85 * static_cast<double>(most_bytes);
    for (int attempt = 0; attempt < most_attempts; ++attempt) {
        lanes.detail = planner.plan(room);
        bytes.assign(trace.ranks.size(), {});
        labels.assign(trace.ranks.size(), {});
        const LaneWriter writer(trace, page_paths, messages, lanes.detail);
        const std::vector<std::size_t> sizes = per_rank(trace, [&](const Rank& rank) {
            const std::size_t at = &rank - trace.ranks.data();
            writer.write(rank, bytes[at], labels[at]);
            return bytes[at].size();
        });
        const std::size_t size = std::accumulate(sizes.begin(), sizes.end(), std::size_t{0});
        if (size <= most_bytes) break;
        room = std::min(room, planner.bytes_in_full()) * 0.8 * static_cast<double>(most_bytes) / size;
    }
    // Events are not spread evenly, so only a third of the room is counted on.
    lanes.longest_in_full =
        static_cast<Duration>(trace.window.length() * room / 3 / std::max(room + 1, planner.bytes_in_full()));

    Bytes mine;
    for (const Bytes& part : bytes) mine += part;
    for (const Bytes& part : trace.team.gather_bytes(std::move(mine))) lanes.bytes += part;
    const auto used = [&](std::set<std::uint32_t> Labels::*kind) {
        std::set<std::uint32_t> distinct;
        for (const Labels& of_rank : labels) distinct.insert((of_rank.*kind).begin(), (of_rank.*kind).end());
        return trace.team.gather(std::vector(distinct.begin(), distinct.end()));
    };
    for (const std::uint32_t label : used(&Labels::kernel))
        lanes.kernel_labels[label] = kernel_label_text(trace.definitions, label);
    for (const std::uint32_t label : used(&Labels::rivals))
        lanes.rival_labels[label] = trace.definitions.strings[StringId{label}];
    std::size_t name_bytes = 0;
    for (const std::uint32_t label : used(&Labels::files)) {
        const std::string& name = trace.definitions.strings[StringId{label}];
        if (name_bytes < most_bytes / 20 && lanes.file_labels.emplace(label, name).second)
            name_bytes += name.size() + 20;
    }
    return lanes;
}

}  // namespace analyzer::html
