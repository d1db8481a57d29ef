#!/usr/bin/python3
"""Sells an item from the tables in stock.sql until none is left. Run several at once.

Usage: flash_sale.py SKU

PICKET_SERVER names the daemons, and the usual PG* variables the database. It needs psycopg2, and
the Picket library from src/sdk/python.
"""

import sys
import time

import picket
import psycopg2

STALE_TOKEN = "PK001"


def sell_one(cursor, sku, lock):
    """Returns False when the item is sold out."""
    # Stamping the token before the read shuts out every earlier holder from here on.
    cursor.execute("SELECT picket_fence(%s, %s)", (lock.name, lock.token))
    cursor.execute("SELECT qty FROM stock WHERE sku = %s", (sku,))
    (qty,) = cursor.fetchone() or sys.exit(f"there is no item {sku}")
    if qty == 0:
        return False
    time.sleep(0.05)  # the payment

    cursor.execute("SELECT sell(%s, %s, %s, 'python')", (sku, lock.token, qty - 1))
    print(f"sold one, {qty - 1} left", flush=True)
    return True


def sell_all(client, cursor, sku):
    while True:
        try:
            with client.lock(f"stock:{sku}", ttl=3) as lock:
                if not sell_one(cursor, sku, lock):
                    return
        except (picket.Lost, picket.Unavailable) as error:
            print(error, file=sys.stderr)
        except psycopg2.Error as error:
            if error.pgcode != STALE_TOKEN:
                raise
            print(error.diag.message_primary, file=sys.stderr)


def main(sku):
    database = psycopg2.connect("")
    database.autocommit = True
    with picket.Client() as client:
        sell_all(client, database.cursor(), sku)
    print("sold out")


if __name__ == "__main__":
    if len(sys.argv) != 2 or not sys.argv[1].isdecimal():
        sys.exit(__doc__)
    main(int(sys.argv[1]))
