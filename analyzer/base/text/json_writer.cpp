#include "analyzer/base/text/json_writer.hpp"

#include <nlohmann/json.hpp>

namespace analyzer {

void JsonWriter::separate(bool on_new_line) {
    if (std::exchange(after_key_, false) || spans_lines_.empty()) return;
    const bool first = text_.back() == '{' || text_.back() == '[';
    if (!first) text_ += ',';
    if (on_new_line) {
        spans_lines_.back() = true;
        text_.append("\n").append(2 * spans_lines_.size(), ' ');
    } else if (!first) {
        text_ += ' ';
    }
}

void JsonWriter::open(char bracket) {
    separate(true);
    text_ += bracket;
    spans_lines_.push_back(false);
}

void JsonWriter::close(char bracket) {
    if (spans_lines_.back()) text_.append("\n").append(2 * (spans_lines_.size() - 1), ' ');
    spans_lines_.pop_back();
    text_ += bracket;
}

void JsonWriter::literal(std::string_view text) {
    separate(false);
    text_ += text;
}

JsonWriter& JsonWriter::key(std::string_view name) {
    separate(true);
    after_key_ = true;
    value(name);
    text_ += ": ";
    after_key_ = true;
    return *this;
}

void JsonWriter::value(std::string_view text) {
    // In ASCII alone, since the document may go to a terminal.
    literal(nlohmann::json(text).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace));
}

void JsonWriter::value(double real) {
    literal(real == 0 ? "0.0" : nlohmann::json(real).dump());
}

void JsonWriter::times(const std::vector<Duration>& durations) {
    array([&] {
        for (const Duration duration : durations) time(duration);
    });
}

void JsonWriter::shares(const std::vector<Share>& shares) {
    object([&] {
        for (const Share& share : shares) key(share.name).time(share.time);
    });
}

void JsonWriter::write_fields(const TableSchema& table, const void* row, std::size_t first) {
    for (const Field& field : std::span(table.fields).subspan(first))
        std::visit([&](auto cell) { key(field.name).value(cell); }, field.read(field, row));
}

}  // namespace analyzer
