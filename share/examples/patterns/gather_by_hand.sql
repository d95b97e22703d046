-- title: A gather written as a loop of receives
-- advice: If the data is only collected, call MPI_Gather, MPI_Gatherv or MPI_Reduce. They need not take the ranks
--   one after another.

-- One MPI_Recv takes messages from every other rank, and no other rank uses it.
WITH receivers AS (
    SELECT rank, path, count(DISTINCT peer) AS senders, count(*) AS receives, sum(end - begin) AS time
    FROM transfers WHERE kind = 'receive' GROUP BY rank, path
)
SELECT time AS cost, rank, path,
       printf('It receives %,d messages there, from all %d other ranks in turn.', receives, senders) AS message
FROM receivers JOIN call_paths USING (path)
WHERE region = 'MPI_Recv'
GROUP BY path HAVING count(*) = 1 AND senders >= 3 AND senders >= (SELECT count(*) - 1 FROM ranks)
