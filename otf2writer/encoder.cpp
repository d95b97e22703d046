#include "otf2writer/encoder.hpp"

#include <otf2/OTF2_GeneralDefinitions.h>

namespace otf2writer {

void Encoder::attributes(std::span<const Attribute> list) {
    std::uint8_t* const start = cursor;
    std::uint8_t* at = put(start + 2, static_cast<std::uint32_t>(list.size()));
    for (const Attribute& attribute : list) {
        at = put(put(at, attribute.id), attribute.type);
        switch (attribute.type) {
        case OTF2_TYPE_UINT8: at = put(at, static_cast<std::uint8_t>(attribute.value)); break;
        case OTF2_TYPE_UINT64: at = put(at, attribute.value); break;
        case OTF2_TYPE_INT64: at = put(at, static_cast<std::int64_t>(attribute.value)); break;
        default: at = put(at, static_cast<std::uint32_t>(attribute.value));  // UINT32, or a definition's id
        }
    }
    start[0] = attribute_list_code;
    start[1] = at - start - 2;
    cursor = at;
}

}  // namespace otf2writer
