#include "support/plugin_file.hpp"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <memory>
#include <stdexcept>

#include "support/elf_view.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace support {
namespace {

constexpr std::string_view suffix = ".so";

std::string escaped(std::string_view text) {
    std::string result;
    for (const char letter : text) {
        if (letter == ',' || letter == ':' || letter == '\\') result += '\\';
        result += letter;
    }
    return result;
}

/// The items between commas, each as its parts between colons.
std::vector<std::vector<std::string>> split(std::string_view text) {
    std::vector<std::vector<std::string>> items(1, std::vector<std::string>(1));
    for (std::size_t at = 0; at < text.size(); ++at) {
        if (text[at] == '\\' && at + 1 < text.size()) {
            items.back().back() += text[++at];
        } else if (text.substr(at).starts_with("::")) {  // of a C++ name
            items.back().back() += text.substr(at++, 2);
        } else if (text[at] == ',') {
            items.emplace_back(1);
        } else if (text[at] == ':') {
            items.back().emplace_back();
        } else {
            items.back().back() += text[at];
        }
    }
    return items;
}

std::string joined(const std::set<std::string>& words) {
    std::string text;
    for (const std::string& word : words) text += (text.empty() ? "" : ", ") + word;
    return text;
}

std::string shipped_path(const std::string& name, const std::string& folder) {
    std::set<std::string> names;
    const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder.c_str()), closedir);
    while (const dirent* entry = listing ? readdir(listing.get()) : nullptr) {
        const std::string_view file = entry->d_name;
        if (file.ends_with(suffix)) names.emplace(file.substr(0, file.size() - suffix.size()));
    }
    std::string wanted = lower_case(name);
    for (char& letter : wanted) letter = letter == '_' ? '-' : letter;
    if (names.contains(wanted)) return folder + "/" + wanted + std::string(suffix);
    throw std::runtime_error("none of that name is shipped (there are: " + (names.empty() ? "none" : joined(names)) +
                             "). Name your own by its file, such as ./" + name + std::string(suffix));
}

/// The loader maps segments without looking at the file's size, and the process would die of SIGBUS. It would also
/// wait for ever on a pipe.
void check_file(const std::string& path) {
    const Descriptor file = open_file(path, O_RDONLY | O_NONBLOCK);
    struct stat status {};
    if (fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) throw std::runtime_error(path + " is not a file");
    const Mapping contents = map_file(file.get());
    const ElfView elf(contents.bytes());
    if (elf.header() == nullptr)
        throw std::runtime_error(path + " is not a shared object. Build it with -shared -fPIC");
    const auto segments = elf.segments();
    const auto is_cut = [&](const Elf64_Phdr& segment) {
        return segment.p_offset + segment.p_filesz > contents.size();
    };
    if (segments.size() < elf.header()->e_phnum || std::any_of(segments.begin(), segments.end(), is_cut))
        throw std::runtime_error(path + " is cut short. Build or copy it again");
}

}  // namespace

bool PluginRequest::is_shipped() const {
    return file.find('/') == std::string::npos && !file.ends_with(suffix);
}

std::string PluginRequest::name() const {
    const std::string last = base_name(file);
    return last.ends_with(suffix) ? last.substr(0, last.size() - suffix.size()) : last;
}

std::string PluginRequest::text() const {
    std::string result = escaped(file);
    for (const auto& [key, value] : arguments) result += ":" + escaped(key) + "=" + escaped(value);
    return result;
}

std::vector<PluginRequest> parse_plugins(std::string_view text) {
    std::vector<PluginRequest> requests;
    for (const std::vector<std::string>& parts : split(text)) {
        PluginRequest request{std::string(trim(parts[0])), {}};
        // People also write "memory,every=1s".
        const bool goes_on = !requests.empty() && request.is_shipped() && request.file.find('=') != std::string::npos;
        if (request.file.empty() && parts.size() == 1) continue;
        if (!goes_on) requests.push_back(std::move(request));
        for (std::size_t index = goes_on ? 0 : 1; index < parts.size(); ++index) {
            const std::string_view part = trim(parts[index]);
            const std::size_t equals = std::min(part.find('='), part.size());
            if (part.empty()) continue;
            requests.back().arguments.emplace_back(trim(part.substr(0, equals)),
                                                   trim(part.substr(std::min(equals + 1, part.size()))));
        }
    }
    return requests;
}

void* open_plugin(const PluginRequest& request, const std::string& folder, const std::string& program,
                  std::uint32_t version) {
    const std::string path = request.is_shipped()                          ? shipped_path(request.file, folder)
                             : request.file.find('/') == std::string::npos ? "./" + request.file
                                                                           : request.file;
    check_file(path);
    // With lazy binding, a missing symbol would end the process at its first use.
    void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (library == nullptr) throw std::runtime_error(dlerror());

    const auto* built_for = static_cast<const std::uint32_t*>(dlsym(library, (program + "_plugin_version").c_str()));
    void* start = dlsym(library, (program + "_plugin_start").c_str());
    dlerror();
    if (built_for != nullptr && (*built_for == 0 || *built_for > version)) {
        throw std::runtime_error("it was built for version " + std::to_string(*built_for) +
                                 " of the plugin interface, and this " + program + " has version " +
                                 std::to_string(version) + ". Build it again with this installation's headers");
    }
    if (built_for == nullptr || start == nullptr) {
        throw std::runtime_error(path + " does not export " + program +
                                 (start == nullptr ? "_plugin_start" : "_plugin_version") + ", so it is no plugin of " +
                                 program + ". See <" + program + "/plugin.h>");
    }
    return start;
}

const char* PluginArguments::text(std::string_view key) {
    const std::string wanted = *asked_.insert(lower_case(key)).first;
    const char* last = nullptr;
    for (const auto& [name, value] : request_.arguments) {
        if (lower_case(name) == wanted) last = value.c_str();
    }
    return last;
}

std::optional<std::uint64_t> PluginArguments::time(std::string_view key) {
    const char* value = text(key);
    if (value == nullptr) return std::nullopt;
    if (const auto parsed = parse_duration(value)) return *parsed;
    reject(key, value, "a time such as 20ms");
    return std::nullopt;
}

std::optional<std::uint64_t> PluginArguments::size(std::string_view key) {
    const char* value = text(key);
    if (value == nullptr) return std::nullopt;
    if (const auto parsed = parse_size(value)) return parsed;
    reject(key, value, "a number such as 100 or 2G");
    return std::nullopt;
}

void PluginArguments::reject(std::string_view key, std::string_view value, std::string_view wanted) {
    rejected_.insert("the argument " + std::string(key) + " of the plugin " + request_.name() + " is '" +
                     std::string(value) + "' and must be " + std::string(wanted) + ". The default is used.");
}

std::vector<std::string> PluginArguments::problems() const {
    std::vector<std::string> sentences(rejected_.begin(), rejected_.end());
    for (const auto& [key, value] : request_.arguments) {
        if (asked_.contains(lower_case(key))) continue;
        sentences.push_back("the plugin " + request_.name() + " ignores the argument '" + key + "'. It takes " +
                            (asked_.empty() ? "none" : joined(asked_)) + ".");
    }
    return sentences;
}

}  // namespace support
