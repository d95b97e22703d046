#include "analyzer/export/report.hpp"

#include "analyzer/analyses/catalogue/catalogue.hpp"

namespace analyzer {

std::string text_report(Results& results) {
    Page page;
    for (const auto& [position, write] : results.get<Catalogue>().text) write(page, results);
    return page.text();
}

std::string json_report(Results& results, bool abridged) {
    JsonWriter json(abridged);
    json.object([&] {
        for (const auto& write : results.get<Catalogue>().json) write(json, results);
    });
    return json.finish();
}

}  // namespace analyzer
