#include "analyzer/analyses/sql/tables.hpp"

#include "analyzer/analyses/findings/finding.hpp"

namespace analyzer::sql {
namespace {

/// Takes one table from a subject, and passes over its others.
class OneTableSink final : public EventSink {
public:
    OneTableSink(const TableSchema& wanted, bool leads) : wanted_(wanted), leads_(leads) {}

    /// A table that the trace does not have is empty.
    RowsByRank rows{0, {}};

    bool wants(const TableSchema& table) const override { return std::string_view(table.name) == wanted_.name; }
    void keep(const TableSchema& /*table*/, RowsByRank kept) override { rows = std::move(kept); }

private:
    void take(const TableSchema& table, const void* /*widest*/,
              const std::function<void(const AddRow&)>& each_row) override {
        if (!leads_ || !wants(table)) return;
        if (table.events) throw std::logic_error(std::string("internal error: write_events must write ") + table.name);
        const auto store = std::make_shared<RowStore>(table);
        StoredRows copy(store);
        std::string batch;
        each_row([&](const void* row) {
            store->pack(batch, OneRow(table, row));
            if (batch.size() >= RowStore::batch_bytes) copy.add(std::exchange(batch, {}));
        });
        copy.add(batch);
        rows = {1, [copy](std::size_t, RowsOfRank& all) { all.push_back(std::make_unique<StoredRows>(copy)); }};
    }

    const TableSchema& wanted_;
    bool leads_;
};

}  // namespace

bool DeclaredTable::comes_last() const {
    return std::ranges::any_of(write->needs(), [](std::type_index need) {
        return need == typeid(AnomalyReport) || need == typeid(FindingList) || need == typeid(Findings);
    });
}

std::vector<DeclaredTable> declared_tables(const Catalogue& all) {
    std::map<std::string_view, DeclaredTable> by_name;
    for (const auto* list : {&all.tables, &all.query_tables}) {
        for (const auto& [schemas, write] : *list) {
            for (const TableSchema* schema : schemas) {
                const bool is_of_totals = list == &all.tables && schema->name == std::string_view("calls");
                const std::string_view name = is_of_totals ? "call_totals" : schema->name;
                by_name[name] = {name, schema, &write};
            }
        }
    }
    std::vector<DeclaredTable> tables;
    tables.reserve(by_name.size());
    for (const auto& [name, table] : by_name) tables.push_back(table);
    return tables;
}

Tables::Tables(const Catalogue& all, Results* results) : declared_(declared_tables(all)), results_(results) {}

void Tables::serve(const std::function<void()>& work) {
    const Team& team = results_->get<Team>();
    if (team.leads()) {
        work();
        team.broadcast({});
        return;
    }
    for (Bytes request; !(request = team.broadcast({})).empty();) make(Unpacker(request).value<std::size_t>());
}

RowsByRank& Tables::rows(std::size_t table) {
    if (!made_.contains(table)) {
        Bytes request;
        pack(request, table);
        results_->get<Team>().broadcast(request);
        make(table);
    }
    return made_.at(table);
}

void Tables::make(std::size_t table) {
    const DeclaredTable& declared = declared_.at(table);
    if (declared.comes_last()) results_->make_all();
    results_->make(declared.write->needs());
    OneTableSink sink(*declared.schema, results_->get<Team>().leads());
    (*declared.write)(sink, *results_);
    made_.emplace(table, std::move(sink.rows));
}

}  // namespace analyzer::sql
