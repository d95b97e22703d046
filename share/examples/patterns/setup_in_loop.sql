-- title: MPI objects are made again and again
-- advice: Make the communicator, window or datatype once, before the loop, and keep it.

SELECT sum(time - waiting) AS cost, group_concat(DISTINCT rank) AS rank, path,
       printf('%s is called %,d times on a rank.', region, max(visits)) AS message
FROM profile
WHERE region IN ('MPI_Comm_dup', 'MPI_Comm_split', 'MPI_Comm_split_type', 'MPI_Comm_create', 'MPI_Cart_create',
                 'MPI_Cart_sub', 'MPI_Win_create', 'MPI_Win_allocate', 'MPI_Win_allocate_shared', 'MPI_Type_commit')
GROUP BY path HAVING max(visits) >= 20
