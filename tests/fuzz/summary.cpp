// A summary, and the sums in a journal, of any content must be read or refused.
#include "otf2writer/summary.hpp"

#include <cstring>
#include <stdexcept>

#include "analyzer/analyses/summaries/job_times.hpp"
#include "otf2writer/condense.hpp"
#include "otf2writer/summarizer.hpp"

namespace {

using namespace otf2writer;

void analyze(std::string_view file) {
    analyzer::JobSummary job;
    try {
        parse_summary(file, [&](RankSummary rank) {
            if (job.ranks.empty() && rank.head.ranks < 1000) job.ranks.push_back(std::move(rank));
        });
    } catch (const std::runtime_error&) {
        return;
    }
    if (job.ranks.empty()) return;
    analyzer::measure_times(job);
    analyzer::define_code(job, "trace.summary");
}

/// Each byte of the input is a number of some table, so that the checksums are right.
void try_tables(std::string_view input) {
    const auto take = [&]() -> std::uint64_t {
        if (input.empty()) return 0;
        const auto byte = static_cast<std::uint8_t>(input.front());
        input.remove_prefix(1);
        return byte < 192 ? byte % 4 : std::uint64_t{1} << (byte - 192);
    };
    const auto fill_row = [&](auto& row) {
        std::array<std::uint64_t, sizeof row / sizeof(std::uint64_t)> numbers{};
        for (std::uint64_t& number : numbers) number = take();
        std::memcpy(&row, numbers.data(), sizeof row);
    };
    RankSummary rank;
    rank.texts = {"MPI", "kernel:preempted", "MPI_Init"};
    fill_row(rank.head);
    RankSummary::each_table(rank, [&](auto& rows) {
        rows.resize(take() % 4);
        for (auto& row : rows) fill_row(row);
    });
    analyze(std::string(summary_heading) + rank.serialized());
}

/// The input changes the first words of the sums, and is then the ring.
void try_journal(std::string_view input) {
    static const auto image = std::make_unique<JournalImage>();
    Sums& sums = Summarizer::begin(image->chunk, {}, {}, {}, false);
    auto* head = reinterpret_cast<char*>(&sums);
    for (; input.size() >= 2 && input[0] != 0; input.remove_prefix(2))
        head[static_cast<std::uint8_t>(input[0]) % offsetof(Sums, series)] = input[1];
    image->ring = {};
    image->head = input.copy(reinterpret_cast<char*>(image->ring.data()), sizeof image->ring) / sizeof(Record);

    Ending ending{};
    std::vector<std::unique_ptr<Sums>> threads;
    threads.push_back(sums_in_journal({reinterpret_cast<const char*>(image.get()), sizeof(JournalImage)}, ending));
    if (!threads[0]) return;
    std::string log;
    for (const Definition& definition : standard_definitions()) serialize(definition, log);
    serialize({Kind::rank, {0, 0}, {0, 1, 0, 0}}, log);
    analyze(std::string(summary_heading) + condense(log, threads, "killed").value().serialized());
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
    analyze(std::string(summary_heading) +
            "\n\xfe"
            "rank\n" +
            std::string(data, size));
    try_tables({data, size});
    try_journal({data, size});
    return 0;
}
