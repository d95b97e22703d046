// Any bytes as a module's unwind table, as one function's instructions in it, and as the code before a return address.
#include <cstdlib>

#include "../unit/pmpi/unwind_tables.hpp"
#include "pmpi/stacks/machine.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    pmpi::CopiedMemory memory(table_address, std::as_bytes(std::span(data, size)));
    const std::uint64_t address = table_address + size;
    if (const auto row = pmpi::find_unwind_row(memory, table_address, address); row && row->function > address)
        std::abort();
    if (const auto row = row_of({data, size}, size % function_size); row && row->function != function_address)
        std::abort();
    pmpi::machine::callee_before(memory, table_address + size / 2);
    return 0;
}
