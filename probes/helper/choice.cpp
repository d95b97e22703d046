#include "probes/helper/choice.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "probes/names.hpp"
#include "support/text.hpp"

namespace probes {
namespace {

using Functions = std::vector<Function>;

constexpr const char* against_inlining = "compile with -fno-inline, or in C and C++ mark it __attribute__((noinline))";

/// Fragments that the compiler splits off a function. Entering one is not a call of the function.
bool is_fragment(const std::string& symbol) {
    return symbol.find(".cold") != std::string::npos || symbol.find(".part.") != std::string::npos ||
           symbol.find("._omp_fn.") != std::string::npos;
}

[[noreturn]] void refuse_inlined(const std::string& name) {
    throw std::runtime_error(name + " was inlined into its callers, so it has no code of its own. Probe a caller, or " +
                             against_inlining);
}

/// Keeps one of the names that a function has, the shortest.
void drop_aliases(Functions& functions) {
    const auto place = [](const Function& f) { return std::pair(f.binary->number(), f.symbol.range.begin); };
    std::stable_sort(functions.begin(), functions.end(), [&](const Function& a, const Function& b) {
        return std::pair(place(a), a.symbol.name.size()) < std::pair(place(b), b.symbol.name.size());
    });
    functions.erase(std::unique(functions.begin(), functions.end(),
                                [&](const Function& a, const Function& b) { return place(a) == place(b); }),
                    functions.end());
}

Match best_matches(const std::string& pattern, const Binaries& binaries, Functions& found) {
    const std::string required = required_part(pattern);
    Match best = Match::wildcard;
    for (Binary* binary : binaries) {
        for (const Binary::Symbol& symbol : binary->symbols()) {
            if (strcasestr(symbol.name.c_str(), required.c_str()) == nullptr) continue;
            const Match quality = symbol.name == pattern     ? Match::exact
                                  : is_fragment(symbol.name) ? Match::none
                                                             : match(pattern, FunctionName(symbol.name));
            if (quality > best) found.clear();
            if (quality >= best) found.push_back({binary, symbol});
            best = std::max(best, quality);
        }
    }
    return best;
}

void refuse_if_inlined(const std::string& pattern, const Binaries& binaries) {
    // The debugging information has no scope in the name of a function that is local to its file.
    const std::string unscoped = pattern.substr(0, pattern.find('(', 1));
    const std::string last = unscoped.substr(unscoped.rfind(':') + 1);
    for (Binary* binary : binaries) {
        for (const std::string& symbol : binary->inlined_functions()) {
            const FunctionName function(symbol);
            const bool is_fortran = support::lower_case(last) == symbol;
            if (match(pattern, function) > Match::wildcard || last == symbol || is_fortran)
                refuse_inlined(function.name);
        }
    }
}

[[noreturn]] void refuse_unknown(const std::string& pattern, const Binaries& own) {
    std::string sentence = "the program and its libraries have no function '" + pattern + "'.";
    std::vector<std::string> names;
    for (Binary* binary : own) {
        for (const Binary::Symbol& symbol : binary->symbols()) names.push_back(FunctionName(symbol.name).name);
    }
    const std::vector<std::string_view> views(names.begin(), names.end());
    if (own.front()->is_stripped()) {
        sentence += " The program is stripped, so only exported functions have names.";
    } else {
        sentence += support::suggestion(pattern, views, " The nearest is ", ".");
    }
    throw std::runtime_error(sentence +
                             " It may have been inlined; 'mpianalyze probe PROGRAM list' shows what is there");
}

/// Fills `found`. Returns whether the functions make one probe that is named after the pattern.
bool find_by_name(const std::string& pattern, const Binaries& binaries, Functions& found) {
    const Binaries own = users_own(binaries);
    Match quality = best_matches(pattern, own, found);
    if (found.empty()) {
        refuse_if_inlined(pattern, own);
        quality = best_matches(pattern, binaries, found);
    }
    if (found.empty()) refuse_unknown(pattern, own);
    std::erase_if(found, [](const Function& function) { return function.symbol.is_indirect; });
    if (found.empty()) {
        throw std::runtime_error(pattern + " is one of several versions that are chosen for the CPU when the program " +
                                 "starts, and they have no names. Probe a caller");
    }
    const std::string first = FunctionName(found.front().symbol.name).name;
    return quality != Match::wildcard && std::all_of(found.begin(), found.end(), [&](const Function& function) {
               return FunctionName(function.symbol.name).name == first;
           });
}

void add_functions_at(Binary& binary, const std::set<std::uint64_t>& addresses, Functions& found) {
    std::set<std::string> symbols;
    for (const Binary::Symbol& symbol : binary.symbols()) {
        const auto next = addresses.lower_bound(symbol.range.begin);
        if (next != addresses.end() && symbol.range.contains(*next)) symbols.insert(FunctionName(symbol.name).symbol);
    }
    for (const Binary::Symbol& symbol : binary.symbols()) {
        if (!is_fragment(symbol.name) && symbols.contains(symbol.name.substr(0, symbol.name.find_first_of(".@", 1))))
            found.push_back({&binary, symbol});
    }
}

void find_by_line(const SourceLine& line, const Binaries& binaries, Functions& found) {
    bool has_file = false;
    std::string inlined;
    for (const Binaries& group : {users_own(binaries), binaries}) {
        for (Binary* binary : has_file ? Binaries() : group) {
            const Binary::CodeOfLine code = binary->code_of(line);
            has_file |= code.has_file;
            if (!code.inlined.empty()) inlined = *code.inlined.begin();
            if (!code.functions.empty()) add_functions_at(*binary, code.functions, found);
        }
    }
    if (!found.empty()) return;
    if (!inlined.empty()) refuse_inlined(FunctionName(inlined).name + ", which holds that line,");
    if (has_file) throw std::runtime_error("that line is in no function that the program has");
    throw std::runtime_error("the program and its libraries have no lines of " + line.file +
                             ". Build it with -g, or give the function's name");
}

void note_inlined_copies(Choice& choice) {
    std::map<Binary*, std::vector<std::uint64_t>> addresses;
    for (const auto& [name, functions] : choice.probes) {
        for (const Function& function : functions) addresses[function.binary].push_back(function.symbol.range.begin);
    }
    std::map<Binary*, std::set<std::string>> inlined;
    for (const auto& [binary, list] : addresses) inlined[binary] = binary->inlined_functions(list);
    for (const auto& [name, functions] : choice.probes) {
        if (std::any_of(functions.begin(), functions.end(), [&](const Function& function) {
                return inlined[function.binary].contains(FunctionName(function.symbol.name).symbol);
            })) {
            choice.notes.push_back(name + " was inlined in some places, and the probe does not see those calls. " +
                                   "For all of them, " + against_inlining);
        }
    }
}

Choice find(const std::string& pattern, const Binaries& binaries) {
    Functions found;
    bool as_typed = false;
    if (const std::optional<SourceLine> line = SourceLine::parse(pattern)) {
        find_by_line(*line, binaries, found);
    } else {
        as_typed = find_by_name(pattern, binaries, found);
    }
    drop_aliases(found);
    Choice choice;
    for (const Function& function : found) {
        choice.probes[as_typed ? pattern : FunctionName(function.symbol.name).name].push_back(function);
    }
    return choice;
}

}  // namespace

Binaries users_own(const Binaries& binaries) {
    Binaries own = binaries;
    std::erase_if(own, [](const Binary* binary) {
        return binary->number() > 0 && (binary->path().starts_with("/usr/lib") || binary->path().starts_with("/lib"));
    });
    return own;
}

Choice choose(const std::string& pattern, const Binaries& binaries) {
    constexpr std::size_t most_probes = 64;
    Choice choice = find(pattern, binaries);
    if (choice.probes.size() > most_probes) {
        throw std::runtime_error("it matches " + std::to_string(choice.probes.size()) +
                                 " functions, and the limit is " + std::to_string(most_probes) +
                                 ". 'mpianalyze probe DIR list PATTERN' shows them");
    }
    note_inlined_copies(choice);
    return choice;
}

std::vector<std::string> list_functions(const std::string& pattern, const Binaries& binaries) {
    std::set<std::string> lines;
    for (const auto& [name, functions] : find(pattern, binaries).probes) {
        for (const Function& function : functions) {
            const FunctionName full(function.symbol.name);
            lines.insert(full.name + full.parameters + "  [" + support::base_name(function.binary->path()) + "]");
        }
    }
    return {lines.begin(), lines.end()};
}

}  // namespace probes
