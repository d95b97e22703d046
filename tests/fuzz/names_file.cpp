// Any bytes as a file of kept names, as the numbers and text of its records, and as an unwind table.
#include "naming/names_file.hpp"

#include <cstdlib>
#include <cstring>
#include <vector>

#include "naming/unwind_table.hpp"
#include "otf2writer/definitions.hpp"
#include "otf2writer/kept_names.hpp"

namespace {

/// What was read is written and read again, and must be the same.
void read_all(const std::string& bytes) {
    const naming::KeptNames names = naming::KeptNames::parse(bytes);
    if (names.valid_bytes > bytes.size()) std::abort();
    for (const auto& [key, module] : names.modules) {
        std::vector<naming::NamedAddress> found;
        for (std::uint64_t address = 0; address <= UINT8_MAX; ++address) {
            if (auto named = module.find(address)) found.push_back(*named);
        }
        const auto again =
            naming::KeptNames::parse(std::string(otf2writer::names_heading) + addresses_record(key, found));
        for (const naming::NamedAddress& named : found) {
            if (named.frames.empty() || again.modules.at(key).find(named.address) != named) std::abort();
        }
    }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
    std::string file(otf2writer::names_heading);
    read_all(file + std::string(data, size));

    // With right checksums. A record is a count of numbers, a length of text, and then both.
    for (std::string_view rest(data, size); rest.size() >= 2;) {
        const auto take = [&](std::size_t count) {
            const std::string_view front = rest.substr(0, count);
            rest.remove_prefix(front.size());
            return front;
        };
        const std::string_view sizes = take(2);
        otf2writer::Definition record;
        for (const unsigned char byte : take(static_cast<unsigned char>(sizes[0])))
            record.numbers.push_back(byte == UINT8_MAX ? UINT64_MAX : byte);
        record.text = take(static_cast<unsigned char>(sizes[1]));
        serialize(record, file);
    }
    read_all(file);

    std::vector<char> image(data, data + size);
    if (size >= sizeof(Elf64_Ehdr)) std::memcpy(image.data(), ELFMAG "\2", SELFMAG + 1);
    if (naming::unwind_entry_start(support::ElfView(std::as_bytes(std::span(image))), size) > size) std::abort();
    return 0;
}
