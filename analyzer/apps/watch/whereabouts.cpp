#include "analyzer/apps/watch/whereabouts.hpp"

#include <fcntl.h>

#include <chrono>
#include <system_error>

#include "analyzer/import/symbols/symbols.hpp"
#include "otf2writer/definition_log.hpp"
#include "otf2writer/directory.hpp"
#include "otf2writer/names.hpp"

namespace analyzer::watch {
namespace {

using otf2writer::Awaited;
using otf2writer::Definition;
using otf2writer::Kind;
using otf2writer::Status;

constexpr std::uint64_t shortest_call = 1'000'000'000;
constexpr std::chrono::milliseconds budget(100);

/// The definitions of one rank, by its own ids.
class RankDefinitions {
public:
    explicit RankDefinitions(const std::string& bytes) {
        std::string_view rest = otf2writer::DefinitionLog::body_of(bytes);
        while (std::optional<Definition> next = otf2writer::deserialize(rest))
            all_[next->kind].push_back(std::move(*next));
    }

    const Definition* find(Kind kind, std::uint32_t id) const {
        return id < all_[kind].size() ? &all_[kind][id] : nullptr;
    }

    /// Nothing for a wildcard or a collective.
    std::optional<std::uint64_t> world_rank(const Awaited& awaited, std::uint32_t own) const {
        const Definition* communicator = find(Kind::communicator, awaited.communicator);
        if (awaited.kind == Awaited::collective || communicator == nullptr) return std::nullopt;
        const Definition* group = find(Kind::group, communicator->references.at(1));
        const Definition* other = find(Kind::group, communicator->references.at(2));
        if (group == nullptr) return std::nullopt;
        if (other != nullptr && std::count(group->numbers.begin(), group->numbers.end(), own) > 0) group = other;
        return awaited.peer < group->numbers.size() ? std::optional(group->numbers[awaited.peer]) : std::nullopt;
    }

private:
    otf2writer::PerKind<std::vector<Definition>> all_;
};

std::string question_of(const Status& status) {
    std::string text = std::to_string(status.site);
    for (const Awaited& one : status.awaited)
        text += " " + std::to_string(one.communicator) + ":" + std::to_string(one.peer);
    return text;
}

}  // namespace

std::string Whereabouts::describe(const std::string& code_address) {
    const auto code = otf2writer::names::CodeAddress::parse(code_address);
    if (!code || !code->module.starts_with('/')) return {};
    Module& module = modules_.use(code->module, code->build_id);
    const Module::Line line = module.line(code->address);
    const SourceLocation place{module.function(code->address), line.file, line.number, code->module, code->address};
    return place.brief() + (place.function.empty() ? "" : " in " + place.function);
}

std::string Whereabouts::definition_log(const Job& job, std::uint32_t rank) {
    if (const otf2writer::MirrorReader* statuses = follower_.mirror_of(rank)) {
        if (!node_ || node_->files().node != statuses->files().node)
            node_.emplace(statuses->files(), otf2writer::BlockKind::journals);
        const auto& files = node_->read().files;
        if (const auto found = files.find(std::to_string(rank) + ".defs"); found != files.end()) return found->second;
    }
    constexpr std::uint64_t largest = 64 << 20;
    const support::Descriptor file =
        support::open_file(otf2writer::Directory{job.directory}.definition_log(rank), O_RDONLY | O_NONBLOCK);
    std::string bytes(std::min(support::file_size(file.get()), largest), '\0');
    bytes.resize(support::read_at(file.get(), bytes.data(), bytes.size(), 0));
    return bytes;
}

Whereabouts::Answer Whereabouts::find(const Job& job, const Status& status) {
    Answer answer{question_of(status), {}, {}};
    try {
        const RankDefinitions definitions(definition_log(job, status.rank));
        if (const Definition* site = definitions.find(Kind::string, status.site)) answer.where = describe(site->text);
        for (const Awaited& awaited : status.awaited) {
            const std::optional<std::uint64_t> peer = definitions.world_rank(awaited, status.rank);
            if (peer && *peer < job.ranks.size()) answer.waits_for.push_back(static_cast<RankId>(*peer));
        }
    } catch (const std::system_error&) {
        // The call is shown without its place.
    }
    std::sort(answer.waits_for.begin(), answer.waits_for.end());
    answer.waits_for.erase(std::unique(answer.waits_for.begin(), answer.waits_for.end()), answer.waits_for.end());
    return answer;
}

void Whereabouts::locate(Job& job) {
    if (job.ranks.empty()) answers_.clear();
    const auto deadline = std::chrono::steady_clock::now() + budget;
    for (RankView& rank : job.ranks) {
        rank.where.clear();
        rank.waits_for.clear();
        if (!rank.status || rank.status->doing != Status::Doing::calling || rank.status->doing_for < shortest_call)
            continue;
        Answer& answer = answers_[rank.status->rank];
        if (answer.question != question_of(*rank.status)) {
            if (std::chrono::steady_clock::now() > deadline) continue;
            answer = find(job, *rank.status);
        }
        rank.where = answer.where;
        rank.waits_for = answer.waits_for;
    }
}

}  // namespace analyzer::watch
