#include "analyzer/export/chain_report.hpp"

#include <fmt/core.h>

#include "analyzer/base/text/json_writer.hpp"
#include "analyzer/base/text/wording.hpp"
#include "otf2writer/names.hpp"

namespace analyzer {
namespace {

constexpr int chain_schema = 1;

/// Jobs and their failures are a matter of hours.
std::string span_text(Duration duration) {
    constexpr double minute = 60, hour = 3600, day = 24 * hour;
    const double time = seconds(duration);
    if (time >= 3 * day) return fmt::format("{:.1f} days", time / day);
    if (time >= 2 * hour) return fmt::format("{:.1f} h", time / hour);
    return time >= 2 * minute ? fmt::format("{:.1f} min", time / minute) : time_text(time);
}

std::string files_text(const std::vector<std::string>& files) {
    if (files.size() <= 2) return files.size() == 1 ? files[0] : files[0] + " and " + files[1];
    return fmt::format("{} and {}", files[0], count_text(files.size() - 1, "more file"));
}

std::string ending_text(const Segment& segment) {
    namespace ending = otf2writer::names::ending;
    if (!segment.ended_early()) return "finished";
    if (segment.ending == ending::killed) return "was killed";
    return segment.ending == ending::running ? "is still running" : "ended early";
}

void write_restart(Page& page, const Chain& chain, std::size_t at) {
    const ChainLink& link = chain.links[at];
    if (!link.resumes) {
        const bool starts_over = chain.links[at - 1].segment.ended_early();
        return page.line("  ",
                         fmt::format("It reads no whole file that an earlier segment wrote, so {}.",
                                     starts_over ? "it is taken to start the job over" : "its restart is not known"));
    }
    const Resumption& from = *link.resumes;
    page.line("  ", fmt::format("It resumes from {}, which {} wrote after {}. Starting and reading that takes {}.",
                                files_text(from.files), chain.links[from.segment].segment.trace,
                                span_text(from.written), span_text(link.restart)));
    if (from.evidence == Resumption::Evidence::path) return;
    page.line("  ", fmt::format("That is a guess: it reads {}, with the same {}.", files_text(from.read_as),
                                from.evidence == Resumption::Evidence::name ? "name" : "size"));
}

void write_link(Page& page, const Chain& chain, std::size_t at) {
    const ChainLink& link = chain.links[at];
    const Segment& segment = link.segment;
    std::string pause;
    if (link.pause)
        pause = *link.pause >= 0 ? fmt::format(", {} later,", span_text(*link.pause)) : ", before that had ended,";
    page.heading(fmt::format("{}{} ran for {} on {} and {}.", segment.trace, pause, span_text(segment.length),
                             count_text(segment.ranks, "rank"), ending_text(segment)));
    if (at > 0) write_restart(page, chain, at);
    const auto last = std::find_if(link.checkpoints.rbegin(), link.checkpoints.rend(),
                                   [](const Checkpoint& checkpoint) { return checkpoint.finished; });
    if (last != link.checkpoints.rend()) {
        const auto count = static_cast<std::uint64_t>(std::ranges::count_if(link.checkpoints, &Checkpoint::finished));
        page.line("  ", fmt::format("It wrote {}. The last has {} and took {}: {}.", count_text(count, "checkpoint"),
                                    size_text(static_cast<double>(last->bytes)), span_text(last->time.length()),
                                    files_text(last->files)));
    }
    if (last != link.checkpoints.rbegin()) page.line("  ", "It ended in the middle of a checkpoint.");
    if (link.lost > 0) page.line("  ", fmt::format("Its last {} of work were lost.", span_text(link.lost)));
}

std::string waste_text(double share) {
    return share < 0.001 ? "under 0.1%" : percent_text(share, 1);
}

void write_advice(Page& page, const Chain& chain) {
    if (!chain.mean_checkpoint) return;
    page.heading(fmt::format("A checkpoint takes {}{}.", span_text(*chain.mean_checkpoint),
                             chain.interval ? ", and one is written after every " + span_text(*chain.interval) : ""));
    if (!chain.advice)
        return page.line("", "Give the mean time between failures, as in --mtbf 24h, for the best interval.");
    const IntervalAdvice& advice = *chain.advice;
    page.line("", fmt::format("With a failure every {}, the best interval is {}. Checkpoints, restarts and lost work "
                              "would then take {} of the time{}.",
                              span_text(advice.mtbf), span_text(advice.interval), waste_text(advice.waste),
                              advice.waste_now ? ", against " + waste_text(*advice.waste_now) + " at today's" : ""));
}

void write_link(JsonWriter& json, const ChainLink& link) {
    json.key("trace").value(link.segment.trace);
    json.key("ranks").value(link.segment.ranks);
    json.key("duration").time(link.segment.length);
    json.key("ending").value(link.segment.ending);
    json.key("complete").value(!link.segment.ended_early());
    json.key("pause").time(link.pause);
    json.key("resumes_from").values(link.resumes ? link.resumes->files : std::vector<std::string>());
    json.key("restart").time(link.restart);
    json.key("lost").time(link.lost);
    json.key("checkpoints").objects(link.checkpoints, [&](const Checkpoint& checkpoint) {
        json.key("begin").time(checkpoint.time.begin);
        json.key("end").time(checkpoint.time.end);
        json.key("bytes").value(checkpoint.bytes);
        json.key("files").values(checkpoint.files);
        json.key("finished").value(checkpoint.finished);
    });
}

}  // namespace

std::string chain_text(const Chain& chain) {
    Page page;
    page.line("",
              fmt::format("{} took {} in all.{}", count_text(chain.links.size(), "segment"), span_text(chain.length),
                          chain.was_reordered ? " They are listed in the order in which they ran." : ""));
    const auto part = [&](Duration time, const std::string& name) {
        page.line(fmt::format("  {:>9} {:>5}  ", span_text(time), percent_text(seconds(time), seconds(chain.length))),
                  name);
    };
    part(chain.lost, "work that was lost and done again");
    part(chain.checkpoint_time, "writing " + count_text(chain.checkpoints, "checkpoint"));
    part(chain.restart, count_text(chain.links.size() - 1, "restart"));
    if (chain.files().empty())
        page.line("",
                  "No checkpoint was found. A file that is mapped into memory, or that another program converts "
                  "between the segments, cannot be followed.");
    for (std::size_t at = 0; at < chain.links.size(); ++at) write_link(page, chain, at);
    write_advice(page, chain);
    return page.text();
}

std::string chain_json(const Chain& chain) {
    JsonWriter json;
    json.object([&] {
        json.key("schema").value(chain_schema);
        json.key("duration").time(chain.length);
        json.key("segments").objects(chain.links, [&](const ChainLink& link) { write_link(json, link); });
        json.key("checkpoints").object([&] {
            json.key("files").values(chain.files());
            json.key("count").value(chain.checkpoints);
            json.key("time").time(chain.checkpoint_time);
            json.key("interval").time(chain.interval);
        });
        json.key("restart").time(chain.restart);
        json.key("lost").time(chain.lost);
        if (!chain.advice) return;
        json.key("mtbf").time(chain.advice->mtbf);
        json.key("advised_interval").time(chain.advice->interval);
        json.key("advised_waste").value(chain.advice->waste);
        if (chain.advice->waste_now) json.key("waste").value(*chain.advice->waste_now);
    });
    return json.finish();
}

}  // namespace analyzer
