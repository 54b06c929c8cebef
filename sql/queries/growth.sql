-- Whether new contexts keep coming as a run goes on. Record with --every.
SELECT run, round(seconds, 2) AS seconds, calls, contexts,
       contexts - lag(contexts, 1, 0) OVER (PARTITION BY run ORDER BY seconds) AS new_contexts
FROM growth
ORDER BY run, seconds;
