-- How deep the calls are, in machine frames. The last column is the share at this depth or less.
SELECT depth, count(*) AS contexts, sum(calls) AS calls,
       round(100.0 * sum(sum(calls)) OVER (ORDER BY depth) / sum(sum(calls)) OVER (), 1) AS percent
FROM contexts
WHERE calls > 0
GROUP BY depth
ORDER BY depth;
