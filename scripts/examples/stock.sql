-- What the flash-sale examples sell from. Load the token check first:
--
--   psql -f ../fence/postgresql.sql -f stock.sql

CREATE TABLE stock (
    sku bigint PRIMARY KEY,
    qty integer NOT NULL
);

CREATE TABLE orders (
    sku bigint NOT NULL REFERENCES stock,
    token bigint NOT NULL,
    seller text NOT NULL
);

INSERT INTO stock VALUES (88231, 20);

-- One call is one transaction, so a seller that is paused never holds a row's lock.
CREATE FUNCTION sell(item bigint, token bigint, remaining integer, seller text) RETURNS void
LANGUAGE sql AS $$
    SELECT picket_fence('stock:' || item, token);
    UPDATE stock SET qty = remaining WHERE sku = item;
    INSERT INTO orders VALUES (item, token, seller);
$$;
