#include "naming/readable_name.hpp"

#include <algorithm>
#include <string_view>

#include "support/symbol_name.hpp"

namespace naming {
namespace {

/// The symbol of a function template holds its return type, which ends at the last space outside all brackets.
std::string without_return_type(const std::string& name) {
    std::size_t begin = 0;
    int depth = 0;
    for (std::size_t at = 0; at < name.size(); ++at) {
        const bool starts_word = at == begin || name[at - 1] == ':';
        const std::string_view rest = std::string_view(name).substr(at);
        if (depth == 0 && starts_word && rest.starts_with("operator")) break;
        const char letter = name[at];
        if (letter == '<' || letter == '(' || letter == '{' || letter == '[') ++depth;
        if (letter == '>' || letter == ')' || letter == '}' || letter == ']') --depth;
        if (depth < 0) return name;  // a comparison or an arrow in the type
        if (depth == 0 && letter == ' ' && !rest.starts_with(" const::")) begin = at + 1;
    }
    return name.substr(begin);
}

}  // namespace

std::string readable_name(const std::string& symbol) {
    std::size_t end = symbol.starts_with("_Z") ? symbol.find_first_of(".@") : symbol.find('@');
    for (const char* clone : {".constprop.", ".isra.", ".part.", ".cold", ".lto_priv.", ".llvm.", ".localalias"})
        end = std::min(end, symbol.find(clone));
    std::string bare = symbol.substr(0, end);
    const std::string whole = support::demangled(bare);
    if (whole == bare) {
        const std::string procedure = support::fortran_name(bare);
        return procedure.find("::") == std::string::npos ? bare : procedure;
    }
    std::string name = support::without_parameters(whole);
    for (std::size_t tag = 0; (tag = name.find("[abi:", tag)) != std::string::npos;)
        name.erase(tag, std::min(name.find(']', tag), name.size()) + 1 - tag);
    return name.ends_with('>') ? without_return_type(name) : name;
}

}  // namespace naming
