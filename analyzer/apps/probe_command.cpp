// mpianalyze probe DIR (add | remove) FUNCTION
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <filesystem>
#include <random>
#include <system_error>
#include <thread>

#include "analyzer/apps/session.hpp"
#include "analyzer/base/text/wording.hpp"
#include "analyzer/model/anomalies.hpp"
#include "otf2writer/directory.hpp"
#include "otf2writer/gathering.hpp"
#include "otf2writer/recovery.hpp"
#include "probes/helper.hpp"
#include "probes/requests.hpp"
#include "support/text.hpp"

namespace analyzer::cli {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Answers = std::map<std::uint32_t, probes::Answer>;

constexpr std::array<std::string_view, 4> verbs{"add", "remove", "list", "status"};

std::string patterns_of(const Arguments& arguments, const std::string& verb) {
    const std::optional<probes::Action> action = probes::parse_action(arguments.value("action").value_or("time"));
    if (!action) throw UsageError("--action takes count, time or counters, not '" + *arguments.value("action") + "'");
    std::vector<std::string> problems;
    std::string patterns;
    for (const std::string& operand : std::span(arguments.operands).subspan(2)) {
        for (const probes::Spec& spec : probes::parse_specs(operand, problems, *action)) patterns += spec.text() + ",";
    }
    if (!problems.empty()) throw UsageError(problems.front());
    if (verb == "status" && !patterns.empty()) throw UsageError("status takes no function");
    if (verb == "list" && std::ranges::count(patterns, '@') > 1) throw UsageError("list takes one pattern");
    if (verb == "status" || !patterns.empty()) return patterns;
    if (verb != "list") throw UsageError(verb + " needs a function: a name, a pattern, or FILE:LINE");
    return "*";
}

probes::Request request_of(const Arguments& arguments) {
    const std::string verb = support::lower_case(arguments.operands[1]);
    if (std::find(verbs.begin(), verbs.end(), verb) == verbs.end()) {
        throw UsageError(fmt::format("after the directory comes add, remove, list or status, not '{}'.{}", verb,
                                     support::suggestion(verb, verbs)));
    }
    const std::optional<probes::RankSet> ranks = probes::RankSet::parse(arguments.value("ranks").value_or("all"));
    if (!ranks)
        throw UsageError("--ranks takes numbers and ranges, such as 0,4-7, not '" + *arguments.value("ranks") + "'");
    std::random_device random;
    return {std::uint64_t{random()} << 32U | random(), verb, *ranks, patterns_of(arguments, verb)};
}

ExitStatus list_file(const std::string& file, const probes::Request& request, Session& session) {
    std::vector<std::string> ignored;
    const probes::Helper helper(support::installation());
    const probes::Resolution found =
        helper.list(probes::parse_specs(request.pattern, ignored).at(0).pattern, {fs::canonical(file)});
    if (!found.error.empty()) throw std::runtime_error(found.error);
    for (const std::string& line : found.notes) session.write("-", line + "\n");
    return ExitStatus::success;
}

/// A running job, as far as its directory shows it.
class Job {
public:
    explicit Job(const std::string& path) : directory_{path} {
        if (access(path.c_str(), F_OK) != 0) support::throw_errno("cannot read " + path);
        const std::string requests = probes::requests_path(directory_.journals());
        // The ranks may be in the middle of MPI_Init.
        for (int look = 0; look < 50 && has_journals() && access(requests.c_str(), F_OK) != 0 && errno == ENOENT;
             ++look)
            std::this_thread::sleep_for(100ms);
        struct stat status {};
        if (stat(requests.c_str(), &status) == 0 ? status.st_uid != geteuid() : errno == EACCES)
            throw std::runtime_error("only the owner of the job in " + path + " can probe it");
        if (!is_running()) {
            if (const std::string next = otf2writer::unfinished_successor(path); !next.empty())
                throw std::runtime_error("the job in " + path + " is over, and a later one records into " + next);
            throw std::runtime_error("no job is running in " + path + ". To probe from the start, use mpirecord " +
                                     "--probe; 'mpianalyze probe PROGRAM list' shows a program's functions");
        }
        if (status.st_ino == 0) throw std::runtime_error("the job's mpirecord is too old to take probes");
    }

    std::vector<std::uint32_t> ranks(const probes::RankSet& wanted) const {
        std::vector<std::uint32_t> ranks = otf2writer::recording_ranks(directory_);
        if (ranks.empty()) throw std::runtime_error("the job in " + directory_.path + " is still starting");
        if (const auto highest = wanted.highest(); highest && *highest > ranks.back())
            throw UsageError(fmt::format("the job has no rank {}: its last is {}", *highest, ranks.back()));
        std::erase_if(ranks, [&](std::uint32_t rank) { return !wanted.contains(rank); });
        return ranks;
    }

