// The source files that a page names, and their text.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "analyzer/base/text/json_writer.hpp"
#include "analyzer/export/html/html.hpp"
#include "analyzer/import/symbols/symbols.hpp"

namespace analyzer::html {

/// Numbers source files as they are first named.
class SourceFiles {
public:
    /// `weight` decides which files keep their text if there is no room for all.
    std::size_t number_of(const std::string& path, double weight);

    /// The number of the place's file, or null if it has no line.
    void write_number(JsonWriter& json, const SourceLocation& place, double weight = 0);

    /// The member "files", with at most `room` bytes of text.
    void write(JsonWriter& json, const SourceSettings& sources, const naming::KeptNames& kept, std::size_t room) const;

private:
    struct File {
        std::string path;
        double weight = 0;
    };

    std::vector<File> files_;
    std::map<std::string, std::size_t> numbers_;
};

}  // namespace analyzer::html
