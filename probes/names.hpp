// The ways in which a user may name a function.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace probes {

struct FunctionName {
    std::string symbol;      // without what the compiler adds to its copies
    std::string name;        // demangled, without result and parameters
    std::string parameters;  // "(int) const"; empty outside C++

    explicit FunctionName(const std::string& full_symbol);
};

/// From the worst to the best.
enum class Match : std::uint8_t { none, wildcard, short_form, exact };

/// The short forms leave out namespaces and template arguments, or are the name in a Fortran source. Spaces do not
/// count. `*` and `?` are wildcards.
Match match(std::string_view pattern, const FunctionName& function);

/// A part of the pattern that every matching symbol has, in lower case. It spares most symbols the demangling.
std::string required_part(std::string_view pattern);

/// Visits the positions in a C++ name that lie outside all brackets and are not the symbol of an operator.
void each_outer_letter(std::string_view text, const std::function<void(std::size_t)>& visit);

}  // namespace probes
