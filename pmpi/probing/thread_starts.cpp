#include "pmpi/probing/thread_starts.hpp"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <set>
#include <span>

#include "pmpi/core/recorder.hpp"
#include "pmpi/core/thread.hpp"

namespace pmpi {
namespace {

/// From malloc, since the program may have an operator new of its own.
struct Start {
    void* (*function)(void*);
    void* argument;
};

void* start_with_location(void* data) {
    const Start start = *static_cast<Start*>(data);
    std::free(data);
    here.active = &start;
    if (Thread* thread = here.thread != nullptr ? here.thread : adopt_thread())
        guarded([&] { Recorder::get().probes().cover(*thread); });
    here.active = nullptr;
    return start.function(start.argument);
}

int create_thread(pthread_t* thread, const pthread_attr_t* attributes, void* (*function)(void*), void* argument) {
    constexpr std::size_t least_stack = 256 << 10;
    std::size_t stack = least_stack;
    if (attributes != nullptr) pthread_attr_getstacksize(attributes, &stack);
    Recorder* const recorder = Recorder::existing();
    // Threads that MPI or the recorder starts are not the program's.
    const bool wanted =
        here.active == nullptr && mode != Mode::stopped && recorder != nullptr && recorder->probes().wants_threads();
    if (wanted && stack < least_stack) {
        here.active = &stack;
        guarded([&] {
            recorder->warn("threads with a stack under 256 KiB get their probes late, so calls may be missing");
        });
        here.active = nullptr;
    }
    auto* const start = wanted && stack >= least_stack ? static_cast<Start*>(std::malloc(sizeof(Start))) : nullptr;
    if (start == nullptr) return pthread_create(thread, attributes, function, argument);
    *start = {function, argument};
    const int error = pthread_create(thread, attributes, start_with_location, start);
    if (error != 0) std::free(start);
    return error;
}

/// `sealed` is the part that the loader has made read-only, in whole pages.
void redirect(std::uintptr_t slot, std::pair<std::uintptr_t, std::uintptr_t> sealed) {
    const auto page_size = static_cast<std::uintptr_t>(getpagesize());
    auto* const page = reinterpret_cast<void*>(slot & -page_size);
    const bool is_sealed = slot >= (sealed.first & -page_size) && slot < (sealed.second & -page_size);
    if (is_sealed && mprotect(page, page_size, PROT_READ | PROT_WRITE) != 0) return;
    std::atomic_ref(*reinterpret_cast<void**>(slot)).store(reinterpret_cast<void*>(&create_thread));
    if (is_sealed) mprotect(page, page_size, PROT_READ);
}

/// The files, by their headers, that have been loaded to the end.
using Modules = std::set<const void*>;

int list_module(dl_phdr_info* module, std::size_t /*size*/, void* modules) {
    if (std::strstr(module->dlpi_name, "/libmpirecord") == nullptr)
        static_cast<Modules*>(modules)->insert(module->dlpi_phdr);
    return 0;
}

int redirect_module(dl_phdr_info* module, std::size_t /*size*/, void* modules) {
    if (!static_cast<Modules*>(modules)->contains(module->dlpi_phdr)) return 0;
    const std::uintptr_t base = module->dlpi_addr;
    const Elf64_Dyn* dynamic = nullptr;
    std::pair<std::uintptr_t, std::uintptr_t> sealed;
    for (const Elf64_Phdr& segment : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
        if (segment.p_type == PT_DYNAMIC) dynamic = reinterpret_cast<const Elf64_Dyn*>(base + segment.p_vaddr);
        if (segment.p_type == PT_GNU_RELRO) sealed = {base + segment.p_vaddr, base + segment.p_vaddr + segment.p_memsz};
    }
    std::array<std::uintptr_t, DT_NUM> values{};
    for (; dynamic != nullptr && dynamic->d_tag != DT_NULL; ++dynamic) {
        if (dynamic->d_tag < DT_NUM) values.at(dynamic->d_tag) = dynamic->d_un.d_val;
    }
    // glibc has relocated the addresses, and other C libraries have not.
    const auto address = [&](int tag) { return values.at(tag) < base ? values.at(tag) + base : values.at(tag); };
    const auto* symbols = reinterpret_cast<const Elf64_Sym*>(address(DT_SYMTAB));
    const auto* strings = reinterpret_cast<const char*>(address(DT_STRTAB));
    for (const auto& [table, size] : {std::pair(DT_JMPREL, DT_PLTRELSZ), std::pair(DT_RELA, DT_RELASZ)}) {
        for (const Elf64_Rela& relocation :
             std::span(reinterpret_cast<const Elf64_Rela*>(address(table)), values.at(size) / sizeof(Elf64_Rela))) {
            const auto type = ELF64_R_TYPE(relocation.r_info);
            if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT) continue;
            const Elf64_Sym& symbol = symbols[ELF64_R_SYM(relocation.r_info)];
            if (symbol.st_shndx != SHN_UNDEF || std::strcmp(strings + symbol.st_name, "pthread_create") != 0) continue;
            redirect(base + relocation.r_offset, sealed);
        }
    }
    return 0;
}

}  // namespace

void intercept_thread_starts() {
    Modules modules;
    const auto visit_all = [&](auto visit) {
        const std::lock_guard no_fork(Recorder::get().code().mutex());
        dl_iterate_phdr(visit, &modules);
    };
    visit_all(list_module);
    static std::atomic<std::uintptr_t> done;
    std::uintptr_t digest = 0;
    for (const void* module : modules) digest = digest * 31 + reinterpret_cast<std::uintptr_t>(module);
    if (done.exchange(digest) == digest) return;
    // This waits for a dlopen in another thread, whose file is listed before it is relocated.
    Dl_info ignored;
    dladdr(&modules, &ignored);
    visit_all(redirect_module);
}

}  // namespace pmpi
