-- title: Small reductions in a row
-- advice: If they have the same operation and none needs another's result, put their values into one array and
--   reduce that once.

-- Each reduction of up to 1 KiB that begins within 10 us of the end of another on its communicator.
WITH sequence AS (
    SELECT rank, path, region, bytes, end - begin AS time,
           lag(region) OVER in_order AS region_before, begin - lag(end) OVER in_order AS gap
    FROM collectives JOIN call_paths USING (path)
    WINDOW in_order AS (PARTITION BY rank, thread, communicator ORDER BY begin)
)
SELECT sum(time) AS cost, group_concat(DISTINCT rank) AS rank, path,
       printf('%,d of them follow another within 10 us, and take %s each.', count(*), time_text(avg(time))) AS message
FROM sequence
WHERE region IN ('MPI_Allreduce', 'MPI_Reduce') AND region_before = region AND bytes <= 1024 AND gap < 10e-6
GROUP BY path HAVING count(*) >= 10 * count(DISTINCT rank)
