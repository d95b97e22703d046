#include "analyzer/export/html/places.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdlib>
#include <map>
#include <memory>
#include <system_error>

#include "naming/files.hpp"
#include "support/file.hpp"

namespace analyzer::html {
namespace {

constexpr std::size_t bytes_per_path = 500;
constexpr std::size_t longest_name = 300;
constexpr std::size_t most_samples = 5000;

std::string remapped(const std::string& path, const SourceSettings& sources) {
    for (const auto& [from, to] : sources.map) {
        if (from.empty() || !path.starts_with(from)) continue;
        if (from.back() == '/') return to + "/" + path.substr(from.size());
        if (path.size() == from.size() || path[from.size()] == '/') return to + path.substr(from.size());
    }
    return path;
}

std::string shortened(const std::string& name) {
    return name.size() <= longest_name ? name : name.substr(0, longest_name) + "…";
}

struct Measures {
    std::uint64_t visits = 0;
    double time = 0;
    double waiting = 0;
    double delay = 0;
    double on_path = 0;
};

/// The paths with the most time and delay cost in and below them, and so their callers too, in the order of their ids.
std::vector<PathId> heaviest_paths(const Trace& trace, const Profile& profile, std::size_t most) {
    std::vector<PathId> paths;
    paths.reserve(trace.paths.size());
    for (std::uint32_t id = 0; id < trace.paths.size(); ++id) paths.push_back(PathId{id});
    if (paths.size() <= most) return paths;

    IdVector<PathId, double> weights(paths.size());
    for (const ProfileRow& row : profile.rows) weights[row.path] += std::abs(seconds(row.time + row.delay.total()));
    for (std::uint32_t id = paths.size(); id-- > 0;) {
        const PathId parent = trace.paths[PathId{id}].parent;
        if (parent != none<PathId>) weights[parent] += weights[PathId{id}];
    }
    std::ranges::stable_sort(paths, std::greater(), [&](const PathId& one) { return weights[one]; });
    paths.erase(std::remove_if(paths.begin() + static_cast<std::ptrdiff_t>(most), paths.end(),
                               [&](PathId path) { return trace.paths[path].parent != none<PathId>; }),
                paths.end());
    std::sort(paths.begin(), paths.end());
    return paths;
}

/// Numbers source files as they are first named.
class Files {
public:
    /// `weight` decides which files keep their text if there is no room for all.
    std::size_t number_of(const std::string& path, double weight) {
        const auto [place, is_new] = numbers_.try_emplace(path, files_.size());
        if (is_new) files_.push_back({path});
        files_[place->second].weight += weight;
        return place->second;
    }

    void write(JsonWriter& json, const SourceSettings& sources, const naming::KeptNames& kept, std::size_t room) {
        std::vector<File*> heaviest;
        heaviest.reserve(files_.size());
        for (File& file : files_) heaviest.push_back(&file);
        std::stable_sort(heaviest.begin(), heaviest.end(), [](File* a, File* b) { return a->weight > b->weight; });
        for (File* file : heaviest) {
            file->source = read_source(file->path, sources, kept, room);
            room -= file->source.text.size();
        }
        json.key("files").objects(files_, [&](const File& file) {
            json.key("path").value(file.path);
            json.key("problem").value(file.source.problem + file.source.doubt);
            json.key("text");
            file.source.problem.empty() ? json.value(file.source.text) : json.null();
        });
    }

private:
    struct File {
        std::string path;
        double weight = 0;
        SourceText source{};
    };

    std::vector<File> files_;
    std::map<std::string, std::size_t> numbers_;
};

void write_names(JsonWriter& json, const Trace& trace, Symbols& symbols, PathId path, const SourceLocation& location) {
    const Region& region = trace.region_of(path);
    const RegionId call = trace.paths[path].leads_to;
    const bool before_call = call != none<RegionId>;
    const std::string name = before_call ? "code before " + trace.definitions.regions[call].name : region.name;
    std::string label = region.name;
    if (before_call && region.kind == RegionKind::artificial) {
        label = location.function.empty() ? name : name + " in " + location.function;
    }
    json.key("kind").value(before_call ? "before_call" : region.has_call_site() ? "call" : "region");
    json.key("idle").value(region.does == Does::idle);
    json.key("name").value(shortened(name));
    json.key("label").value(shortened(label));
    json.key("description").value(shortened(symbols.describe(path)));
    json.key("site").value(shortened(location.brief()));
}

/// As [file, line, seconds].
void write_samples(JsonWriter& json, Symbols& symbols, const Profile& profile, Files& files) {
    std::map<StringId, Duration> by_address;
    for (const SampleRow& row : profile.path_samples) {
        if (row.call == none<RegionId>) by_address[row.address] += row.time;
    }
    std::vector<std::pair<StringId, Duration>> samples(by_address.begin(), by_address.end());
    std::ranges::stable_sort(samples, std::greater(), [](const auto& one) { return one.second; });
    samples.resize(std::min(samples.size(), most_samples));
    json.key("samples").array([&] {
        for (const auto& sample : samples) {
            const SourceLocation& location = symbols.locate(sample.first);
            if (location.file.empty() || location.line == 0) continue;
            json.array([&] {
                json.value(files.number_of(location.file, seconds(sample.second)));
                json.value(location.line);
                json.time(sample.second);
            });
        }
    });
}

}  // namespace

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

IdVector<PathId, std::uint32_t> write_places(JsonWriter& json, const Trace& trace, Symbols& symbols,
                                             const Profile& profile, const SourceSettings& sources,
                                             std::size_t most_bytes) {
    const std::vector<PathId> shown = heaviest_paths(trace, profile, most_bytes / 2 / bytes_per_path);
    IdVector<PathId, std::uint32_t> numbers;
    for (std::uint32_t next = 0; const CallPath& path : trace.paths) {
        const bool is_shown = next < shown.size() && shown[next] == numbers.next_id();
        numbers.add(is_shown ? next++ : numbers[path.parent]);
    }
    std::vector<Measures> measures(shown.size());
    for (const ProfileRow& row : profile.rows) {
        Measures& sum = measures[numbers[row.path]];
        if (shown[numbers[row.path]] == row.path) sum.visits += row.visits;
        sum.time += seconds(row.time);
        sum.waiting += seconds(row.waiting);
        sum.delay += seconds(row.delay.total());
        sum.on_path += seconds(row.on_path);
    }

    Files files;
    json.key("paths").objects(shown, [&](PathId path) {
        const Measures& sum = measures[numbers[path]];
        const PathId parent = trace.paths[path].parent;
        const SourceLocation location = symbols.locate(path);
        write_names(json, trace, symbols, path, location);
        parent == none<PathId> ? json.key("parent").null() : json.key("parent").value(numbers[parent]);
        json.key("file");
        location.file.empty() || location.line == 0
            ? json.null()
            : json.value(files.number_of(location.file, sum.delay + sum.on_path));
        json.key("line").value(location.line);
        json.key("visits").value(sum.visits);
        json.key("time").value(sum.time);
        json.key("waiting").value(sum.waiting);
        json.key("delay").value(sum.delay);
        json.key("on_path").value(sum.on_path);
    });
    json.key("folded_paths").value(trace.paths.size() - shown.size());
    write_samples(json, symbols, profile, files);
    files.write(json, sources, symbols.kept(), most_bytes / 2);
    return numbers;
}

}  // namespace analyzer::html
