#!/usr/bin/python3
"""Sells one item from the table in stock.sql, under a Picket lock taken through redis-py.

Usage: stock.py SKU
PICKET_SERVER is the host:port of any daemon, or of a load balancer in front of them all.
The usual PG* variables name the database.
"""

import contextlib
import os
import secrets
import sys

import psycopg2
import redis


@contextlib.contextmanager
def lock(picket, name):
    """Yields the token. Raises redis.ResponseError, "BUSY ...", if the wait ends first."""
    # With an id, a request that is sent twice gets the same lease and does not queue behind it.
    reply = picket.execute_command(
        "ACQUIRE", name, "ttl=10s", "wait=2s", "owner=stock.py", f"id={secrets.token_hex(16)}"
    )
    # Some Redis libraries return an error and raise nothing, so only an OK counts.
    if not reply or reply[0] != b"OK":
        raise redis.ResponseError("the lock was not granted")
    token = int(reply[1])
    try:
        yield token
    finally:
        # The fence has decided the sale by now, and a lease that is not released ends by itself.
        with contextlib.suppress(redis.RedisError):
            picket.execute_command("RELEASE", name, token)


def sell(cursor, sku, token):
    """Returns how many are left."""
    # Stamping the token with the read shuts out every earlier holder from here on.
    cursor.execute(
        "UPDATE stock SET fence = %s WHERE sku = %s AND fence <= %s RETURNING qty",
        (token, sku, token),
    )
    if cursor.rowcount == 0:
        sys.exit("not sold: no such item, or the lock has passed to another")
    (qty,) = cursor.fetchone()
    if qty == 0:
        sys.exit("sold out")

    cursor.execute("UPDATE stock SET qty = %s WHERE sku = %s AND fence = %s", (qty - 1, sku, token))
    if cursor.rowcount == 0:
        sys.exit("not sold: the lock has passed to another")
    return qty - 1


def main(sku):
    picket = redis.from_url("redis://" + os.environ.get("PICKET_SERVER", "127.0.0.1:7440"))
    database = psycopg2.connect("")
    database.autocommit = True
    try:
        with lock(picket, f"stock:{sku}") as token:
            print(f"sold one, {sell(database.cursor(), sku, token)} left")
    except redis.RedisError as error:
        sys.exit(f"not sold: {error}")


if __name__ == "__main__":
    if len(sys.argv) != 2 or not sys.argv[1].isdecimal():
        sys.exit(__doc__)
    main(int(sys.argv[1]))
