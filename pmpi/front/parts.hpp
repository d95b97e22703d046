// What the files of libmpirecord.so share.
#pragma once

namespace pmpi {

/// Loads lib/mpirecord/libmpirecord-PART.so. Null if that fails.
void* load_part(const char* part);

/// The definition that the program would have used without this library, or null.
void* find_other(const char* name);

}  // namespace pmpi
