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

std::string fortran_name(std::string_view symbol) {
    const auto joined = [&](std::size_t start, std::string_view mark) {
        const std::size_t at = symbol.find(mark, start);
        if (at == std::string_view::npos) return std::string();
        return std::string(symbol.substr(start, at - start)) + "::" + std::string(symbol.substr(at + mark.size()));
    };
    if (symbol.starts_with("__")) return joined(2, "_MOD_");
    if (symbol.starts_with("_QM")) return joined(3, "P");
    if (!symbol.ends_with('_') || symbol.starts_with('_')) return {};
    symbol.remove_suffix(1);
    return symbol.find("_mp_") != std::string_view::npos ? joined(0, "_mp_") : std::string(symbol);
}

}  // namespace support
