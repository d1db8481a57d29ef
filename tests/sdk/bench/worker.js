// The benchmark's worker for the Node library and for redlock. See bench.py.
//
// Usage: worker.js picket|4|4-piped|5|5-piped ADDRESS
'use strict';

const readline = require('node:readline');

function picketCycle(address) {
  const { Client } = require('../../../src/sdk/node');
  const client = new Client(address);
  return (name) => client.request(name, { ttl: 30000 }, () => {});
}

// Each version, with and without ioredis's own pipelining.
function redlockCycle(address, way) {
  const Redis = require('ioredis');
  const redis = new Redis(`redis://${address}`, { enableAutoPipelining: way.endsWith('piped') });
  const Redlock = way.startsWith('4') ? require('redlock') : require('redlock5').default;
  const redlock = new Redlock([redis], { retryCount: -1 });
  return way.startsWith('4')
    ? async (name) => (await redlock.lock(name, 30000)).unlock()
    : async (name) => (await redlock.acquire([name], 30000)).release();
}

async function call(cycle, caller, hot, end) {
  let count = 0;
  for (; performance.now() < end; count++) {
    await cycle(hot ? 'hot' : `job:${caller}:${count}`);
  }
  return count;
}

async function main(way, address) {
  const cycle = way === 'picket' ? picketCycle(address) : redlockCycle(address, way);
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const [callers, hot, millis] = line.split(' ').map(Number);
    const began = performance.now();
    const counts = await Promise.all(
      Array.from({ length: callers }, (_, caller) => call(cycle, caller, hot, began + millis)),
    );
    console.log(counts.join(' '));
  }
  process.exit(0);
}

main(...process.argv.slice(2));
