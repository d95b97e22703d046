#include "analyzer/import/otf2/gaps.hpp"

#include <algorithm>

#include "analyzer/base/team/mail.hpp"
#include "otf2writer/names.hpp"

namespace analyzer {
namespace {

constexpr AnomalyKind window_only{"window_only", Severity::note,
                                  "Blocks far from the window were not read, so the critical path and the causes of "
                                  "waits are those of the part that was."};

/// Covers what the recorder's own clock offsets may be wrong by.
constexpr Duration window_margin = 2'000'000;
/// A program with a new tag for each message would otherwise fill the memory with counts.
constexpr std::uint64_t most_channels = 1 << 16;

/// The operations of a channel from one ordinal to before another.
struct Skipped {
    Channel channel;
    std::uint64_t begin;
    std::uint64_t end;

    auto operator<=>(const Skipped&) const = default;
};

class SkippedSet {
public:
    explicit SkippedSet(std::vector<Skipped> all) {
        std::sort(all.begin(), all.end());
        for (const Skipped& next : all) {
            if (list.empty() || list.back().channel != next.channel || list.back().end < next.begin)
                list.push_back(next);
            list.back().end = std::max(list.back().end, next.end);
        }
    }

    bool contains(const Channel& channel, std::uint64_t ordinal) const {
        const auto after = std::upper_bound(list.begin(), list.end(), Skipped{channel, ordinal, UINT64_MAX});
        return after != list.begin() && after[-1].channel == channel && ordinal < after[-1].end;
    }

