-- sql/sqlite/001_initial.sql says what the columns hold. By "C", text sorts as it does there.

CREATE TABLE tenants (
    id         TEXT COLLATE "C" PRIMARY KEY,
    name       TEXT COLLATE "C" NOT NULL UNIQUE,
    created_at TEXT COLLATE "C" NOT NULL
);

CREATE TABLE users (
    id         TEXT COLLATE "C" PRIMARY KEY,
    tenant_id  TEXT COLLATE "C" NOT NULL REFERENCES tenants (id),
    name       TEXT COLLATE "C" NOT NULL,
    role       TEXT COLLATE "C" NOT NULL,
    created_at TEXT COLLATE "C" NOT NULL,
    UNIQUE (tenant_id, name)
);

CREATE TABLE keys (
    id         TEXT COLLATE "C" PRIMARY KEY,
    user_id    TEXT COLLATE "C" NOT NULL REFERENCES users (id),
    name       TEXT COLLATE "C" NOT NULL,
    role       TEXT COLLATE "C" NOT NULL,
    sha256     TEXT COLLATE "C" NOT NULL UNIQUE,
    basic_file TEXT COLLATE "C" NOT NULL,
    basic_line TEXT COLLATE "C" NOT NULL,
    created_at TEXT COLLATE "C" NOT NULL,
    UNIQUE (user_id, name)
);

CREATE TABLE sandboxes (
    id         TEXT COLLATE "C" PRIMARY KEY,
    user_id    TEXT COLLATE "C" NOT NULL REFERENCES users (id),
    name       TEXT COLLATE "C" NOT NULL,
    state      TEXT COLLATE "C" NOT NULL,
    reason     TEXT COLLATE "C",
    settings   TEXT COLLATE "C" NOT NULL,
    created_at TEXT COLLATE "C" NOT NULL,
    UNIQUE (user_id, name)
);

-- What the statements use of SQLite's dialect. The planner inlines them all.

-- +column keeps SQLite from choosing that column's index.
CREATE FUNCTION unchanged(TEXT) RETURNS TEXT IMMUTABLE RETURN $1;
CREATE OPERATOR + (RIGHTARG = TEXT, FUNCTION = unchanged);

-- PostgreSQL reads no member of a document that has a NUL anywhere.
CREATE FUNCTION json_member(TEXT, TEXT) RETURNS TEXT STABLE
    RETURN replace($1, E'\\u0000', E'\\ufffd')::json ->> $2;
CREATE OPERATOR ->> (LEFTARG = TEXT, RIGHTARG = TEXT, FUNCTION = json_member);

CREATE FUNCTION max(BIGINT, BIGINT) RETURNS BIGINT IMMUTABLE RETURN greatest($1, $2);
CREATE FUNCTION min(BIGINT, BIGINT) RETURNS BIGINT IMMUTABLE RETURN least($1, $2);
