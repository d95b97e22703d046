-- title: A barrier just before a collective
-- advice: Remove the barrier, unless it orders file or one-sided operations. The collective needs none.

-- This one is about a sequence: lead() looks at the call that follows on the same thread.
-- Only the barrier's time without waiting counts, since the ranks may wait in the collective instead.
WITH sequence AS (
    SELECT rank, path, name, time,
           lead(name) OVER thread_order AS next_name, lead(begin) OVER thread_order - end AS gap
    FROM calls WINDOW thread_order AS (PARTITION BY rank, thread ORDER BY begin, end)
), working AS (
    SELECT path, 1 - sum(waiting) / sum(time) AS share FROM profile WHERE region = 'MPI_Barrier' GROUP BY path
)
SELECT sum(time) * share AS cost, group_concat(DISTINCT rank) AS rank, path,
       printf('%,d barriers are followed by %s within 100 us.', count(*), next_name) AS message
FROM sequence JOIN working USING (path)
WHERE gap < 100e-6 AND (next_name GLOB 'MPI_All[rgt]*' OR next_name GLOB 'MPI_Gather*' OR next_name GLOB 'MPI_Scatter*'
                        OR next_name IN ('MPI_Barrier', 'MPI_Bcast', 'MPI_Reduce', 'MPI_Reduce_scatter'))
GROUP BY path, next_name HAVING count(*) >= 10 * count(DISTINCT rank)