    /// Those that come in time, and before the job ends.
    Answers ask(const probes::Request& request, const std::vector<std::uint32_t>& ranks,
                Clock::duration patience) const {
        const std::string folder = probes::answers_path(directory_.journals(), request.id);
        if (mkdir(folder.c_str(), 0700) != 0) support::throw_errno("cannot create " + folder);
        Answers answers;
        std::error_code ignored;
        probes::post(directory_.journals(), request);
        const Clock::time_point begin = Clock::now();
        for (int look = 1; Clock::now() < begin + patience && (look % 20 == 0 ? is_running() : has_journals());
             ++look) {
            std::this_thread::sleep_for(50ms);
            collect(folder, answers);
            if (std::ranges::all_of(ranks, [&](auto rank) { return answers.contains(rank); })) break;
        }
        fs::remove_all(folder, ignored);
        return answers;
    }

    bool is_running() const {
        try {
            return has_journals() && otf2writer::is_running(directory_);
        } catch (const std::system_error&) {
            return false;  // its journals have just gone
        }
    }

private:
    bool has_journals() const { return otf2writer::needs_recovery(directory_.path); }

    static void collect(const std::string& folder, Answers& answers) {
        try {
            for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
                const auto rank = static_cast<std::uint32_t>(probes::number_of(entry.path().filename().string()));
                if (!entry.path().has_extension() && !answers.contains(rank))
                    answers[rank] = probes::Answer::parse(support::read_file(entry.path()));
            }
        } catch (const std::system_error&) {
            // The job is ending, and takes its files along.
        }
    }

    otf2writer::Directory directory_;
};

/// Each different line once, in the order in which they came, with the ranks that gave it.
std::vector<std::string> merged(const Answers& answers, std::vector<std::string> probes::Answer::*part) {
    std::vector<std::string> lines;
    std::map<std::string, std::vector<RankId>> ranks;
    for (const auto& [rank, answer] : answers) {
        for (const std::string& line : answer.*part) {
            if (ranks[line].empty()) lines.push_back(line);
            if (ranks[line].empty() || ranks[line].back() != RankId{rank}) ranks[line].push_back(RankId{rank});
        }
    }
    for (std::string& line : lines) line.insert(0, name_ranks(ranks[line]) + ": ");
    return lines;
}

std::string status_table(const Answers& answers) {
    struct Row {
        std::vector<RankId> ranks;
        std::uint64_t calls = 0;
        double time = 0;
    };
    std::map<std::pair<std::string, std::string>, Row> rows;
    for (const auto& [rank, answer] : answers) {
        for (const probes::Answer::Status& probe : answer.probes) {
            Row& row = rows[{probe.name, probe.state}];
            row.ranks.push_back(RankId{rank});
            row.calls += probe.calls;
            row.time += static_cast<double>(probe.time) * 1e-9;
        }
    }
    std::string text = rows.empty() ? "Nothing is probed.\n" : fmt::format("{:>13} {:>9}  function\n", "calls", "time");
    for (const auto& [key, row] : rows) {
        text += support::printable(fmt::format("{:>13} {:>9}  {} ({}; {})", count_text(row.calls),
                                               row.time > 0 ? time_text(row.time) : "-", key.first, key.second,
                                               name_ranks(row.ranks))) +
                "\n";
    }
    return text;
}

ExitStatus run_probe(const Arguments& arguments, Session& session) {
    if (arguments.has("distributed")) throw UsageError("probe runs in one process, without --distributed");
    probes::Request request = request_of(arguments);
    const std::chrono::nanoseconds patience(arguments.timeout("timeout", 60'000'000'000));
    const std::string& path = arguments.operands[0];
    if (request.verb == "list" && fs::is_regular_file(path)) return list_file(path, request, session);

    const Job job(path);
    std::vector<std::uint32_t> ranks = job.ranks(request.ranks);
    if (request.verb == "list") {
        ranks.resize(std::min<std::size_t>(ranks.size(), 1));
        if (!ranks.empty()) request.ranks = *probes::RankSet::parse(std::to_string(ranks[0]));
    }
    const Answers answers = job.ask(request, ranks, patience);

    std::string text;
    if (request.verb == "status" && !answers.empty()) text = status_table(answers);
    const bool is_list = request.verb == "list" && !answers.empty();
    for (const std::string& line : is_list ? answers.begin()->second.lines : merged(answers, &probes::Answer::lines))
        text += support::printable(line) + "\n";
    session.write("-", text);

    std::vector<std::string> errors = merged(answers, &probes::Answer::errors);
    std::vector<RankId> silent;
    for (const std::uint32_t rank : ranks) {
        if (!answers.contains(rank)) silent.push_back(RankId{rank});
    }
    if (!silent.empty()) {
        errors.push_back(name_ranks(silent) + " did not answer" +
                         (job.is_running() ? " in time. The request stands, and 'status' will show what came of it"
                                           : " before the job ended"));
    }
    for (const std::string& error : errors) say(error);
    return errors.empty() ? ExitStatus::success : ExitStatus::failure;
}

}  // namespace

Command probe_command() {
    return {"probe",
            "DIR (add FUNCTION... | remove FUNCTION... | list [PATTERN] | status)",
            "Count or time functions of a running job. For list, DIR may also be a program or library",
            2,
            SIZE_MAX,
            {
                {"action", "ACTION", "count, time (the default) or counters; also as FUNCTION@ACTION"},
                {"ranks", "RANKS", "only these, such as 0,4-7"},
                {"timeout", "TIME", "how long to wait for the ranks' answers (default: 60s)"},
            },
            run_probe};
}

}  // namespace analyzer::cli
