-- The table that stock.py and stock.js sell from. `fence` is the highest token that a row has seen.
CREATE TABLE stock (
    sku bigint PRIMARY KEY,
    qty integer NOT NULL,
    fence bigint NOT NULL DEFAULT 0
);

INSERT INTO stock (sku, qty) VALUES (88231, 2);
