-- How many contexts were counted, when told apart by call site and by the names of functions alone.
SELECT (SELECT count(*) FROM contexts WHERE calls > 0) AS by_call_site,
       (SELECT count(*) FROM stacks WHERE calls > 0) AS by_function,
       (SELECT count(*) FROM functions WHERE calls > 0) AS functions,
       (SELECT sum(calls) FROM functions) AS calls;
