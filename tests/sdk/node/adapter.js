// Drives the Node library as ../README.md describes.
'use strict';

const { AsyncLocalStorage } = require('node:async_hooks');
const { once } = require('node:events');
const readline = require('node:readline');
const { Client, PicketError } = require('../../../src/sdk/node');

const blocks = new Map();
const cancellers = new Map();
const clients = [];
let client;

function answer(id, result, details = {}) {
  const given = Object.entries(details).filter(([, value]) => value !== undefined);
  const words = [id, result, ...given.map((pair) => pair.join('='))];
  console.log(words.map((word) => word.replaceAll(' ', '~').replaceAll('\n', '^')).join(' '));
}

function readOptions(words) {
  const options = {};
  for (const word of words) {
    const [, key, value] = /^(\w+)=(.*)$/s.exec(word);
    const name = key.replace(/_ms$/, '').replace(/_(.)/g, (_, letter) => letter.toUpperCase());
    if (key === 'and') (options.and ??= []).push(value);
    else if (key === 'shared') options.mode = 'shared';
    else if (key === 'tls' || key === 'watchdog') options[key] = value === 'yes';
    else if (value === 'forever') options[name] = Infinity;
    else options[name] = key.endsWith('_ms') || key === 'limit' ? Number(value) : value;
  }
  return options;
}

function cancellable(id) {
  cancellers.set(id, new AbortController());
  return cancellers.get(id).signal;
}

const verbs = {
  open(id, subject, options) {
    clients.push((client = new Client(options)));
  },
  acquire(id, name, { and = [], inside, ...options }) {
    const within = inside ? blocks.get(inside).within : (start) => start();
    const terms = { wait: 0, signal: cancellable(id), ...options };
    return new Promise((granted, failed) => {
      const ended = within(() =>
        client.request([name, ...and], terms, (lock) => {
          granted({ token: lock.token, slot: lock.slot });
          const within = AsyncLocalStorage.snapshot();
          return new Promise((leave) => blocks.set(id, { lock, leave, ended, within }));
        }),
      );
      ended.catch(failed);
    });
  },
  held(id, subject) {
    const { lock } = blocks.get(subject);
    if (!lock.held) throw lock.signal.reason;
  },
  async await(id, subject) {
    const { signal } = blocks.get(subject).lock;
    if (!signal.aborted) await once(signal, 'abort');
    throw signal.reason;
  },
  renew: (id, subject, options) => blocks.get(subject).lock.renew(options),
  release(id, subject) {
    blocks.get(subject).leave();
    return blocks.get(subject).ended;
  },
  detach: (id, subject) => blocks.get(subject).lock.detach(),
  async watch(id, name) {
    for await (const { holders } of client.watch(name, { signal: cancellable(id) })) {
      answer(id, 'ok', { owners: holders.map((holder) => holder.owner).join() });
    }
  },
  cancel: (id, subject) => cancellers.get(subject).abort(),
  close: () => client.close(),
};

async function run(line) {
  const [id, verb, ...words] = line
    .split(' ')
    .map((word) => word.replaceAll('~', ' ').replaceAll('^', '\n'));
  const subject = verb === 'open' ? undefined : words.shift();
  try {
    answer(id, 'ok', await verbs[verb](id, subject, readOptions(words)));
  } catch (error) {
    if (error.name === 'AbortError' || error.code === 'CLOSED') return answer(id, 'cancelled');
    if (!(error instanceof PicketError)) throw error;
    const { owner, waiters, cycle, reason, message } = error;
    answer(id, error.code.toLowerCase(), { owner, waiters, cycle, reason, message });
  }
}

readline
  .createInterface({ input: process.stdin })
  .on('line', run)
  .on('close', () => clients.forEach((each) => each.close()));
