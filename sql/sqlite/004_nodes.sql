-- A single machine leaves these as they are. They let both stores run the same statements.
ALTER TABLE sandboxes ADD COLUMN node TEXT NOT NULL DEFAULT '';
ALTER TABLE sandboxes ADD COLUMN starting INTEGER NOT NULL DEFAULT 0;
ALTER TABLE snapshots ADD COLUMN node TEXT NOT NULL DEFAULT '';
