#!/usr/bin/env node
// Sells an item from the tables in stock.sql until none is left. Run several at once.
//
// Usage: npm ci && ./flash_sale.js SKU
//
// PICKET_SERVER names the daemons, and the usual PG* variables the database. It needs pg, and the
// Picket library from src/sdk/node.
'use strict';

const { setTimeout } = require('node:timers/promises');
const pg = require('pg');
const picket = require('picket');

const STALE_TOKEN = 'PK001';

// Returns false when the item is sold out.
async function sellOne(database, sku, { name, token }) {
  // Stamping the token before the read shuts out every earlier holder from here on.
  await database.query('SELECT picket_fence($1, $2)', [name, token]);
  const { rows } = await database.query('SELECT qty FROM stock WHERE sku = $1', [sku]);
  if (rows.length === 0) throw new Error(`there is no item ${sku}`);
  const { qty } = rows[0];
  if (qty === 0) return false;
  await setTimeout(50); // the payment

  await database.query("SELECT sell($1, $2, $3, 'node')", [sku, token, qty - 1]);
  console.log(`sold one, ${qty - 1} left`);
  return true;
}

async function main(sku = '') {
  if (!/^[1-9]\d*$/.test(sku)) throw new Error('Usage: flash_sale.js SKU');
  const locks = new picket.Client();
  const database = new pg.Client();
  await database.connect();

  for (let more = true; more;) {
    try {
      more = await locks.request(`stock:${sku}`, { ttl: 3000 }, (lock) =>
        sellOne(database, sku, lock),
      );
    } catch (error) {
      if (![STALE_TOKEN, 'LOST', 'UNAVAILABLE'].includes(error.code)) throw error;
      console.error(error.message);
    }
  }
  console.log('sold out');
  await database.end();
}

main(process.argv[2]).catch((error) => {
  console.error(error.message);
  process.exit(1);
});
