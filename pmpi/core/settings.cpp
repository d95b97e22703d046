#include "pmpi/core/settings.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "pmpi/base/start_notice.hpp"
#include "probes/plan.hpp"
#include "support/text.hpp"

namespace pmpi {
namespace {

constexpr std::string_view variable_prefix = "mpirecord_";

constexpr std::array all_options{
    Option{"output", "DIR", "where the trace goes (also -o); default: program, job and time"},
    Option{"kernel", "CLASSES", "kernel events: sched,faults,samples (the default), more from --check, all or none"},
    Option{"papi", "EVENTS", "PAPI counters to read at every call and region"},
    Option{"probe", "FUNCTIONS", "functions to count and time: names, wildcards or FILE:LINE; @count only counts"},
    Option{"probe-limit", "RATE", "traps a second in a thread past which a probe is removed, or off; default 25000"},
    Option{"mpit", "VARIABLES", "MPI_T performance variables to sample, with wildcards; or all, or list"},
    Option{"openmp", "", "record OpenMP regions, barriers and locks"},
    Option{"libomp", "FILE", "the LLVM runtime on which --openmp runs programs built with GCC"},
    Option{"plugin", "PLUGINS", "shared objects that extend the recorder"},
    Option{"exclude", "CALLS", "functions (wildcards allowed) or classes of MPI calls to leave out"},
    Option{"include", "CALLS", "those to record all the same, such as MPI_Wtime or the class local"},
    Option{"sample-period", "TIME", "CPU time between samples; default 4ms"},
    Option{"kernel-buffer", "SIZE", "each thread's ring for kernel events, such as 1M"},
    Option{"watch-interval", "TIME", "how often a rank publishes for mpianalyze watch, or off; default 750ms"},
    Option{"handshake", "WAY", "how ranks learn that all are recorded: auto (the default), directory or off"},
    Option{"daemon", "SOCKET", "where mpirecordd listens, if not in its usual place"},
};

bool matches(const std::string& item, std::string_view name, std::string_view call_class) {
    if (!call_class.empty() && (item == call_class || item == "all")) return true;
    const std::string lower = support::lower_case(name);
    if (fnmatch(item.c_str(), lower.c_str(), 0) == 0) return true;
    // MPI_ may be left off an MPI function, and the parameters off a C++ one.
    const std::string shorter = call_class.empty() ? lower.substr(0, lower.find('(')) : lower.substr(4);
    return fnmatch(item.c_str(), shorter.c_str(), 0) == 0;
}

void apply(Settings& settings, const Option& option, std::string_view value) {
    const auto reject = [&](std::string_view wanted) {
        settings.problems.push_back(option.variable() + " (--" + std::string(option.name) + ") is '" +
                                    std::string(value) + "' and must be " + std::string(wanted) +
                                    ". The default is used.");
    };
    if (option.name == "output") {
        settings.output = value;
    } else if (option.name == "kernel") {
        settings.kernel.classes = kernelbridge::Classes::parse(value, settings.problems);
    } else if (option.name == "daemon") {
        settings.kernel.daemon_socket = value;
    } else if (option.name == "papi") {
        settings.papi = value;
    } else if (option.name == "probe") {
        settings.probe = value;
    } else if (option.name == "probe-limit") {
        const std::uint64_t rate = probes::number_of(value);
        if (rate == 0 && support::parse_switch(value) != false) return reject("a whole number, or off");
        settings.probe_limit = rate;
    } else if (option.name == "mpit") {
        settings.mpit = value;
    } else if (option.name == "plugin") {
        settings.plugin = value;
    } else if (option.name == "libomp") {
        settings.libomp = value;
    } else if (option.name == "openmp") {
        const auto on = support::parse_switch(value);
        if (!on) return reject("yes or no");
        settings.openmp = *on;
    } else if (option.name == "handshake") {
        const std::string way = support::lower_case(value);
        if (way == "directory") {
            settings.handshake = Settings::Handshake::directory;
        } else if (support::parse_switch(way) == false) {
            settings.handshake = Settings::Handshake::off;
        } else if (way != "auto" && support::parse_switch(way) != true) {
            reject("auto, directory or off");
        }
    } else if (option.name == "exclude") {
        settings.filter.excluded = support::split_list(support::lower_case(value));
    } else if (option.name == "include") {
        settings.filter.included = support::split_list(support::lower_case(value));
    } else if (option.name == "sample-period") {
        const auto period = support::parse_duration(value);
        if (!period || *period < kernelbridge::shortest_sample_period) return reject("a time of 20us or more");
        settings.kernel.sample_period = *period;
    } else if (option.name == "watch-interval") {
        const auto interval = support::parse_switch(value) == false ? 0 : support::parse_duration(value);
        if (!interval || *interval < 0) return reject("a time, such as 5s, or off");
        settings.watch_interval = *interval;
    } else if (option.name == "kernel-buffer") {
        const auto size = support::parse_size(value);
        if (!size || *size < (4 << 10)) return reject("a size of 4K or more");
        settings.kernel.ring_size = *size;
    }
}

std::string unknown_variable(std::string_view name) {
    std::vector<std::string> known;
    known.reserve(all_options.size());
    for (const Option& option : all_options) known.push_back(option.variable());
    const std::vector<std::string_view> views(known.begin(), known.end());
    return std::string(name) + " is not a setting, and is ignored." +
           support::suggestion(name, views, " The nearest is ", ".");
}

}  // namespace

std::string Option::variable() const {
    std::string text = std::string(variable_prefix) + std::string(name);
    for (char& letter : text) letter = letter == '-' || letter == '_' ? '_' : letter - 'a' + 'A';
    return text;
}

std::span<const Option> options() {
    return all_options;
}

bool Filter::records(std::string_view name, std::string_view call_class) const {
    const auto any_in = [&](const std::vector<std::string>& items) {
        return std::any_of(items.begin(), items.end(),
                           [&](const auto& item) { return matches(item, name, call_class); });
    };
    return any_in(included) || (call_class != "local" && !any_in(excluded));
}

Settings Settings::from_environment(const char* const* environment) {
    Settings settings;
    for (; environment != nullptr && *environment != nullptr; ++environment) {
        const std::string_view entry = *environment;
        const std::string_view name = entry.substr(0, entry.find('='));
        const std::string lower = support::lower_case(name);
        if (!lower.starts_with(variable_prefix) || name == entry || name == start_notice_variable) continue;
        const std::string_view value = support::trim(entry.substr(name.size() + 1));
        const auto* option = std::find_if(all_options.begin(), all_options.end(), [&](const Option& candidate) {
            return support::lower_case(candidate.variable()) == lower;
        });
        if (option == all_options.end()) {
            settings.problems.push_back(unknown_variable(name));
        } else if (!value.empty()) {
            apply(settings, *option, value);
        }
    }
    return settings;
}

std::vector<std::string> check_filter(const Filter& filter, std::span<const std::string_view> mpi_functions) {
    std::vector<std::string> problems;
    const auto check = [&](const std::string& item) {
        const bool names_call = item.starts_with("mpi_");
        const std::string_view closest = support::nearest(item, names_call ? mpi_functions : call_classes);
        // Any other word may be a function of the program.
        const bool near_class = closest.starts_with(item.substr(0, 3)) && item.size() <= closest.size() + 1;
        if (item == closest || (!names_call && !near_class)) return;
        if (std::any_of(mpi_functions.begin(), mpi_functions.end(),
                        [&](auto name) { return matches(item, name, "-"); })) {
            return;
        }
        problems.push_back("'" + item + "' in the filter is no MPI function or class of calls." +
                           (closest.empty() ? "" : " The nearest is " + std::string(closest) + "."));
    };
    std::for_each(filter.excluded.begin(), filter.excluded.end(), check);
    std::for_each(filter.included.begin(), filter.included.end(), check);
    return problems;
}

}  // namespace pmpi
