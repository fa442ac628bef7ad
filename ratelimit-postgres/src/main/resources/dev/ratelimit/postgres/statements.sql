-- The table that billed rules need beside those of schema.sql, in format 2.

-- A copy of each statement, for people to query. An allowance of null is unlimited.
CREATE TABLE IF NOT EXISTS ratelimit_statements (
    id uuid PRIMARY KEY,
    ledger text NOT NULL,
    customer text NOT NULL,
    customer_digest text COLLATE "C" NOT NULL,
    period_start timestamptz NOT NULL,
    period_end timestamptz NOT NULL,
    plan text,
    allowance bigint,
    used bigint NOT NULL,
    credit_used bigint NOT NULL,
    overage bigint NOT NULL,
    excess bigint NOT NULL,
    adjusted bigint NOT NULL,
    credit_left bigint NOT NULL,
    days jsonb NOT NULL,
    final boolean NOT NULL
) WITH (fillfactor = 80);
CREATE INDEX IF NOT EXISTS ratelimit_statements_customer ON ratelimit_statements (ledger, customer_digest);
