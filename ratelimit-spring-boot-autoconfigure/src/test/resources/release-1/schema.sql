-- Copied from dev/ratelimit/postgres/schema.sql of commit 442aa31, which made the tables that postgres.txt was read from.
-- The tables of dev.ratelimit:ratelimit-postgres, in format 1.

-- One row for each caller and limit. The spare room lets a row be rewritten within its page.
CREATE TABLE IF NOT EXISTS ratelimit_buckets (
    id text COLLATE "C" PRIMARY KEY,
    state bytea NOT NULL,
    keep_until_seconds bigint NOT NULL
) WITH (fillfactor = 70);

CREATE INDEX IF NOT EXISTS ratelimit_buckets_keep_until ON ratelimit_buckets (keep_until_seconds);

CREATE TABLE IF NOT EXISTS ratelimit_nodes (
    namespace text NOT NULL,
    node text NOT NULL,
    alive_until_millis bigint NOT NULL,
    PRIMARY KEY (namespace, node)
) WITH (fillfactor = 50);

-- An override with no end stands until it is removed. The stamp is new with each write.
CREATE TABLE IF NOT EXISTS ratelimit_overrides (
    namespace text NOT NULL,
    name text NOT NULL,
    value text NOT NULL,
    ends_at_millis bigint,
    stamp bigint NOT NULL,
    PRIMARY KEY (namespace, name)
);
