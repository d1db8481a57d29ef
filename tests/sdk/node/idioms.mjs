// What only the Node library has. PICKET_SERVER names a daemon.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { test } from 'node:test';
import { setImmediate, setTimeout } from 'node:timers/promises';
import { Client, PicketError } from '../../../src/sdk/node/index.js';

const locks = new Client({ timeout: 20_000 });
const holders = async (name) => (await locks.status(name)).holder_count;

function runScript(text) {
  const library = new URL('../../../src/sdk/node/index.js', import.meta.url);
  const script = `import { Client } from '${library}'; const locks = new Client(); ${text}`;
  const options = { encoding: 'utf8', timeout: 25_000 };
  return execFileSync(process.execPath, ['--input-type=module', '-e', script], options);
}

test('a callback gives its result or its error, and the lock is released', async ({ name }) => {
  assert.equal(await locks.request(name, (lock) => lock.name), name);
  await assert.rejects(
    locks.request(name, () => JSON.parse('')),
    SyntaxError,
  );
  assert.equal(await holders(name), 0);
});

test("a loss carries the callback's error as its cause", async ({ name }) => {
  const cause = new Error('the work failed');
  const work = async ({ token }) => {
    await locks.release(name, token);
    throw cause;
  };
  await assert.rejects(locks.request(name, work), { code: 'LOST', reason: 'released', cause });
});

test('detaching reports a loss', async ({ name }) => {
  const lock = await locks.acquire(name, { pin: 600_000 });
  await locks.release(name, lock.token);
  while (lock.held) await setTimeout(5);
  assert.throws(() => lock.detach(), { code: 'LOST' });
});

test('options may be undefined', async ({ name }) => {
  assert.equal(await locks.request(name, undefined, (lock) => lock.name), name);
});

test('ifAvailable gives null for a busy lock', async ({ name }) => {
  const tryFor = () => locks.request(name, { ifAvailable: true }, (lock) => lock?.name ?? lock);
  assert.equal(await locks.request(name, tryFor), null);
  assert.equal(await tryFor(), name);
});

test('aborting at any moment leaves no lock', async ({ name }) => {
  await assert.rejects(locks.acquire(name, { signal: AbortSignal.abort('why') }), /why/);
  for (let step = 0; step < 200; step++) {
    const controller = new AbortController();
    const { signal } = controller;
    const request = locks.request(name, { signal, ttl: 60_000 }, () => {});
    const ended = request.catch((error) => assert.equal(error, signal.reason));
    for (let turn = 0; turn < step; turn++) await setImmediate();
    controller.abort();
    await ended;
  }
  await locks.request(name, { wait: 15_000 }, () => {});
});

test('a blocked event loop sees its loss', async ({ name }) => {
  const block = (lock) => {
    const { signal } = lock;
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1000);
    return [lock.held, signal];
  };
  let seen;
  await assert.rejects(
    locks.request(name, { ttl: 1000 }, (lock) => (seen = block(lock))),
    { code: 'LOST', reason: 'deadline' },
  );
  assert.equal(seen[0], false);
  assert.ok(seen[1].reason instanceof PicketError);
});

test('`holding` overrides the enclosing callbacks', async ({ name }) => {
  let follower;
  await locks.request(name, async () => {
    follower = locks.acquire(name, { holding: [] });
    await assert.rejects(locks.acquire(name), { code: 'DEADLOCK' });
  });
  const lock = await follower;
  await assert.rejects(locks.acquire(name, { holding: [lock] }), { code: 'DEADLOCK' });
  await lock[Symbol.asyncDispose]();
  assert.equal(await holders(name), 0);
});

test('a held lock keeps the process alive, and an idle client does not', () => {
  const output = runScript(`
    await locks.request('alive', { ttl: 500, watchdog: false }, ({ signal }) =>
      new Promise((resolve) => signal.addEventListener('abort', resolve)),
    ).catch((error) => console.log(error.code));`);
  assert.equal(output, 'LOST\n');
});

test('closing ends waits and watches, and tells holders', async ({ name }) => {
  const client = new Client({ timeout: 20_000 });
  const lock = await client.acquire(name);
  const wait = assert.rejects(client.acquire(name), { code: 'CLOSED' });
  const watch = client.watch(`${name} idle`);
  await watch.next();
  const change = watch.next();
  while ((await locks.status(name)).waiter_count === 0) await setTimeout(5);
  await client.close();
  await wait;
  assert.ok((await change).done);
  assert.ok(lock.signal.aborted);
  await assert.rejects(lock.release(), { code: 'LOST' });
  await assert.rejects(client.acquire(name), { code: 'CLOSED' });
  await locks.request(name, { wait: 15_000 }, () => {});
});

test('bad arguments name their cause', async () => {
  for (const options of [{ ttl: '10s' }, { wait: NaN }, { limit: '2 x' }, { steal: true }]) {
    const message = new RegExp(Object.keys(options)[0]);
    await assert.rejects(locks.acquire('a', options), { code: 'INVALID', message });
  }
  await assert.rejects(locks.acquire('a', { watchdog: null }), /watchdog/);
  await assert.rejects(
    locks.request('a', 5000, () => {}),
    /options must be an object/,
  );
  assert.throws(() => new Client({ tls: { ca: '' } }), /tls must be true or false/);
  await assert.rejects(locks.acquire([]), { code: 'INVALID' });
  await assert.rejects(locks.request('a', {}), { code: 'INVALID' });
  assert.throws(() => new Client('redis://a:1'), /host:port/);
  assert.throws(
    () => new Client('redis://:hush,hush@a:1'),
    ({ message }) => message.includes('host:port') && !message.includes('hush'),
  );
});
