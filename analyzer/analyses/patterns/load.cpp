#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>
#include <sstream>

#include "analyzer/analyses/patterns/patterns.hpp"
#include "analyzer/analyses/sql/tables.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace analyzer::patterns {
namespace {

namespace fs = std::filesystem;

/// In the order of their names. Editors and macOS leave hidden files beside the real ones.
std::vector<fs::path> patterns_in(const fs::path& folder, std::error_code& error) {
    std::vector<fs::path> files;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
        const std::string name = support::lower_case(entry.path().filename().string());
        std::error_code ignored;
        if (name.ends_with(".sql") && !name.starts_with('.') && !entry.is_other(ignored) &&
            !entry.is_directory(ignored))
            files.push_back(entry.path());
    }
    std::ranges::sort(files);
    return files;
}

std::vector<fs::path> files_named(const std::string& name) {
    std::error_code error;
    if (fs::is_directory(name, error)) {
        std::vector<fs::path> files = patterns_in(name, error);
        if (error) throw std::system_error(error, "cannot read the patterns in " + name);
        if (files.empty()) throw std::runtime_error("there is no .sql file in " + name);
        return files;
    }
    if (fs::exists(name, error) || name.find_first_of("/.") != std::string::npos) return {name};
    std::string shipped;
    for (const fs::path& file : patterns_in(support::installation() + "/share/mpianalyze/examples/patterns", error)) {
        if (file.stem() == name) return {file};
        shipped += (shipped.empty() ? " The shipped ones are " : ", ") + file.stem().string();
    }
    throw std::runtime_error(fmt::format("there is no pattern '{}'.{}{}", name, shipped, shipped.empty() ? "" : "."));
}

/// It may be a pipe.
std::string read_pattern_file(const std::string& path) {
    const support::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    std::string bytes(most_file_bytes + 1, '\0');
    std::size_t size = 0;
    for (ssize_t count = 1; count > 0 && size < bytes.size(); size += count) {
        count = file ? read(file.get(), &bytes[size], bytes.size() - size) : -1;
        if (count < 0) support::throw_errno("cannot read the pattern " + path);
    }
    if (size > most_file_bytes) throw std::runtime_error(path + ": a pattern may have at most 1 MiB");
    return bytes.substr(0, size);
}

UserPattern load(const fs::path& file, bool was_named) {
    try {
        UserPattern pattern{file, file.stem(), was_named, parse_pattern(read_pattern_file(file))};
        sql::Tables tables(catalogue());
        sql::Database database(tables);
        const PatternQuery checked(database, tables, pattern.text);
        return pattern;
    } catch (const sql::Error& error) {
        throw std::runtime_error(located(file, error));
    }
}

}  // namespace

std::string located(const std::string& file, const sql::Error& error) {
    return fmt::format("{}:{}: {}", file, error.line, error.what());
}

PatternQuery::PatternQuery(sql::Database& database, const sql::Tables& tables, const PatternText& text) {
    std::size_t position = 0;
    statement = database.prepare(text.sql, position);
    const auto line_at = [&](std::size_t at) { return 1 + std::count(text.sql.data(), text.sql.data() + at, '\n'); };
    if (!statement) throw sql::Error("a pattern needs a SELECT after its header", line_at(text.sql.size() - 1));
    while ((position = sql::skip_comments(text.sql, position)) < text.sql.size()) {
        if (text.sql[position++] != ';')
            throw sql::Error("a pattern is one SELECT, and this is a second statement. WITH can name its parts.",
                             line_at(position));
    }
    const std::vector<std::string> columns = statement->columns();
    const auto find = [&](std::string_view name) -> std::optional<std::size_t> {
        const auto found = std::ranges::find(columns, name, support::lower_case);
        return found == columns.end() ? std::nullopt : std::optional(found - columns.begin());
    };
    for (const auto& [name, place] : {std::pair{"cost", &cost}, {"rank", &rank}, {"message", &message}}) {
        const std::optional<std::size_t> found = find(name);
        if (!found) {
            throw sql::Error(fmt::format("a pattern gives cost, rank and message, and this has no column '{0}'. "
                                         "Name one with AS {0}.",
                                         name),
                             statement->line);
        }
        *place = *found;
    }
    path = find("path");
    begin = find("begin");
    end = find("end");
    for (const std::size_t table : statement->tables()) {
        if (const sql::DeclaredTable& read = tables.all()[table]; read.comes_last()) {
            throw sql::Error(fmt::format("a pattern cannot read {}, which is made after the patterns", read.name),
                             statement->line);
        }
    }
}

std::vector<std::string> standard_folders() {
    std::vector<std::string> folders{support::installation() + "/share/mpianalyze/patterns",
                                     "/etc/mpianalyze/patterns"};
    const std::string configuration = support::environment_variable("XDG_CONFIG_HOME");
    const std::string home = support::environment_variable("HOME");
    if (!configuration.empty() || !home.empty())
        folders.push_back((configuration.empty() ? home + "/.config" : configuration) + "/mpianalyze/patterns");
    std::istringstream more(support::environment_variable("MPIANALYZE_PATTERNS"));
    for (std::string folder; std::getline(more, folder, ':');) {
        if (!folder.empty()) folders.push_back(folder);
    }
    return folders;
}

UserPatterns load_patterns(const std::vector<std::string>& folders, const std::vector<std::string>& named) {
    UserPatterns patterns;
    std::map<std::string, fs::path> of_folders;
    for (const std::string& folder : folders) {
        std::error_code error;
        for (const fs::path& file : patterns_in(folder, error)) of_folders[file.stem()] = file;
        // A batch job may run with a home that it cannot enter.
        if (std::error_code ignored; error && fs::exists(folder, ignored))
            patterns.problems.push_back(fmt::format("cannot read the patterns in {}: {}", folder, error.message()));
    }
    for (const std::string& name : named) {
        for (const fs::path& file : files_named(name)) {
            const auto is_same = [&](const UserPattern& other) {
                std::error_code ignored;
                return fs::equivalent(file, other.file, ignored);
            };
            if (std::ranges::none_of(patterns.list, is_same)) patterns.list.push_back(load(file, true));
            of_folders.erase(file.stem());
        }
    }
    for (const auto& [kind, file] : of_folders) {
        try {
            patterns.list.push_back(load(file, false));
        } catch (const std::runtime_error& error) {
            patterns.problems.emplace_back(error.what());
        }
    }
    return patterns;
}

}  // namespace analyzer::patterns
