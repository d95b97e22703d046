#include "analyzer/export/html/html.hpp"

#include <fmt/core.h>

#include <boost/archive/iterators/base64_from_binary.hpp>
#include <boost/archive/iterators/transform_width.hpp>

#include "analyzer/analyses/contexts/hot_spots.hpp"
#include "analyzer/analyses/counters/counters.hpp"
#include "analyzer/analyses/efficiency/efficiency.hpp"
#include "analyzer/analyses/findings/finding.hpp"
#include "analyzer/core/profile/summary.hpp"
#include "analyzer/export/html/flames.hpp"
#include "analyzer/export/html/lanes.hpp"
#include "analyzer/export/html/places.hpp"
#include "analyzer/export/report.hpp"

namespace analyzer::html {
namespace {

/// Of the data, which leaves room for the code under 15 MB.
constexpr std::size_t most_page_bytes = 14'000'000;
constexpr std::size_t most_findings_in_full = 8;

std::string base64(std::string_view bytes) {
    namespace iterators = boost::archive::iterators;
    using Digits = iterators::base64_from_binary<iterators::transform_width<const char*, 6, 8>>;
    std::string text(Digits(bytes.data()), Digits(bytes.data() + bytes.size()));
    text.append((4 - text.size() % 4) % 4, '=');
    return text;
}

void write_definitions(JsonWriter& json, const Trace& trace, const CounterTotals& counters) {
    const Definitions& definitions = trace.definitions;
    json.key("nodes").values(definitions.nodes);
    json.key("location_names").object([&] {
        for (ThreadId thread{}; number(thread) < definitions.threads.size(); thread = ThreadId{number(thread) + 1}) {
            if (!definitions.threads[thread].runs_on_cpu)
                json.key(std::to_string(number(thread))).value(definitions.name_of(thread));
        }
    });
    json.key("streams").array([&] {
        for (std::uint32_t thread = 0; thread < definitions.threads.size(); ++thread) {
            if (definitions.threads[ThreadId{thread}].is_stream) json.value(thread);
        }
    });
    json.key("wait_kinds").array([&] {
        for (std::size_t kind = 0; kind < wait_kind_count; ++kind) {
            const WaitDescription& description = describe(static_cast<WaitKind>(kind));
            json.object([&] {
                json.key("key").value(description.key);
                json.key("title").value(description.title);
                json.key("explanation").value(description.explanation);
            });
        }
    });
    json.key("counters").array([&] {
        for (std::uint32_t id = 0; id < definitions.counters.size(); ++id) {
            if (counters.values[CounterId{id}].empty()) continue;
            const Counter& counter = definitions.counters[CounterId{id}];
            json.object([&] {
                json.key("id").value(id);
                json.key("name").value(counter.name);
                json.key("unit").value(counter.mode == Counter::Mode::absolute ? counter.unit : counter.unit + "/s");
            });
        }
    });
}

/// For each finding, the call path that it blames, or null.
void write_blame(JsonWriter& json, const FindingList& listed, const IdVector<PathId, std::uint32_t>& page_paths) {
    json.key("blamed_paths").array([&] {
        for (const auto& [finding, plugin] : listed)
            finding->path == none<PathId> ? json.null() : json.value(page_paths[finding->path]);
    });
}

/// The page links to the lines that the report names, so it needs their files.
void add_named_files(SourceFiles& files, const FindingList& listed, const HotSpots& spots) {
    const auto add = [&](const SourceLocation& place, double weight) {
        if (!place.file.empty() && place.line > 0) files.number_of(place.file, weight);
    };
    for (const auto& [finding, plugin] : listed) {
        add(finding->source, finding->cost);
        for (const SourceLocation& frame : finding->stack) {
            if (!frame.library) add(frame, 0);
        }
    }
    for (const HotSpot& spot : spots.list) add(spot.stack[0], spot.time);
}

/// What to show in full: the worst instances of the findings, or else the middle of the run.
std::vector<Interval> places_of_interest(const Trace& trace, const Summary& summary, const FindingList& listed) {
    std::vector<Interval> places;
    for (const auto& [finding, plugin] : listed) {
        if (finding->worst.rank != none<RankId> && places.size() < most_findings_in_full)
            places.push_back(finding->worst.interval);
    }
    const Interval path = summary.critical_path.interval;
    const Interval run = path.empty() ? trace.window : path;
    if (places.empty()) places.push_back({run.begin + run.length() / 2, run.begin + run.length() / 2});
    return places;
}

void write_labels(JsonWriter& json, const std::map<std::uint32_t, std::string>& labels) {
    json.object([&] {
        for (const auto& label : labels) json.key(std::to_string(label.first)).value(label.second);
    });
}

std::string detail_json(const Trace& trace, const Lanes& lanes) {
    JsonWriter json;
    json.object([&] {
        json.key("resolution").time(lanes.detail.resolution);
        json.key("longest_in_full").time(lanes.longest_in_full);
        json.key("details").array([&] {
            for (const Interval& full : lanes.detail.in_full)
                json.times({full.begin - trace.extent.begin, full.end - trace.extent.begin});
        });
        write_labels(json.key("kernel_labels"), lanes.kernel_labels);
        write_labels(json.key("rival_labels"), lanes.rival_labels);
        write_labels(json.key("file_labels"), lanes.file_labels);
    });
    return json.finish();
}

}  // namespace

Report::Report(SourceSettings sources, std::size_t runs)
    : sources_(std::move(sources)), bytes_per_run_(most_page_bytes / runs) {}

void Report::add_run(Results& results, const std::string& name) {
    const Trace& trace = results.get<Trace>();
    Symbols& symbols = results.get<Symbols>();
    const Clocks& clocks = results.get<Clocks>();
    const Profile& profile = results.get<Profile>();
    const Summary& summary = results.get<Summary>();
    const Efficiency& efficiency = results.get<Efficiency>();
    const Traffic& traffic = results.get<Traffic>();
    const CounterTotals& counters = results.get<CounterTotals>();
    const Findings& findings = results.get<Findings>();
    const FindingList& listed = results.get<FindingList>();
    const HotSpots& spots = results.get<HotSpots>();
    const FileProfile& file_profile = results.get<FileProfile>();
    const ContextProfile& contexts = results.get<ContextProfile>();
    const Flames flames(trace, symbols, profile, results.get<CriticalPath>(), contexts, results.get<KernelResult>());
    const std::size_t run = runs_added_++;
    IdVector<PathId, std::uint32_t> page_paths;
    std::vector<Interval> interest;
    std::vector<std::size_t> room;
    if (trace.team.leads()) {
        const std::size_t before = parts_.size();
        JsonWriter json;
        SourceFiles files;
        Bytes by_rank;
        json.object([&] {
            json.key("number").value(run);
            json.key("name").value(name);
            json.key("verdict").value(findings.verdict);
            json.key("recorded_length").time(efficiency.length);
            json.key("trace_length").time(trace.extent.length());
            write_definitions(json, trace, counters);
            page_paths = write_places(json, trace, symbols, profile, files, bytes_per_run_ / 16 * 3);
            write_sampled_lines(json, symbols, contexts, files);
            by_rank = flames.write(json, files, page_paths, bytes_per_run_ / 5);
            add_named_files(files, listed, spots);
            files.write(json, sources_, symbols.kept(), bytes_per_run_ / 8);
            write_file_calls(json, trace, file_profile, page_paths);
            write_blame(json, listed, page_paths);
            write_matrix(json, trace, traffic);
            write_clock_plots(json, trace, clocks, bytes_per_run_ / 20);
        });
        add_part(fmt::format("report-{}", run), json_report(results, /*abridged=*/true));
        add_part(fmt::format("data-{}", run), json.finish());
        add_part(fmt::format("flames-{}", run), base64(by_rank));
        interest = places_of_interest(trace, summary, listed);
        // The timeline gets what is left, but no more than a browser decodes quickly. Base64 takes 4 bytes for 3.
        const std::size_t left = bytes_per_run_ - std::min(bytes_per_run_, parts_.size() - before);
        room = {std::clamp(left, bytes_per_run_ / 10, bytes_per_run_ / 3 * 2) / 4 * 3};
    }
    const std::vector<std::uint32_t> numbers = trace.team.leaders(page_paths);
    const Lanes lanes = encode_lanes(trace, {numbers.begin(), numbers.end()}, trace.team.leaders(interest),
                                     trace.team.leaders(room)[0]);
    add_part(fmt::format("detail-{}", run), detail_json(trace, lanes));
    add_part(fmt::format("lanes-{}", run), base64(lanes.bytes));
}

void Report::add_comparison(std::string_view json) {
    add_part("comparison", json);
}

/// `text` is JSON or base64. With no '<' in it, nothing can end the element or start a comment.
void Report::add_part(const std::string& id, std::string_view text) {
    parts_ += fmt::format(R"(<script type="text/plain" id="{}">)", id);
    for (std::size_t at = 0; (at = text.find('<')) != std::string_view::npos; text.remove_prefix(at + 1))
        parts_.append(text.substr(0, at)).append("\\u003c");
    parts_.append(text).append("</script>\n");
}

std::string Report::page() const {
    return std::string(page_start).append(parts_).append(page_end);
}

}  // namespace analyzer::html
