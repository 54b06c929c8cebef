-- The busiest contexts as raw return addresses, innermost first. A frame that left by a tail jump has
-- none. The call itself is one byte before each, for addr2line.
SELECT id AS context, function, calls,
       (SELECT group_concat(printf('%s+0x%x', module, address), ' ')
        FROM frames
        WHERE context = top.id AND depth > 0 AND NOT inlined AND NOT tail AND address IS NOT NULL)
           AS return_addresses
FROM (SELECT id, function, calls FROM contexts ORDER BY calls DESC, id LIMIT 20) top
ORDER BY calls DESC, id;
