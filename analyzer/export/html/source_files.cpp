#include "analyzer/export/html/source_files.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdlib>
#include <memory>
#include <numeric>
#include <system_error>

#include "naming/files.hpp"
#include "support/file.hpp"

namespace analyzer::html {
namespace {

struct SourceText {
    std::string text;
    std::string problem;  // a sentence, if there is no text
    std::string doubt{};  // a sentence, if the text may not be what was built
};

std::string remapped(const std::string& path, const SourceSettings& sources) {
    for (const auto& [from, to] : sources.map) {
        if (from.empty() || !path.starts_with(from)) continue;
        if (from.back() == '/') return to + "/" + path.substr(from.size());
        if (path.size() == from.size() || path[from.size()] == '/') return to + path.substr(from.size());
    }
    return path;
}

/// The text that the trace keeps, or else the file's. A trace may name any file, and a page gets passed around. So this
/// reads only regular files that are named like source code.
SourceText read_source(const std::string& path, const SourceSettings& sources, const naming::KeptNames& kept,
                       std::size_t most_bytes) {
    constexpr const char* too_large = "The text was left out, to keep the page small.";
    if (!sources.with_text) return {"", "The text was left out by --no-source."};
    const std::string local = remapped(path, sources);
    // A file that the user points to is taken on trust.
    const bool is_recorded_path = local == path;
    if (const auto found = kept.sources.find(path); is_recorded_path && found != kept.sources.end()) {
        const naming::KeptSource& source = found->second;
        if (source.text.size() > most_bytes) return {"", too_large};
        return {source.text, "",
                source.newer_than_binary ? "This file was saved after the program was built, so lines may have moved."
                                         : ""};
    }
    try {
        const std::unique_ptr<char, void (*)(void*)> real(realpath(local.c_str(), nullptr), std::free);
        struct stat status {};
        if (!real || stat(real.get(), &status) != 0) support::throw_errno(local);
        if (!S_ISREG(status.st_mode) || !naming::is_named_like_source(real.get()))
            return {"", "The text was left out, because " + local + " does not look like source code."};
        if (is_recorded_path && kept.start != 0 && naming::changed_at(status) > kept.start)
            return {"", "The text was left out, because " + local +
                            " has changed since the run began. Point to a copy with --source-map OLD=NEW."};
        if (static_cast<std::size_t>(status.st_size) > most_bytes) return {"", too_large};
        const support::Descriptor file = support::open_file(real.get(), O_RDONLY | O_NONBLOCK);
        std::string text(status.st_size, '\0');
        text.resize(support::read_at(file.get(), text.data(), text.size(), 0));
        return {std::move(text), ""};
    } catch (const std::system_error& error) {
        return {"", local + " could not be read: " + error.code().message() +
                        ". If the sources have moved, give mpianalyze --source-map OLD=NEW."};
    }
}

}  // namespace

std::size_t SourceFiles::number_of(const std::string& path, double weight) {
    const auto [place, is_new] = numbers_.try_emplace(path, files_.size());
    if (is_new) files_.push_back({path});
    files_[place->second].weight += weight;
    return place->second;
}

void SourceFiles::write_number(JsonWriter& json, const SourceLocation& place, double weight) {
    place.file.empty() || place.line == 0 ? json.null() : json.value(number_of(place.file, weight));
}

void SourceFiles::write(JsonWriter& json, const SourceSettings& sources, const naming::KeptNames& kept,
                        std::size_t room) const {
    std::vector<std::size_t> heaviest(files_.size());
    std::iota(heaviest.begin(), heaviest.end(), 0);
    std::ranges::stable_sort(heaviest, std::greater(), [&](std::size_t at) { return files_[at].weight; });
    std::vector<SourceText> texts(files_.size());
    for (const std::size_t at : heaviest) {
        texts[at] = read_source(files_[at].path, sources, kept, room);
        room -= texts[at].text.size();
    }
    json.key("files").objects(files_, [&](const File& file) {
        const SourceText& source = texts[&file - files_.data()];
        json.key("path").value(file.path);
        json.key("problem").value(source.problem + source.doubt);
        json.key("text");
        source.problem.empty() ? json.value(source.text) : json.null();
    });
}

}  // namespace analyzer::html
