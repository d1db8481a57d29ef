-- Picket's token check for PostgreSQL. See picket-fencing(7). Load it once: psql -f postgresql.sql
--
--   SELECT picket_fence('stock:88231', :token);    -- before reading
--   SELECT qty FROM stock WHERE sku = 88231;
--
--   BEGIN;
--   SELECT picket_fence('stock:88231', :token);    -- and in each transaction that writes
--   UPDATE stock SET qty = :qty WHERE sku = 88231;
--   COMMIT;
--
-- A token below the highest one seen for the resource raises SQLSTATE PK001.

CREATE TABLE IF NOT EXISTS picket_fences (
    resource text COLLATE "C" PRIMARY KEY,
    token bigint NOT NULL
);

-- The fence's row stays locked until the transaction ends, so no successor can stamp in between.
-- The search path is fixed, so that every caller uses the same table.
CREATE OR REPLACE FUNCTION picket_fence(fenced text, offered bigint) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF offered IS NULL OR offered NOT BETWEEN 1 AND 9007199254740991 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'not a fencing token';
    END IF;

    INSERT INTO picket_fences AS fence VALUES (fenced, offered)
    ON CONFLICT (resource) DO UPDATE SET token = offered WHERE fence.token <= offered;

    IF NOT FOUND THEN
        RAISE SQLSTATE 'PK001' USING MESSAGE = 'stale fencing token',
            DETAIL = format('%L has seen a token above %s.', fenced, offered);
    END IF;
END
$$;
