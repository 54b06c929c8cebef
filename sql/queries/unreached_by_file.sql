-- For each source file, how many of its functions were never entered. Those with inlined copies may
-- have run all the same.
SELECT file, count(*) AS unreached, sum(inlined) AS with_inlined_copies
FROM (SELECT file, max(inlined) AS inlined FROM unreached
      WHERE file IS NOT NULL GROUP BY file, line, function)
GROUP BY file
ORDER BY unreached DESC, file;
