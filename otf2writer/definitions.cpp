#include "otf2writer/definitions.hpp"

#include <otf2/OTF2_Definitions.h>

#include <cstring>

#include "otf2writer/names.hpp"

namespace otf2writer {
namespace {

using Checksum = std::uint32_t;

void put_number(std::uint64_t number, std::string& bytes) {
    for (; number >= 0x80; number >>= 7) bytes += static_cast<char>(number | 0x80);
    bytes += static_cast<char>(number);
}

std::optional<std::uint64_t> take_number(std::string_view& bytes) {
    std::uint64_t number = 0;
    for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
        const auto byte = static_cast<std::uint8_t>(bytes.front());
        bytes.remove_prefix(1);
        number |= std::uint64_t{byte & 0x7fU} << shift;
        if (byte < 0x80) return number;
    }
    return std::nullopt;
}

template <class Number>
bool take_list(std::string_view& bytes, std::vector<Number>& list) {
    const auto count = take_number(bytes);
    if (!count || *count > bytes.size()) return false;
    list.reserve(*count);
    while (list.size() < *count) {
        const auto number = take_number(bytes);
        if (!number) return false;
        list.push_back(*number);
    }
    return true;
}

std::size_t numbers_needed(Kind kind) {
    switch (kind) {
    case Kind::attribute:
    case Kind::parameter:
    case Kind::property: return 1;
    case Kind::region: return 2;
    case Kind::metric:
    case Kind::team_member:
    case Kind::clock_offset: return 3;
    case Kind::rank: return 4;
    case Kind::location: return 5;
    default: return 0;
    }
}

}  // namespace

std::optional<Kind> kind_of_field(char letter) {
    switch (letter) {
    case 'S': return Kind::string;
    case 'A': return Kind::attribute;
    case 'P': return Kind::parameter;
    case 'R': return Kind::region;
    case 'M': return Kind::metric;
    case 'G': return Kind::group;
    case 'C': return Kind::communicator;
    case 'W': return Kind::window;
    case 'H': return Kind::io_handle;
    case 'X': return Kind::context;
    default: return std::nullopt;
    }
}

std::vector<Kind> reference_kinds(Kind kind) {
    switch (kind) {
    case Kind::attribute:
    case Kind::parameter:
    case Kind::file: return {Kind::string};
    case Kind::rank:
    case Kind::property: return {Kind::string, Kind::string};
    case Kind::region:
    case Kind::metric: return {Kind::string, Kind::string, Kind::string};
    case Kind::communicator: return {Kind::string, Kind::group, Kind::group, Kind::communicator};
    case Kind::team_member:
    case Kind::window: return {Kind::communicator};
    case Kind::io_handle: return {Kind::file, Kind::communicator};
    case Kind::context: return {Kind::region, Kind::context, Kind::string};
    default: return {};
    }
}

std::uint64_t checksum(const void* data, std::size_t size) {
    std::uint64_t sum = size + 1;
    for (std::size_t done = 0; done < size; done += sizeof sum) {
        std::uint64_t word = 0;
        if (size - done >= sizeof word) {
            std::memcpy(&word, static_cast<const char*>(data) + done, sizeof word);
        } else {
            std::memcpy(&word, static_cast<const char*>(data) + done, size - done);
        }
        sum = (sum ^ word) * 0x9e3779b97f4a7c15;
        sum ^= sum >> 32;
    }
    return sum;
}

void serialize(const Definition& definition, std::string& bytes) {
    std::string body(1, static_cast<char>(definition.kind));
    put_number(definition.references.size(), body);
    for (const std::uint32_t id : definition.references) put_number(id, body);
    put_number(definition.numbers.size(), body);
    for (const std::uint64_t number : definition.numbers) put_number(number, body);
    body += definition.text;

    const Checksum sum = checksum(body.data(), body.size());
    put_number(body.size(), bytes);
    bytes.append(body).append(reinterpret_cast<const char*>(&sum), sizeof sum);
}

std::optional<Definition> deserialize(std::string_view& bytes) {
    std::string_view rest = bytes;
    const auto size = take_number(rest);
    if (!size || *size == 0 || *size > rest.size() || rest.size() - *size < sizeof(Checksum)) return std::nullopt;
    std::string_view body = rest.substr(0, *size);
    Checksum stored = 0;
    std::memcpy(&stored, rest.data() + *size, sizeof stored);
    if (stored != static_cast<Checksum>(checksum(body.data(), body.size()))) return std::nullopt;
    if (static_cast<std::uint8_t>(body[0]) >= kind_count) return std::nullopt;

    Definition definition{static_cast<Kind>(body[0])};
    body.remove_prefix(1);
    if (!take_list(body, definition.references) || !take_list(body, definition.numbers) ||
        definition.references.size() != reference_kinds(definition.kind).size() ||
        definition.numbers.size() < numbers_needed(definition.kind)) {
        return std::nullopt;
    }
    definition.text = body;
    bytes = rest.substr(*size + sizeof stored);
    return definition;
}

std::vector<Definition> standard_definitions() {
    std::vector<Definition> list;
    std::uint32_t strings = 0;
    const auto string = [&](std::string_view text) {
        list.push_back({.text = std::string(text)});
        return strings++;
    };
    const auto named = [&](Kind kind, std::string_view name, std::uint64_t type) {
        const std::uint32_t id = string(name);
        list.push_back({kind, {id}, {type}});
    };
    for (const char* word : {"send", "receive", "collective"}) string(word);
    named(Kind::attribute, names::attribute::call_site, OTF2_TYPE_STRING);
    named(Kind::attribute, names::attribute::call_count, OTF2_TYPE_UINT64);
    named(Kind::attribute, names::attribute::call_time, OTF2_TYPE_UINT64);
    named(Kind::attribute, names::attribute::unfinished, OTF2_TYPE_UINT8);
    named(Kind::attribute, names::attribute::peer, OTF2_TYPE_UINT32);
    named(Kind::attribute, names::attribute::tag, OTF2_TYPE_UINT32);
    named(Kind::attribute, names::attribute::communicator, OTF2_TYPE_COMM);
    named(Kind::parameter, names::parameter::awaits, OTF2_PARAMETER_TYPE_STRING);
    named(Kind::parameter, names::parameter::probed, OTF2_PARAMETER_TYPE_STRING);
    named(Kind::attribute, names::attribute::call_stack, OTF2_TYPE_CALLING_CONTEXT);
    return list;
}

}  // namespace otf2writer
