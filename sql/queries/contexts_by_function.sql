-- The functions that are reached in the most ways.
SELECT function, module, contexts, calls
FROM functions
ORDER BY contexts DESC, calls DESC, function
LIMIT 20;
