-- How few contexts hold 50, 90 and 99 percent of the calls. Contexts with equal counts are taken
-- as one class, and of the class that crosses the mark only as many as are needed.
WITH class AS (SELECT calls, count(*) AS size FROM contexts WHERE calls > 0 GROUP BY calls),
running AS (SELECT calls, size,
                   sum(size) OVER busier - size AS contexts_before,
                   sum(size * calls) OVER busier - size * calls AS calls_before
            FROM class
            WINDOW busier AS (ORDER BY calls DESC)),
mark AS (SELECT column1 AS percent,
                (SELECT (sum(size * calls) * column1 + 99) / 100 FROM class) AS needed
         FROM (VALUES (50), (90), (99)))
SELECT percent, contexts_before + (needed - calls_before + calls - 1) / calls AS contexts,
       (SELECT sum(size) FROM class) AS of_all
FROM mark
JOIN running ON needed > calls_before AND needed <= calls_before + size * calls
ORDER BY percent;
