#include <fmt/core.h>

#include <map>
#include <mutex>

#include "analyzer/analyses/findings/search.hpp"
#include "analyzer/base/text/wording.hpp"
#include "analyzer/model/timeline.hpp"

namespace analyzer {
namespace {

/// Fewer samples than this name a function by chance.
constexpr std::uint64_t fewest_samples = 5;

struct Question {
    PathId path;
    std::vector<RankId> ranks;
};

struct Hits {
    std::uint32_t question;
    StringId address;
    std::uint64_t at_fault = 0;
    std::uint64_t elsewhere = 0;
};

bool blames_unnamed_code(const Trace& trace, const Finding& finding) {
    return finding.path != none<PathId> && trace.paths[finding.path].leads_to != none<RegionId>;
}

/// Collective.
std::vector<Question> ask(const Trace& trace, const std::vector<Finding*>& findings) {
    Bytes bytes;
    for (const Finding* finding : findings) {
        pack(bytes, finding->path);
        pack_vector(bytes, finding->ranks);
    }
    bytes = trace.team.broadcast(std::move(bytes));
    std::vector<Question> questions;
    for (Unpacker unpacker(bytes); !unpacker.done();) {
        questions.push_back({unpacker.value<PathId>(), {}});
        unpacker.append_vector(questions.back().ranks);
    }
    return questions;
}

/// Collective. An address may come several times, in any order.
std::vector<Hits> count_samples(const Trace& trace, const std::vector<Question>& questions) {
    FlatMap<WideKey, std::vector<std::uint32_t>> by_place;
    for (std::uint32_t at = 0; at < questions.size(); ++at) by_place[place_of(trace, questions[at].path)].push_back(at);
    std::mutex mutex;
    FlatMap<std::uint64_t, Hits> sums;
    each_rank(trace, [&](const Rank& rank) {
        FlatMap<std::uint64_t, std::uint64_t> counts;
        for (const Thread& thread : rank.threads) {
            if (thread.instants.empty() || !thread.takes_part(trace.definitions)) continue;
            Timeline timeline(thread);
            for (const Instant& instant : thread.instants) {
                if (instant.parameter == trace.definitions.sample_parameter && instant.is_string &&
                    trace.window.contains(instant.time))
                    ++counts[joined(number(timeline.path(timeline.step_at(instant.time))), number(instant.string()))];
            }
        }
        const std::lock_guard lock(mutex);
        counts.each([&](std::uint64_t key, std::uint64_t count) {
            const auto* asking = std::as_const(by_place).find(place_of(trace, static_cast<PathId>(key >> 32)));
            if (!asking) return;
            const auto address = static_cast<StringId>(key & UINT32_MAX);
            for (const std::uint32_t question : *asking) {
                const std::vector<RankId>& ranks = questions[question].ranks;
                Hits& hits = sums.find_or_add(joined(question, number(address)), {question, address});
                (std::ranges::binary_search(ranks, rank.id) ? hits.at_fault : hits.elsewhere) += count;
            }
        });
    });
    std::vector<Hits> mine;
    sums.each([&](std::uint64_t, const Hits& hits) { mine.push_back(hits); });
    return trace.team.gather(std::move(mine));
}

struct SampledFunction {
    std::uint64_t at_fault = 0;
    std::uint64_t elsewhere = 0;
    std::map<StringId, std::uint64_t> addresses;
};

void name_function(const Trace& trace, Finding& finding, const std::map<std::string, SampledFunction>& functions,
                   Symbols& symbols) {
    constexpr int most_rivals = 3;  // it needs at least one part in this many of all excess
    // What the ranks at fault would have if they were like the others. When they take turns, none is a yardstick.
    const std::size_t others = trace.rank_count() - finding.ranks.size();
    const double weight =
        others == 0 || finding.variant == "rotating" ? 0 : static_cast<double>(finding.ranks.size()) / others;
    const std::pair<const std::string, SampledFunction>* chosen = nullptr;
    double most = 0;
    double all_excess = 0;
    std::uint64_t samples = 0;
    for (const auto& function : functions) {
        const double excess = function.second.at_fault - weight * function.second.elsewhere;
        samples += function.second.at_fault;
        all_excess += std::max(0.0, excess);
        if (excess <= most) continue;
        most = excess;
        chosen = &function;
    }
    if (!chosen || most < fewest_samples || most < all_excess / most_rivals) return;

    const auto& [name, sampled] = *chosen;
    const auto hottest = std::ranges::max_element(sampled.addresses, {}, [](const auto& one) { return one.second; });
    const SourceLocation& location = symbols.locate(hottest->first);
    if (!location.file.empty()) finding.source = location;
    const Region& next = trace.definitions.regions[trace.paths[finding.path].leads_to];
    finding.where = fmt::format("{}{}, before {}", name, location.file.empty() ? "" : " (" + location.brief() + ")",
                                next.is_call() ? symbols.call_site(finding.path) : next.name);
    finding.message += fmt::format(" That function has {} of the CPU samples there.",
                                   percent_text(static_cast<double>(sampled.at_fault), static_cast<double>(samples)));
}

}  // namespace

void name_sampled_code(const Trace& trace, std::vector<Finding>& findings, Symbols& symbols) {
    if (trace.definitions.sample_parameter == none<ParameterId>) return;
    std::vector<Finding*> unnamed;
    for (Finding& finding : findings) {
        if (blames_unnamed_code(trace, finding) && finding.where == symbols.describe(finding.path))
            unnamed.push_back(&finding);
    }
    const std::vector<Question> questions = ask(trace, unnamed);
    if (questions.empty()) return;

    std::vector<std::map<std::string, SampledFunction>> functions(unnamed.size());
    for (const Hits& hits : count_samples(trace, questions)) {
        SampledFunction& sampled = functions[hits.question][symbols.function_at(hits.address)];
        sampled.at_fault += hits.at_fault;
        sampled.elsewhere += hits.elsewhere;
        sampled.addresses[hits.address] += hits.at_fault;
    }
    for (std::size_t at = 0; at < unnamed.size(); ++at) name_function(trace, *unnamed[at], functions[at], symbols);
}

}  // namespace analyzer
