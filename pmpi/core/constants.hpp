#pragma once

#include <otf2/OTF2_Definitions.h>

#include <string_view>
#include <utility>
#include <vector>

#include "otf2writer/definition_log.hpp"

namespace pmpi {

/// The ids of the parameters and attributes that one feed writes. A name is known by the address of its constant.
class Constants {
public:
    explicit Constants(otf2writer::DefinitionLog& log) : log_(log) {}

    std::uint32_t parameter(std::string_view name, OTF2_ParameterType type = OTF2_PARAMETER_TYPE_STRING) {
        return id_of(otf2writer::Kind::parameter, name, type);
    }
    std::uint32_t attribute(std::string_view name) {
        return id_of(otf2writer::Kind::attribute, name, OTF2_TYPE_UINT64);
    }

private:
    std::uint32_t id_of(otf2writer::Kind kind, std::string_view name, std::uint64_t type) {
        for (const auto& [text, id] : ids_) {
            if (text == name.data()) return id;
        }
        return ids_.emplace_back(name.data(), log_.intern({kind, {log_.string(name)}, {type}})).second;
    }

    otf2writer::DefinitionLog& log_;
    std::vector<std::pair<const char*, std::uint32_t>> ids_;
};

}  // namespace pmpi
