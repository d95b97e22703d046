-- title: Much time in the memory allocator
-- advice: Allocate once outside the loop and use the memory again, or try jemalloc or tcmalloc with LD_PRELOAD.

-- Samples with an allocator in their stack, by the function that called it. Those inside MPI are not the program's.
WITH allocating AS (
    SELECT stack, max(depth) + 1 AS depth FROM stacks
    WHERE replace(replace(function, '__GI_', ''), '__libc_', '')
              IN ('malloc', 'calloc', 'realloc', 'free', 'cfree', 'posix_memalign', 'aligned_alloc')
          OR function GLOB 'operator new*' OR function GLOB 'operator delete*'
    GROUP BY stack
), callers AS (
    SELECT stack, function AS caller FROM allocating JOIN stacks USING (stack, depth)
)
SELECT sum(period) AS cost, group_concat(DISTINCT rank) AS rank,
       printf('%,d samples are in allocations that %s makes or frees.', count(*), caller) AS message
FROM cpu_samples JOIN callers USING (stack)
WHERE path NOT IN (SELECT path FROM call_paths WHERE region GLOB 'MPI_*')
GROUP BY caller HAVING count(*) >= max(10, (SELECT count(*) / 50 FROM cpu_samples))