    std::vector<Skipped> list;
};

/// Calls `skipped(Skipped)` for the gaps and `read(row, operation, channel, ordinal)` for the rest, in order.
template <class OnSkipped, class OnRead>
void number_operations(const Rank& rank, OnSkipped skipped, OnRead read) {
    const Gaps* const gaps = rank.parts.find<Gaps>();
    const std::span<const Gaps::Gap> list = gaps != nullptr ? std::span(gaps->list) : std::span<const Gaps::Gap>();
    FlatMap<WideKey, std::uint64_t> counts;
    const auto walk = [&](Channel::Kind kind, const auto& column, const auto& visit) {
        auto gap = list.begin();
        std::uint64_t row = 0;
        const auto pass_gaps = [&] {
            for (; gap != list.end() && gap->rows[kind] <= row; ++gap) {
                gap->operations.each([&](const WideKey& key, std::uint64_t count) {
                    if (Channel::of(key).kind != kind) return;
                    const std::uint64_t end = counts[key] += count;
                    skipped(Skipped{Channel::of(key), end - count, end});
                });
            }
        };
        for (const auto& operation : column) {
            pass_gaps();
            visit(row++, operation);
        }
        pass_gaps();
    };
    for (const Channel::Kind kind : {Channel::send, Channel::receive}) {
        walk(kind, kind == Channel::send ? rank.sends : rank.receives,
             [&](std::uint64_t row, const Transfer& transfer) {
                 if (transfer.state != Transfer::message && transfer.state != Transfer::probe) return;
                 const Channel channel{kind, number(transfer.peer), number(transfer.communicator), transfer.tag};
                 std::uint64_t& count = counts[channel.key()];
                 read(row, transfer, channel, transfer.state == Transfer::probe ? count : count++);
             });
    }
    walk(Channel::collective, rank.collectives, [&](std::uint64_t row, const Collective& part) {
        const Channel channel{Channel::collective, 0, number(part.communicator), 0};
        if (part.communicator != none<CommId>) read(row, part, channel, counts[channel.key()]++);
    });
}

/// Returns whether the gaps are still beyond doubt.
bool set_aside(Rank& rank, const SkippedSet& messages, const SkippedSet& collectives) {
    const Gaps& gaps = rank.parts.get<Gaps>();
    bool sound = !gaps.in_doubt;
    std::array<std::vector<std::uint64_t>, 3> rows;
    number_operations(
        rank, [](const Skipped&) {},
        [&](std::uint64_t row, const auto& operation, const Channel& channel, std::uint64_t ordinal) {
            // A gap has no times by which to merge its operations with those of other threads.
            sound &= gaps.list.empty() || (operation.start_thread == 0 && operation.done_thread == 0);
            if (!(channel.kind == Channel::collective ? collectives : messages).contains(channel, ordinal)) return;
            rows[channel.kind].push_back(row);
            const Time begin = rank.threads[operation.start_thread].times.at(operation.start);
            const Time end =
                operation.done == no_step ? begin : rank.threads[operation.done_thread].times.at(operation.done + 1);
            sound &= end < gaps.window.begin || begin > gaps.window.end;
        });
    const auto cancel = [](Transfer& transfer) { transfer.state = Transfer::cancelled; };
    for (const std::uint64_t row : rows[Channel::send]) rank.sends.update(row, cancel);
    for (const std::uint64_t row : rows[Channel::receive]) rank.receives.update(row, cancel);
    for (const std::uint64_t row : rows[Channel::collective])
        rank.collectives.update(row, [](Collective& part) { part.communicator = none<CommId>; });
    return sound;
}

/// The kernel's instants stand alone, but for those that clocks and losses are judged by.
bool stands_alone(std::string_view parameter) {
    namespace names = otf2writer::names::parameter;
    return parameter == names::probed ||
           (parameter.starts_with(otf2writer::names::kernel_region::prefix) && parameter != names::lost);
}

}  // namespace

Channel Channel::of(const WideKey& key) {
    const auto low = [](std::uint64_t word) { return static_cast<std::uint32_t>(word); };
    return {static_cast<Kind>(key.high >> 32), low(key.high), low(key.low >> 32), low(key.low)};
}

std::optional<Outline> outline_of(std::span<const std::uint8_t> chunk, const ReadPlan& plan,
                                  const EventAtHand& thread) {
    static constexpr std::array<std::uint8_t, 36> last_chunk{
        3, little_endian_mark, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 2, 1};
    RecordFile file([&](std::uint64_t at) { return at == 0 ? chunk : std::span(last_chunk).first(20); }, 2,
                    RecordFile::Kind::events, plan.archive.event_chunk_size);
    Outline outline;
    std::vector<std::pair<std::uint32_t, Fields>> open;
    Fields attributes;
    const auto attributes_in = [](Fields fields, auto visit) {
        for (auto count = fields.bytes_left() > 0 ? fields.number32() : 0; count > 0; --count)
            visit(read_attribute(fields));
    };
    std::uint64_t usual = 0;  // a bit for each low id that has been found to be one of those
    const auto has_usual_attributes = [&] {
        bool all = true;
        attributes_in(attributes, [&](const EventAttribute& one) {
            if (one.attribute < 64 && (usual >> one.attribute & 1) != 0) return;
            const AttributeId id = thread.attribute_id(one);
            all &= id == plan.call_site || id == plan.call_stack || id == plan.call_count || id == plan.call_time;
            if (one.attribute < 64) usual |= std::uint64_t{1} << one.attribute;
        });
        return all;
    };
    for (Record record; file.next(record);) {
        Fields& fields = record.fields;
        using enum EventType;
        switch (const auto type = static_cast<EventType>(record.type)) {
        case timestamp: continue;
        case attribute_list: attributes = fields; continue;
        case enter:
            if (!has_usual_attributes()) return std::nullopt;
            open.emplace_back(fields.number32(), attributes);
            break;
        case leave:
            if (!has_usual_attributes()) return std::nullopt;
            open.empty() ? outline.left.push_back(fields.number32()) : open.pop_back();
            break;
        case send:
        case isend:
        case recv:
        case irecv: {
            const Channel::Kind kind = type == send || type == isend ? Channel::send : Channel::receive;
            ++outline.operations[Channel{kind, fields.number32(), fields.number32(), fields.number32()}.key()];
            break;
        }
        case collective_end:
            fields.byte();  // the operation
            ++outline.operations[Channel{Channel::collective, 0, fields.number32(), 0}.key()];
            break;
        case parameter_string:
        case parameter_unsigned: {
            const ParameterId id = plan.archive.parameters[thread.global(OTF2_MAPPING_PARAMETER, fields.number32())];
            if (id == none<ParameterId> || !stands_alone(plan.definitions.parameters[id])) return std::nullopt;
            break;
        }
        case isend_complete:
        case irecv_request:
        case collective_begin:
        case buffer_flush: break;
        default: return std::nullopt;
        }
        attributes = {};
        ++outline.events;
    }
    for (const auto& [region, fields] : open) {
        outline.entered.push_back({region, {}});
        attributes_in(fields, [&](const EventAttribute& one) { outline.entered.back().attributes.push_back(one); });
    }
    return outline;
}

void Gaps::add(const Rank& rank, const Channel& channel, std::uint64_t count) {
    const std::array rows{rank.sends.size(), rank.receives.size(), rank.collectives.size()};
    if (channels > most_channels) in_doubt = true;
    if (in_doubt) return;
    if (list.empty() || list.back().rows != rows) list.push_back({rows});
    std::uint64_t& sum = list.back().operations[channel.key()];
    channels += sum == 0 ? 1 : 0;
    sum += count;
}

std::optional<Interval> wanted_part(const Archive& archive, const Settings& settings) {
    const WindowSettings& window = settings.window;
    if (!archive.compact || !window.is_set() || !window.from_log.empty() || !window.to_log.empty() ||
        settings.clocks.method == SyncMethod::none)
        return std::nullopt;
    const auto start = static_cast<Time>(std::min<std::uint64_t>(archive.first_tick, limits::time));
    const auto after_start = [&](Duration time) { return start + std::min<Duration>(time, limits::run_length); };
    return Interval{after_start(window.from.value_or(0)), after_start(window.to.value_or(limits::run_length))};
}

Interval local_window(Interval wanted, std::span<const ClockOffset> offsets) {
    Duration least = offsets.empty() ? 0 : offsets[0].offset, most = least;
    for (const ClockOffset& point : offsets) {
        least = std::min(least, point.offset);
        most = std::max(most, point.offset);
    }
    return {wanted.begin - most - window_margin, wanted.end - least + window_margin};
}

bool bridge_gaps(Trace& trace) {
    std::uint64_t chunks = 0;
    for (const std::uint64_t count : per_rank(trace, [](Rank& rank) { return rank.parts.get<Gaps>().chunks; }))
        chunks += count;
    if (chunks == 0) return true;

    Mail<Skipped> mail(trace.team, trace.rank_count());
    std::mutex mutex;
    std::vector<Skipped> own_collectives;
    send_from_each_rank(trace, mail, [&](const Rank& rank, auto& outbox) {
        const auto tell = [&](Skipped skipped) {
            Channel& channel = skipped.channel;
            if (channel.kind == Channel::collective) {
                const std::lock_guard lock(mutex);
                return own_collectives.push_back(skipped);
            }
            channel.kind = channel.kind == Channel::send ? Channel::receive : Channel::send;
            const std::uint32_t peer = std::exchange(channel.peer, number(rank.id));
            outbox.post(peer, skipped);
        };
        number_operations(rank, tell, [](const auto&...) {});
    });
    const SkippedSet collectives(trace.team.all_gather(SkippedSet(std::move(own_collectives)).list));
    const std::vector<std::uint8_t> verdicts = per_rank(trace, [&](Rank& rank) -> std::uint8_t {
        std::vector<Skipped> messages;
        mail.each(rank.id, [&](const Skipped& skipped) { messages.push_back(skipped); });
        return set_aside(rank, SkippedSet(std::move(messages)), collectives) ? 1 : 0;
    });
    trace.anomalies.add(window_only, chunks);
    return std::ranges::count(verdicts, 0) == 0;
}

}  // namespace analyzer
