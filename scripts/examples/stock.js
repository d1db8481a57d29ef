#!/usr/bin/env node
// Sells one item from the table in stock.sql, under a Picket lock taken through node-redis.
// With ioredis, write picket.call(...words) for picket.sendCommand(words).
//
// Usage: npm ci && ./stock.js SKU
// PICKET_SERVER is the host:port of any daemon, or of a load balancer in front of them all.
// The usual PG* variables name the database.
'use strict';

const { randomUUID } = require('node:crypto');
const { Client } = require('pg');
const { createClient } = require('redis');

// Calls work(token). Rejects with "BUSY ..." if the wait ends first.
async function withLock(picket, name, work) {
  // With an id, a request that is sent twice gets the same lease and does not queue behind it.
  // A waiting ACQUIRE holds up the replies behind it, so give each waiter its own connection.
  const reply = await picket.sendCommand(
    ['ACQUIRE', name, 'ttl=10s', 'wait=2s', 'owner=stock.js', `id=${randomUUID()}`]);
  // Some Redis libraries return an error and throw nothing, so only an OK counts.
  if (reply?.[0] !== 'OK') throw new Error('the lock was not granted');
  const token = reply[1];
  try {
    return await work(token);
  } finally {
    // The fence has decided the sale by now, and a lease that is not released ends by itself.
    await picket.sendCommand(['RELEASE', name, token]).catch(() => {});
  }
}

// Returns how many are left.
async function sell(database, sku, token) {
  // Stamping the token with the read shuts out every earlier holder from here on.
  const { rows: [item] } = await database.query(
    'UPDATE stock SET fence = $2 WHERE sku = $1 AND fence <= $2 RETURNING qty', [sku, token]);
  if (!item) throw new Error('no such item, or the lock has passed to another');
  if (item.qty === 0) throw new Error('sold out');

  const { rowCount } = await database.query(
    'UPDATE stock SET qty = $3 WHERE sku = $1 AND fence = $2', [sku, token, item.qty - 1]);
  if (rowCount === 0) throw new Error('the lock has passed to another');
  return item.qty - 1;
}

async function main(sku = '') {
  if (!/^\d+$/.test(sku)) throw new Error('usage: stock.js SKU');
  const picket = createClient({ url: `redis://${process.env.PICKET_SERVER ?? '127.0.0.1:7440'}` });
  const database = new Client();
  await picket.on('error', (error) => console.error(`picket: ${error.message}`)).connect();
  await database.connect();

  const left = await withLock(picket, `stock:${sku}`, (token) => sell(database, sku, token));
  console.log(`sold one, ${left} left`);
  await Promise.all([picket.close(), database.end()]);
}

main(process.argv[2]).catch((error) => {
  console.error(`not sold: ${error.message}`);
  process.exit(1);
});
