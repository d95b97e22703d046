// What a subject of the analysis contributes: its stages, patterns, tables, and parts of the text and the JSON.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "analyzer/base/stages.hpp"
#include "analyzer/base/text/json_writer.hpp"
#include "analyzer/base/text/wording.hpp"
#include "analyzer/core/profile/summary.hpp"
#include "analyzer/model/settings.hpp"

namespace analyzer {

class PatternSearch;

/// When a pattern gets its turn. The first to claim some lost time keeps it, so deeper causes come first.
enum class Cause : std::uint8_t { failure, files, kernel, node, threads, polling, messages, work, serial_code };

/// Where a section stands in the text report.
enum class Position : std::uint8_t { opening, body, closing };

/// Contributions of one kind, cause or position keep the order in which they were added.
struct Catalogue {
    /// Only the leader calls these three kinds.
    void add_pattern(Cause cause, const Contribution<PatternSearch>& find) { patterns.emplace(cause, find); }
    void add_text(const Contribution<Page>& write, Position position = Position::body) {
        text.emplace(position, write);
    }
    void add_json(const Contribution<JsonWriter>& write) { json.push_back(write); }
    /// Every process calls `write`, which hands over those of the tables that the trace has.
    void add_tables(std::vector<const TableSchema*> schemas, const Contribution<TableSink>& write) {
        tables.emplace_back(std::move(schemas), write);
    }
    /// The same for tables that SQL has and the HDF5 file has not. There they replace any other of their name.
    void add_query_tables(std::vector<const TableSchema*> schemas, const Contribution<TableSink>& write) {
        query_tables.emplace_back(std::move(schemas), write);
    }

    Stages stages;
    std::multimap<Cause, Contribution<PatternSearch>> patterns;
    std::multimap<Position, Contribution<Page>> text;
    std::vector<Contribution<JsonWriter>> json;
    std::vector<std::pair<std::vector<const TableSchema*>, Contribution<TableSink>>> tables, query_tables;
};

/// Of the core and of every subject.
const Catalogue& catalogue();

/// No stage runs until a result is asked for. The team must outlive the results.
std::unique_ptr<Results> begin_analysis(const Team& team, const std::string& anchor, const Settings& settings);

/// The meanings of the columns that many tables have.
inline constexpr const char* rank_meaning = "The rank in MPI_COMM_WORLD";
inline constexpr const char* thread_meaning = "The thread's number in its rank";
inline constexpr const char* path_meaning = "The call path, as in `call_paths`";

/// The members "total" and "per_rank", into an object that is open.
inline void write_sum(JsonWriter& json, const Sum& sum) {
    json.key("total").value(sum.total());
    json.key("per_rank").times(sum.per_rank);
}

/// Collective. Brings what `produce(rank, post)` posts to the leader's address 0, in the order of the ranks.
template <class Row, class Produce>
std::unique_ptr<Mail<Row>> send_to_leader(const Trace& trace, Produce produce) {
    auto mail = std::make_unique<Mail<Row>>(trace.team, 1);
    send_from_each_rank(trace, *mail, [&](const Rank& rank, auto& outbox) {
        produce(rank, [&](const Row& row) { outbox.post(0, row); });
    });
    return mail;
}

}  // namespace analyzer
