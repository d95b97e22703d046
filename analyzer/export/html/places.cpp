#include "analyzer/export/html/places.hpp"

#include <map>
#include <set>

namespace analyzer::html {
namespace {

constexpr std::size_t bytes_per_path = 500;
constexpr std::size_t longest_name = 300;
constexpr std::size_t bytes_per_frame = 40;  // beside its names
constexpr std::size_t most_sampled_lines = 5000;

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

/// The call stacks of the call paths, as one tree.
class PathFrames {
public:
    explicit PathFrames(std::size_t room) : room_(room) {}

    /// The number of its innermost frame. Nothing if it has none, or if there is no room left.
    std::optional<std::size_t> add(const CallStack& stack) {
        std::optional<std::size_t> caller;
        for (const SourceLocation* frame : stack.frames) {
            if (!numbers_.contains({caller, frame})) {
                if (bytes_ > room_) return std::nullopt;
                bytes_ += bytes_per_frame + shortened(frame->name()).size() + frame->brief().size();
                numbers_[{caller, frame}] = frames_.size();
                frames_.emplace_back(caller, frame);
            }
            caller = numbers_[{caller, frame}];
        }
        return caller;
    }

    /// As [caller, function, site, file, line].
    void write(JsonWriter& json, SourceFiles& files) const {
        json.key("frames").array([&] {
            for (const Frame& frame : frames_) {
                const SourceLocation& place = *frame.second;
                json.array([&] {
                    frame.first ? json.value(*frame.first) : json.null();
                    json.value(shortened(place.name()));
                    json.value(
                        shortened(place.file.empty() && !place.function.empty() ? place.module_name() : place.brief()));
                    place.library ? json.null() : files.write_number(json, place);
                    json.value(place.line);
                });
            }
        });
    }

private:
    using Frame = std::pair<std::optional<std::size_t>, const SourceLocation*>;

    std::size_t room_;
    std::size_t bytes_ = 0;
    std::vector<Frame> frames_;
    std::map<Frame, std::size_t> numbers_;
};

const char* activity_of(const Region& region) {
    switch (region.does) {
    case Does::idle: return "idle";
    case Does::file_io: return "file_io";
    case Does::synchronize: return "synchronize";
    case Does::drive_device: return "drive_device";
    case Does::on_device: return region.kind == RegionKind::gpu_kernel ? "kernel" : "copy";
    default: return "";
    }
}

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
    json.key("does").value(activity_of(region));
    json.key("function").value(shortened(before_call || region.has_call_site() ? location.function : ""));
    json.key("name").value(shortened(name));
    json.key("label").value(shortened(label));
    json.key("description").value(shortened(symbols.describe(path)));
    json.key("site").value(shortened(location.brief()));
}

}  // namespace

std::string shortened(const std::string& name) {
    return name.size() <= longest_name ? name : name.substr(0, longest_name) + "…";
}

void write_sampled_lines(JsonWriter& json, Symbols& symbols, const ContextProfile& contexts, SourceFiles& files) {
    using Line = std::pair<std::string_view, std::uint32_t>;
    struct Times {
        double own = 0;
        double with_callees = 0;
    };
    std::map<Line, Times> by_line;
    for (const ContextProfile::Piece& piece : contexts.pieces) {
        if (!piece.samples || piece.on_path <= 0) continue;
        std::set<Line> lines;
        const CallStack stack = symbols.stack(piece.samples->code);
        for (const SourceLocation* frame : stack.frames) {
            if (frame->file.empty() || frame->line == 0 || frame->library) continue;
            const Line line{frame->file, frame->line};
            if (lines.insert(line).second) by_line[line].with_callees += piece.on_path;
            if (frame == stack.frames.back()) by_line[line].own += piece.on_path;
        }
    }
    std::vector<std::pair<Line, Times>> lines(by_line.begin(), by_line.end());
    std::ranges::stable_sort(lines, std::greater(), [](const auto& one) { return one.second.with_callees; });
    json.key("samples").array([&] {
        for (const auto& line : first_few(lines, most_sampled_lines)) {
            json.array([&] {
                json.value(files.number_of(std::string(line.first.first), line.second.with_callees));
                json.value(line.first.second);
                json.value(line.second.own);
                json.value(line.second.with_callees);
            });
        }
    });
}

IdVector<PathId, std::uint32_t> write_places(JsonWriter& json, const Trace& trace, Symbols& symbols,
                                             const Profile& profile, SourceFiles& files, std::size_t most_bytes) {
    const std::vector<PathId> shown = heaviest_paths(trace, profile, most_bytes / 3 * 2 / bytes_per_path);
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

    PathFrames frames(most_bytes / 3);
    json.key("paths").objects(shown, [&](PathId path) {
        const Measures& sum = measures[numbers[path]];
        const PathId parent = trace.paths[path].parent;
        const SourceLocation location = symbols.locate(path);
        write_names(json, trace, symbols, path, location);
        parent == none<PathId> ? json.key("parent").null() : json.key("parent").value(numbers[parent]);
        const std::optional<std::size_t> frame = frames.add(symbols.stack(path));
        frame ? json.key("frame").value(*frame) : json.key("frame").null();
        files.write_number(json.key("file"), location, sum.delay + sum.on_path);
        json.key("line").value(location.line);
        json.key("visits").value(sum.visits);
        json.key("time").value(sum.time);
        json.key("waiting").value(sum.waiting);
        json.key("delay").value(sum.delay);
        json.key("on_path").value(sum.on_path);
    });
    json.key("folded_paths").value(trace.paths.size() - shown.size());
    frames.write(json, files);
    return numbers;
}

}  // namespace analyzer::html
