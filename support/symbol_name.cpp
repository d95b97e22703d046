#include "support/symbol_name.hpp"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>

namespace support {

std::string demangled(const std::string& symbol) {
    const std::unique_ptr<char, decltype(&std::free)> name(
        symbol.starts_with("_Z") ? abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr) : nullptr,
        &std::free);
    return name ? name.get() : symbol;
}

std::string without_parameters(std::string_view name) {
    int depth = 0;
    for (std::size_t at = name.rfind(')'); at != std::string_view::npos && at > 0; --at) {
        depth += name[at] == ')' ? 1 : name[at] == '(' ? -1 : 0;
        if (depth == 0) return std::string(name.substr(0, at));
    }
    return std::string(name);
}

}  // namespace support
