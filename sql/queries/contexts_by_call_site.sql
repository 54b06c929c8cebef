-- The call sites that are reached in the most ways. A site that calls through a pointer has a row
-- for each function that it called.
SELECT caller.function AS caller, printf('%s+0x%x', caller.module, c.return_address) AS site,
       c.call_file AS file, c.call_line AS line, c.function AS callee, top.contexts, top.calls
FROM (SELECT min(id) AS example, count(*) AS contexts, sum(calls) AS calls
      FROM context
      WHERE site IS NOT NULL
      GROUP BY site, function
      ORDER BY contexts DESC, calls DESC, example
      LIMIT 20) top
JOIN contexts c ON c.id = top.example
JOIN contexts caller ON caller.id = c.parent
ORDER BY top.contexts DESC, top.calls DESC, top.example;
