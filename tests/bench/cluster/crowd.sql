-- Beside a cluster of 3, rows for 97 more nodes, and for 100,000 running sandboxes of 1,000 tenants
-- on those. The nodes never seem lost, but are drained, so placement weighs them and passes them over.
SET synchronous_commit = off;

INSERT INTO nodes (node, folder, run, node_address, version, millicpus, memory, draining, seen)
SELECT 'crowd' || n, 'crowd' || n, 'crowd' || n, '10.77.0.' || (100 + n) || ':8444', version,
       millicpus, memory, 1, now() + interval '1 day'
FROM generate_series(0, 96) AS n, (SELECT * FROM nodes LIMIT 1) AS model;

INSERT INTO tenants (id, name, created_at, settings)
SELECT left(id, -4) || lpad(n::text, 4, '0'), 'crowd' || n, created_at, settings
FROM generate_series(0, 999) AS n, (SELECT * FROM tenants LIMIT 1) AS model;

INSERT INTO users (id, tenant_id, name, role, created_at)
SELECT left(model.id, -4) || right(tenants.id, 4), tenants.id, 'member', 'member', model.created_at
FROM tenants, (SELECT * FROM users LIMIT 1) AS model
WHERE tenants.name LIKE 'crowd%';

-- Each tenant is on every node, which makes the most rows of loads. A transaction for each, since
-- the trigger slows down when one changes the same rows again and again.
SELECT format($$
    INSERT INTO sandboxes (id, user_id, name, state, settings, created_at, node)
    SELECT left(id, -7) || %L || lpad(n::text, 3, '0'), %L, 'crowd' || n, state, settings,
           created_at, 'crowd' || n %% 97
    FROM generate_series(0, 99) AS n, (SELECT * FROM sandboxes WHERE id = %L) AS model$$,
    right(users.id, 4), users.id, (SELECT id FROM sandboxes LIMIT 1))
FROM users JOIN tenants ON tenants.id = tenant_id
WHERE tenants.name LIKE 'crowd%' \gexec

VACUUM ANALYZE;
