-- What a cluster needs. On a single machine "node" is '', and "nodes" is empty.
ALTER TABLE sandboxes ADD COLUMN node TEXT COLLATE "C" NOT NULL DEFAULT '';
ALTER TABLE sandboxes ADD COLUMN starting INTEGER NOT NULL DEFAULT 0; -- it has room for a start
ALTER TABLE sandboxes ADD COLUMN moving TEXT; -- the snapshot in which another node may take it
ALTER TABLE snapshots ADD COLUMN node TEXT COLLATE "C" NOT NULL DEFAULT '';
ALTER TABLE tenants ADD COLUMN isolation TEXT
    GENERATED ALWAYS AS (settings::json ->> 'isolationLevel') STORED;

CREATE INDEX sandboxes_by_node ON sandboxes (node);
CREATE INDEX sandboxes_unsettled ON sandboxes (node)
    WHERE state IN ('creating', 'deleting') OR starting = 1;
CREATE INDEX snapshots_by_node ON snapshots (node, state);
CREATE INDEX tenants_isolated ON tenants (id) WHERE isolation <> 'standard';

CREATE TABLE facts (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

CREATE TABLE nodes (
    node         TEXT COLLATE "C" PRIMARY KEY,
    folder       TEXT NOT NULL UNIQUE, -- the id of its state folder, which a copy has too
    run          TEXT NOT NULL,        -- of that very folder, in this boot of its machine
    node_address TEXT NOT NULL,
    version      TEXT NOT NULL,
    millicpus    BIGINT NOT NULL,
    memory       BIGINT NOT NULL,
    gvisor       INTEGER NOT NULL DEFAULT 0,
    disk_full    INTEGER NOT NULL DEFAULT 0,
    dedicated_to TEXT COLLATE "C" REFERENCES tenants (id) ON DELETE SET NULL,
    draining     INTEGER NOT NULL DEFAULT 0,
    problem      TEXT,                 -- why the last try at draining left something
    stopping     INTEGER NOT NULL DEFAULT 0,
    node_lost    INTEGER NOT NULL DEFAULT 0,
    failed       TIMESTAMPTZ,          -- when it last did not answer, or could not make a sandbox
    seen         TIMESTAMPTZ NOT NULL DEFAULT now() -- by this one clock, whatever the nodes' say
);

DROP VIEW owned_sandboxes;
CREATE VIEW owned_sandboxes AS
SELECT sandboxes.*, users.name AS user_name, users.email, users.tenant_id,
       tenants.name AS tenant_name, tenants.settings AS tenant_settings,
       nodes.node_address, nodes.node_lost
FROM sandboxes
JOIN users ON users.id = sandboxes.user_id
JOIN tenants ON tenants.id = users.tenant_id
LEFT JOIN nodes ON nodes.node = sandboxes.node;

-- Files on a node that no row places there: a copy of a snapshot, or what a sandbox has left.
CREATE TABLE holdings (
    node      TEXT COLLATE "C" NOT NULL REFERENCES nodes ON DELETE CASCADE,
    id        TEXT COLLATE "C" NOT NULL,
    tenant_id TEXT,                       -- of a sandbox
    released  INTEGER NOT NULL DEFAULT 0, -- of a snapshot, which stays while something lies on it
    PRIMARY KEY (node, id)
);

CREATE INDEX holdings_by_id ON holdings (id);

-- What each tenant's sandboxes claim of each node, and under '' what all do. With it, placing a
-- sandbox reads a row or two for each node, however many sandboxes there are.
CREATE TABLE loads (
    node      TEXT COLLATE "C" NOT NULL REFERENCES nodes ON DELETE CASCADE,
    tenant_id TEXT COLLATE "C" NOT NULL,
    sandboxes BIGINT NOT NULL,
    running   BIGINT NOT NULL,
    millicpus BIGINT NOT NULL,
    memory    BIGINT NOT NULL,
    disk      NUMERIC NOT NULL, -- of the stopped ones too
    PRIMARY KEY (node, tenant_id)
);

CREATE INDEX loads_by_tenant ON loads (tenant_id);

CREATE FUNCTION is_live(sandbox sandboxes) RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN sandbox.state NOT IN ('stopped', 'failed') OR sandbox.starting = 1;

-- The node's own row is changed first, so that all who change several lock them in one order.
CREATE FUNCTION add_load(sandbox sandboxes, sign integer) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    live bigint := sign * is_live(sandbox)::integer;
    limits json := sandbox.settings::json;
    tenant text := (SELECT tenant_id FROM users WHERE id = sandbox.user_id);
BEGIN
    INSERT INTO loads
    SELECT sandbox.node, whose, sign, live, live * round((limits ->> 'cpus')::numeric * 1000),
           live * (limits ->> 'memory')::numeric, sign * (limits ->> 'disk')::numeric
    FROM unnest(ARRAY['', tenant]) AS whose
    ON CONFLICT (node, tenant_id) DO UPDATE SET
        sandboxes = loads.sandboxes + excluded.sandboxes,
        running = loads.running + excluded.running,
        millicpus = loads.millicpus + excluded.millicpus,
        memory = loads.memory + excluded.memory,
        disk = loads.disk + excluded.disk;
END $$;

CREATE FUNCTION follow_load() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF OLD.node <> '' THEN
        PERFORM add_load(OLD, -1);
    END IF;
    IF NEW.node <> '' THEN
        PERFORM add_load(NEW, 1);
    END IF;
    DELETE FROM loads
    WHERE node = OLD.node AND sandboxes = 0
      AND tenant_id = (SELECT tenant_id FROM users WHERE id = OLD.user_id);
    RETURN NULL;
END $$;

CREATE TRIGGER load_of_rows AFTER INSERT OR DELETE ON sandboxes
FOR EACH ROW EXECUTE FUNCTION follow_load();
CREATE TRIGGER load_of_changes AFTER UPDATE ON sandboxes
FOR EACH ROW
WHEN (OLD.node <> NEW.node OR OLD.settings <> NEW.settings OR is_live(OLD) <> is_live(NEW))
EXECUTE FUNCTION follow_load();

-- When each tenant's settings, keys or secrets last changed, for nodes to catch up by. The row ''
-- is the counter. Its lock makes the numbers commit in order, as a sequence would not.
CREATE TABLE revisions (
    tenant_id TEXT COLLATE "C" PRIMARY KEY,
    revision  BIGINT NOT NULL
);

CREATE INDEX revisions_in_order ON revisions (revision);
INSERT INTO revisions SELECT '', 1 UNION ALL SELECT id, 1 FROM tenants;

CREATE FUNCTION follow_revision() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    changed jsonb := COALESCE(to_jsonb(NEW), to_jsonb(OLD));
    tenant text := CASE TG_TABLE_NAME
        WHEN 'tenants' THEN changed ->> 'id'
        WHEN 'secrets' THEN changed ->> 'tenant_id'
        ELSE (SELECT tenant_id FROM users WHERE id = changed ->> 'user_id') END;
    next bigint;
BEGIN
    UPDATE revisions SET revision = revision + 1 WHERE tenant_id = '' RETURNING revision INTO next;
    INSERT INTO revisions VALUES (tenant, next)
    ON CONFLICT (tenant_id) DO UPDATE SET revision = next;
    RETURN NULL;
END $$;

CREATE TRIGGER revision_of_tenants AFTER INSERT OR UPDATE OR DELETE ON tenants
FOR EACH ROW EXECUTE FUNCTION follow_revision();
CREATE TRIGGER revision_of_keys AFTER INSERT OR UPDATE OR DELETE ON keys
FOR EACH ROW EXECUTE FUNCTION follow_revision();
CREATE TRIGGER revision_of_secrets AFTER INSERT OR UPDATE OR DELETE ON secrets
FOR EACH ROW EXECUTE FUNCTION follow_revision();
