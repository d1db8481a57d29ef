-- Picket's token check for MySQL and MariaDB. See picket-fencing(7).
-- Load it once: mysql DATABASE < mysql.sql
--
--   CALL picket_fence('stock:88231', :token);      -- before reading
--   SELECT qty FROM stock WHERE sku = 88231;
--
--   START TRANSACTION;
--   CALL picket_fence('stock:88231', :token);      -- and in each transaction that writes
--   UPDATE stock SET qty = :qty WHERE sku = 88231;
--   COMMIT;
--
-- A token below the highest one seen for the resource signals SQLSTATE PK001. The transaction stays
-- open: roll it back. The guarded tables must be InnoDB.

-- Binary, because lock names that differ in case or in trailing blanks are different locks.
CREATE TABLE IF NOT EXISTS picket_fences (
    resource VARBINARY(767) PRIMARY KEY,
    token BIGINT NOT NULL
) ENGINE = InnoDB;

DROP PROCEDURE IF EXISTS picket_fence;

DELIMITER //
-- The fence's row stays locked until the transaction ends, so no successor can stamp in between.
CREATE PROCEDURE picket_fence(fenced VARBINARY(767), offered BIGINT) SQL SECURITY INVOKER
BEGIN
    DECLARE highest BIGINT;

    IF offered IS NULL OR offered NOT BETWEEN 1 AND 9007199254740991 THEN
        SIGNAL SQLSTATE '22023' SET MESSAGE_TEXT = 'not a fencing token';
    END IF;

    INSERT INTO picket_fences VALUES (fenced, offered)
    ON DUPLICATE KEY UPDATE token = GREATEST(token, offered);

    -- The count of changed rows cannot tell an equal token from a lower one.
    SELECT token INTO highest FROM picket_fences WHERE resource = fenced FOR UPDATE;
    IF highest > offered THEN
        SIGNAL SQLSTATE 'PK001' SET MESSAGE_TEXT = 'stale fencing token';
    END IF;
END//
DELIMITER ;
