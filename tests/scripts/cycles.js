// Usage: cycles.js URL. Does with ioredis what cycles.py does with redis-py.
'use strict';

const readline = require('node:readline');
const { setTimeout } = require('node:timers/promises');
const Redis = require('ioredis');

const locks = [
  ['hot', 'wait=60s'],
  ['hot', 'wait=60s'],
  ['readers', 'shared=yes'],
  ['pool', 'limit=100'],
  [`own:${process.pid}`],
];
const cycles = locks.map(() => 0);
let stopping = false;

function fail(error) {
  console.log(`failed: ${error}`);
  process.exit(1);
}

async function work(lock, index) {
  const client = new Redis(process.argv[2]).on('error', fail);
  while (!stopping) {
    const [, token] = await client.call('ACQUIRE', ...lock);
    await client.call('RELEASE', lock[0], token);
    cycles[index]++;
  }
  client.disconnect();
}

async function main() {
  locks.forEach((lock, index) => work(lock, index).catch(fail));
  // eslint-disable-next-line no-unused-vars
  for await (const _ of readline.createInterface({ input: process.stdin })) {
    const goals = cycles.map((count) => count + 20);
    while (cycles.some((count, index) => count < goals[index])) await setTimeout(10);
    console.log('working');
  }
  stopping = true;
}

main();
