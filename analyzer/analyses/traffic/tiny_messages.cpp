// So many small messages that their number, not their size, sets the time.
#include <fmt/core.h>

#include "analyzer/analyses/findings/search.hpp"
#include "analyzer/analyses/traffic/traffic.hpp"
#include "analyzer/base/text/wording.hpp"

namespace analyzer {
namespace {

constexpr std::uint64_t fewest_per_sender = 500;
/// What takes longer than this for each message, at both ends, has another cause.
constexpr double most_seconds_per_message = 100e-6;
/// Moving about this many bytes takes as long as starting a message.
constexpr double bytes_per_start = 8192;

bool is_point_to_point(const Region& call) {
    const auto has = [&](std::string_view part) { return call.name.find(part) != std::string::npos; };
    return call.is_call() &&
           (call.role == CallRole::wait || has("Send") || has("send") || has("Recv") || has("recv") || has("_Start"));
}

}  // namespace

void find_tiny_messages(PatternSearch& search, const Traffic& traffic) {
    constexpr int named_one_in = 10;  // of the busiest sender's messages
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;
    const TinySends* busiest = nullptr;
    for (const TinySends& sends : traffic.tiny) {
        count += sends.messages;
        bytes += sends.bytes;
        if (!busiest || sends.messages > busiest->messages) busiest = &sends;
    }
    if (!busiest || busiest->messages < fewest_per_sender) return;
    std::vector<RankId> senders;
    for (const TinySends& sends : traffic.tiny) {
        if (sends.messages * named_one_in >= busiest->messages) senders.push_back(sends.rank);
    }

    double all_starts = 0;
    for (const SizeClass& size : traffic.sizes) all_starts += size.messages + size.bytes / bytes_per_start;
    const std::vector<std::uint32_t> rows =
        search.rows_where([&](const ProfileRow& row) { return is_point_to_point(search.trace.region_of(row.path)); });
    const double in_calls = search.load(rows).mean * search.trace.rank_count();
    const double share = std::min(count / all_starts, count * most_seconds_per_message / in_calls);
    const Blame blame = search.weigh(rows, [&](const ProfileRow& row) {
        return RowCost{static_cast<Duration>(share * row.delay.total()),
                       static_cast<Duration>(share * (row.time - row.waiting))};
    });
    search.report(
        {.kind = "tiny_messages",
         .title = "Many tiny messages",
         .ranks = senders,
         .path = busiest->path,
         .message = fmt::format("{} {} of {} on average. Each costs {}, nearly all of it for being a message "
                                "and not for its size.",
                                ranks_do(senders, "send"), count_text(count, "message"),
                                size_text(static_cast<double>(bytes) / count), time_text(blame.cost() / count)),
         .advice = "Pack what goes to the same rank into one message, or use a collective."},
        blame);
}

}  // namespace analyzer
