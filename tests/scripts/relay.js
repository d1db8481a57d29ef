// Usage: relay.js ioredis|redis URL. Sends each line through that client, and answers like
// redis-cli --csv.
'use strict';

const readline = require('node:readline');

const connectors = {
  async ioredis(url) {
    const Redis = require('ioredis');
    const client = new Redis(url).on('error', console.error);
    return (words) => client.call(...words);
  },
  async redis(url) {
    const client = await require('redis')
      .createClient({ url })
      .on('error', console.error)
      .connect();
    return (words) => client.sendCommand(words);
  },
};

async function main(library, url) {
  const send = await connectors[library](url);
  for await (const line of readline.createInterface({ input: process.stdin })) {
    console.log(
      await send(line.split(' ')).then(
        (reply) => reply.map((field) => `"${field}"`).join(),
        (error) => `ERROR,"${error.message}"`,
      ),
    );
  }
  process.exit();
}

main(...process.argv.slice(2));
