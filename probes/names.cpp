#include "probes/names.hpp"

#include <algorithm>
#include <cctype>
#include <utility>
#include <vector>

#include "support/symbol_name.hpp"
#include "support/text.hpp"

namespace probes {
namespace {

constexpr std::size_t nowhere = std::string_view::npos;

bool is_word_letter(char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

/// The length of "operator<<" or the like, if that is at `at`.
std::size_t operator_length(std::string_view text, std::size_t at) {
    constexpr std::string_view word = "operator";
    if (!text.substr(at).starts_with(word) || (at > 0 && is_word_letter(text[at - 1]))) return 0;
    for (const std::string_view symbol :
         {"<=>", "<<=", ">>=", "->*", "<<", ">>", "<=", ">=", "->", "()", "[]", "<", ">", ",", " "}) {
        if (text.substr(at + word.size()).starts_with(symbol)) return word.size() + symbol.size();
    }
    return 0;
}

/// Spaces and ABI tags say nothing that a user would type.
std::string plain(std::string_view text) {
    std::string result;
    for (std::size_t at = 0; at < text.size(); ++at) {
        if (text.substr(at).starts_with("[abi:")) {
            at = std::min(text.find(']', at), text.size());
        } else if (text[at] != ' ') {
            result += text[at];
        }
    }
    return result;
}

bool matches_wildcards(std::string_view pattern, std::string_view text) {
    std::size_t at = 0, star = nowhere, resume = 0;
    for (std::size_t next = 0; next < text.size();) {
        if (at < pattern.size() && pattern[at] == '*') {
            star = at++;
            resume = next;
        } else if (at < pattern.size() && (pattern[at] == '?' || pattern[at] == text[next])) {
            ++at, ++next;
        } else if (star != nowhere) {
            at = star + 1;
            next = ++resume;
        } else {
            return false;
        }
    }
    return pattern.find_first_not_of('*', at) == nowhere;
}

/// The name, and each shorter one without a leading scope.
void add_with_fewer_scopes(std::string_view name, std::vector<std::string>& forms) {
    forms.push_back(plain(name));
    each_outer_letter(name, [&](std::size_t at) {
        if (name.substr(at).starts_with("::")) forms.push_back(plain(name.substr(at + 2)));
    });
}

std::string without_template_arguments(std::string_view name) {
    std::string result;
    int depth = 0;
    for (std::size_t at = 0; at < name.size(); ++at) {
        if (const std::size_t length = operator_length(name, at)) {
            if (depth == 0) result += name.substr(at, length);
            at += length - 1;
        } else if (name[at] == '<' || name[at] == '>') {
            depth += name[at] == '<' ? 1 : -1;
        } else if (depth == 0) {
            result += name[at];
        }
    }
    return result;
}

}  // namespace

void each_outer_letter(std::string_view text, const std::function<void(std::size_t)>& visit) {
    int depth = 0;
    for (std::size_t at = 0; at < text.size(); ++at) {
        if (const std::size_t length = operator_length(text, at)) {
            at += length - 1;
        } else if (std::string_view("(<[{").find(text[at]) != nowhere) {
            ++depth;
        } else if (std::string_view(")>]}").find(text[at]) != nowhere) {
            depth = std::max(depth - 1, 0);
        } else if (depth == 0) {
            visit(at);
        }
    }
}

FunctionName::FunctionName(const std::string& full_symbol)
    : symbol(full_symbol.substr(0, full_symbol.find_first_of(".@", 1))) {
    const std::string whole = support::demangled(symbol);
    name = symbol == whole ? symbol : support::without_parameters(whole);
    parameters = whole.substr(name.size());
    // Only a template's symbol has its result.
    std::size_t start = 0;
    if (name.ends_with('>')) {
        each_outer_letter(name, [&](std::size_t at) {
            if (name[at] == ' ' && name[at + 1] != '<' && name.rfind("operator", at) == nowhere) start = at + 1;
        });
    }
    name.erase(0, start);
}

Match match(std::string_view pattern, const FunctionName& function) {
    const std::string wanted = plain(pattern.starts_with("::") ? pattern.substr(2) : pattern);
    const std::string parameters = plain(function.parameters);
    if (wanted == function.symbol || wanted == plain(function.name) || wanted == plain(function.name) + parameters ||
        (!parameters.empty() && wanted == plain(support::demangled(function.symbol)))) {
        return Match::exact;
    }

    Match best = Match::none;
    const auto compare = [&](const std::string& typed, const std::string& form) {
        best = std::max(best, typed == form                    ? Match::short_form
                              : matches_wildcards(typed, form) ? Match::wildcard
                                                               : Match::none);
    };
    std::vector<std::string> forms;
    add_with_fewer_scopes(function.name, forms);
    add_with_fewer_scopes(without_template_arguments(function.name), forms);
    const bool with_parameters = !parameters.empty() && wanted.find('(') != nowhere;
    for (const std::string& form : forms) {
        compare(wanted, form);
        if (!with_parameters) continue;
        compare(wanted, form + parameters);
        compare(wanted, form + parameters.substr(0, parameters.rfind(')') + 1));
    }
    forms.clear();
    if (const std::string fortran = support::fortran_name(function.symbol); !fortran.empty()) {
        add_with_fewer_scopes(support::lower_case(fortran), forms);
    }
    for (const std::string& form : forms) compare(support::lower_case(wanted), form);
    return best;
}

std::string required_part(std::string_view pattern) {
    // A mangled name has abbreviations for operators, built-in types and parts of std.
    if (pattern.find("operator") != nowhere || pattern.find("std::") != nowhere) return {};
    std::string word, last;
    std::size_t previous = 0;
    const bool has_scope = pattern.find("::") != nowhere;
    each_outer_letter(pattern.substr(0, pattern.find('(')), [&](std::size_t at) {
        if (std::exchange(previous, at) + 1 != at || !is_word_letter(pattern[at])) word.clear();
        if (is_word_letter(pattern[at])) word += pattern[at];
        if (pattern[at] == ' ' || (has_scope && pattern[at] == ':')) last.clear();
        if (word.size() > last.size()) last = word;
    });
    return support::lower_case(last);
}

}  // namespace probes
