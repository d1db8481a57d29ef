-- Picket's token check for SQLite. See picket-fencing(7). Load it once: sqlite3 FILE < sqlite.sql
--
--   INSERT INTO picket_fence VALUES ('stock:88231', :token);   -- before reading
--   SELECT qty FROM stock WHERE sku = 88231;
--
--   BEGIN IMMEDIATE;
--   INSERT INTO picket_fence VALUES ('stock:88231', :token);   -- and in each writing transaction
--   UPDATE stock SET qty = :qty WHERE sku = 88231;
--   COMMIT;
--
-- A token below the highest one seen for the resource fails with SQLITE_CONSTRAINT. The transaction
-- stays open: roll it back.

CREATE TABLE IF NOT EXISTS picket_fences (
    resource TEXT NOT NULL PRIMARY KEY,
    token INTEGER NOT NULL
) WITHOUT ROWID;

-- SQLite has no procedures, so inserting into this view is the call.
CREATE VIEW IF NOT EXISTS picket_fence AS SELECT resource, token FROM picket_fences;

CREATE TRIGGER IF NOT EXISTS picket_fence_stamp INSTEAD OF INSERT ON picket_fence
BEGIN
    SELECT RAISE(ABORT, 'not a fencing token')
    WHERE NEW.token IS NULL OR CAST(NEW.token AS INTEGER) NOT BETWEEN 1 AND 9007199254740991;

    SELECT RAISE(ABORT, 'stale fencing token') FROM picket_fences
    WHERE resource = NEW.resource AND token > CAST(NEW.token AS INTEGER);

    INSERT INTO picket_fences VALUES (NEW.resource, CAST(NEW.token AS INTEGER))
    ON CONFLICT (resource) DO UPDATE SET token = excluded.token;
END;
