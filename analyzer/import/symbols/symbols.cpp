#include "analyzer/import/symbols/symbols.hpp"

#include <fmt/core.h>

#include "otf2writer/names.hpp"

namespace analyzer {
namespace {

constexpr AnomalyKind missing_module{"missing_module", Severity::note,
                                     "Code has no names here, because its file cannot be read:"};
constexpr AnomalyKind rebuilt_module{"rebuilt_module", Severity::note,
                                     "Code has no names, because its file has changed since the run:"};

std::string base_name(const std::string& path) {
    return path.substr(path.rfind('/') + 1);
}

}  // namespace

std::string SourceLocation::brief() const {
    if (!file.empty()) return line > 0 ? fmt::format("{}:{}", base_name(file), line) : base_name(file);
    return module.empty() ? "" : fmt::format("{}+{:#x}", base_name(module), address);
}

std::string SourceLocation::module_name() const {
    return base_name(module);
}

std::string SourceLocation::name() const {
    return !function.empty() ? function : module.starts_with('[') ? module : "[" + module_name() + "]";
}

Symbols::Symbols(const Trace& trace, Modules modules) : trace_(trace), modules_(std::move(modules)) {}

Module* Symbols::module_of(StringId address, SourceLocation& location) {
    const auto parsed = otf2writer::names::CodeAddress::parse(trace_.definitions.strings[address]);
    if (!parsed) return nullptr;
    location.module = parsed->module;
    location.address = parsed->address;
    return &modules_.use(parsed->module, parsed->build_id);
}

const SourceLocation& Symbols::locate(StringId address) {
    const auto [place, is_new] = locations_.try_emplace(address);
    SourceLocation& location = place->second;
    if (Module* module = is_new ? module_of(address, location) : nullptr) {
        Module::Line line = module->line(location.address);
        location.function = module->function(location.address);
        location.file = std::move(line.file);
        location.line = line.number;
    }
    return location;
}

const std::string& Symbols::function_at(StringId address) {
    const auto [place, is_new] = functions_.try_emplace(address);
    std::string& name = place->second;
    if (!is_new) return name;
    SourceLocation location;
    Module* module = module_of(address, location);
    location.function = module ? module->function(location.address) : trace_.definitions.strings[address];
    return name = location.name();
}

SourceLocation Symbols::locate(PathId path) {
    if (const SourceLocation* site = site_of(trace_.paths[path])) return *site;
    // Without a call site, the function that makes the call is the nearest place.
    while (trace_.region_of(path).has_call_site()) path = trace_.paths[path].parent;
    const Region& region = trace_.region_of(path);
    if (region.address != none<StringId>) return locate(region.address);
    return {region.name, region.line > 0 ? region.file : "", region.line, "", 0};
}

namespace {

/// The compilers of CUDA and HIP put stubs between a launch and the program, which an instrumented one has as regions.
PathId caller_of(const Trace& trace, const CallPath& call) {
    const auto is_stub = [&](PathId path) {
        const std::string& name = trace.region_of(path).name;
        return name.find("__device_stub_") != std::string::npos || name.find("cudaLaunch") != std::string::npos;
    };
    PathId caller = call.parent;
    while (is_stub(caller) && trace.paths[caller].parent != none<PathId>) caller = trace.paths[caller].parent;
    return caller;
}

}  // namespace

std::string Symbols::call_site(PathId path, bool exact) {
    const CallPath& place = trace_.paths[path];
    const Region& call = trace_.definitions.regions[place.leads_to == none<RegionId> ? place.region : place.leads_to];
    if (!call.has_call_site()) return {};
    const SourceLocation* site = site_of(place);
    if (!site) {
        const Region& caller = trace_.region_of(caller_of(trace_, place));
        return caller.kind == RegionKind::artificial ? call.name : call.name + " in " + caller.name;
    }
    const std::string brief = site->file.empty() && !site->function.empty() && !exact ? "" : site->brief();
    return call.name + (brief.empty() ? "" : " at " + brief) + (site->function.empty() ? "" : " in " + site->function);
}

std::string Symbols::describe(PathId path) {
    if (std::string call = call_site(path); !call.empty()) {
        if (const std::string& caller = telling_caller(path); !caller.empty()) call += ", called from " + caller;
        return trace_.paths[path].leads_to == none<RegionId> ? call : "code before " + call;
    }
    if (const RegionId next = trace_.paths[path].leads_to; next != none<RegionId>) {
        const Region& around = trace_.region_of(path);
        return "code before " + trace_.definitions.regions[next].name +
               (around.kind == RegionKind::function ? " in " + around.name : "");
    }
    const std::string brief = locate(path).brief();
    const std::string& name = trace_.region_of(path).name;
    // The names of OpenMP regions hold their place already.
    return name.find(brief) == std::string::npos ? name + " (" + brief + ")" : name;
}

void Symbols::name_regions(Definitions& definitions) {
    for (Region& region : definitions.regions) {
        if (region.kind == RegionKind::openmp && region.address != none<StringId>) {
            const std::size_t place = region.name.rfind(otf2writer::names::construct_place);
            if (place != std::string::npos)
                region.name.replace(place + otf2writer::names::construct_place.size(), std::string::npos,
                                    locate(region.address).brief());
            continue;
        }
        if (region.file == otf2writer::names::source_file::probe) continue;  // it has the name that the user gave
        SourceLocation location;
        Module* module = region.address == none<StringId> ? nullptr : module_of(region.address, location);
        const std::string name = module ? module->function(location.address) : "";
        if (!name.empty()) region.name = name;
    }
}

std::set<std::string> Symbols::source_files() const {
    std::set<std::string> files;
    for (const Region& region : trace_.definitions.regions) files.insert(region.file);
    for (const auto& [address, location] : locations_) files.insert(location.file);
    for (const auto& [context, frame] : named_frames_) files.insert(frame.file);
    for (const auto& [address, frames] : frames_) {
        for (const SourceLocation& frame : frames) files.insert(frame.file);
    }
    return files;
}

void Symbols::report_problems(Anomalies& anomalies) const {
    for (const auto& [key, module] : modules_.all()) {
        if (module.state() == Module::State::usable || !key.first.starts_with('/')) continue;
        anomalies.add(module.state() == Module::State::rebuilt ? rebuilt_module : missing_module, 1, key.first);
    }
}

}  // namespace analyzer
