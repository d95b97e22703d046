#include "analyzer/apps/watch/screen.hpp"

#include "analyzer/base/text/json_writer.hpp"
#include "analyzer/core/profile/summary.hpp"
#include "support/text.hpp"

namespace analyzer::watch {
namespace {

using otf2writer::Activity;
using otf2writer::Status;

constexpr int schema = 1;

void write_activity(JsonWriter& json, const Activity& activity, bool sees_switches) {
    const TimeShares shares = shares_of(activity);
    json.key("length").value(seconds_of(activity.length));
    json.key("mpi").value(shares.mpi);
    json.key("computing").value(shares.computing);
    sees_switches ? json.key("preempted").value(shares.preempted) : json.key("preempted").null();
    sees_switches ? json.key("asleep").value(shares.asleep) : json.key("asleep").null();
    const auto amount = [&](const std::string& name, std::uint64_t count) {
        json.key(name).value(count);
        json.key(name + "_per_second").value(rate_of(count, activity));
    };
    amount("calls", activity.calls + activity.failed_polls);
    amount("sent", activity.sent);
    amount("sent_bytes", activity.sent_bytes);
    amount("received", activity.received);
    amount("received_bytes", activity.received_bytes);
}

void write_rank(JsonWriter& json, const RankView& rank) {
    json.key("state").value(name_of(rank.state));
    json.key("straggler").value(rank.straggler);
    json.key("stuck").value(rank.stuck);
    if (!rank.status) return;
    const Status& status = *rank.status;
    constexpr std::array recordings{"on", "paused", "stopped"};
    constexpr std::array doings{"computing", "calling", "polling"};
    json.key("host").value(status.host);
    json.key("age").value(rank.age);
    json.key("recording").value(recordings.at(static_cast<std::size_t>(status.recording)));
    json.key("doing").value(doings.at(static_cast<std::size_t>(status.doing)));
    json.key("doing_for").value(seconds_of(status.doing_for));
    status.doing == Status::Doing::computing ? json.key("call").null() : json.key("call").value(status.call);
    json.key("where").value(rank.where);
    json.key("waits_for").values(rank.waits_for);
    json.key("recent").object([&] { write_activity(json, status.recent, status.sees_switches); });
    json.key("total").object([&] { write_activity(json, status.total, status.sees_switches); });
}

void write_totals(JsonWriter& json, const Job& job) {
    const Status* status = job.some_status();
    json.key("program").value(status != nullptr ? status->program : "");
    json.key("ranks").value(job.ranks.size());
    json.key("duration").value(job.elapsed());
    json.key("calls").objects_by_name(job.functions(), [&](const Job::Function& call) {
        json.key("count").value(call.count);
        json.key("time").value(call.time);
    });
}

void write_totals(JsonWriter& json, const Trace& trace, const Summary& summary) {
    json.key("program").value(support::base_name(trace.definitions.regions[program_region].name));
    json.key("ranks").value(trace.rank_count());
    json.key("duration").time(trace.window.length());
    json.key("calls").objects_by_name(summary.calls, [&](const CallTotal& call) {
        json.key("count").value(call.count);
        json.key("time").time(call.time);
    });
}

}  // namespace

std::string json_of(const Job& job, Results* results) {
    JsonWriter json;
    json.object([&] {
        json.key("schema").value(schema);
        json.key("state").value(name_of(job.state));
        results != nullptr ? write_totals(json, results->get<Trace>(), results->get<Summary>())
                           : write_totals(json, job);
        json.key("hang").value(
            std::ranges::any_of(job.alerts, [](const Alert& alert) { return alert.kind == "hang"; }));
        json.key("stragglers").array([&] {
            for (std::uint32_t id = 0; id < job.ranks.size(); ++id) {
                if (job.ranks[RankId{id}].straggler) json.value(id);
            }
        });
        json.key("alerts").objects(job.alerts, [&](const Alert& alert) {
            json.key("kind").value(alert.kind);
            json.key("ranks").values(alert.ranks);
            json.key("message").value(alert.message);
        });
        json.key("per_rank").objects(job.ranks, [&](const RankView& rank) {
            json.key("rank").value(&rank - job.ranks.data());
            write_rank(json, rank);
        });
    });
    return json.finish();
}

std::string on_one_line(std::string_view json) {
    // Line breaks inside strings are escaped.
    std::string line;
    for (std::size_t end = 0; (end = json.find('\n')) != std::string_view::npos;) {
        line += json.substr(0, end);
        json.remove_prefix(std::min(json.size(), json.find_first_not_of(' ', end + 1)));
    }
    return line.append(json) + '\n';
}

}  // namespace analyzer::watch
