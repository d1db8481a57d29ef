"""Usage: relay.py URL. Sends each line through redis-py, and answers like redis-cli --csv."""

import sys

import redis

client = redis.from_url(sys.argv[1])
for line in sys.stdin:
    try:
        reply = client.execute_command(*line.split())
        print(",".join(f'"{field.decode()}"' for field in reply), flush=True)
    except redis.RedisError as error:
        print(f'ERROR,"{error}"', flush=True)
